//! Real HTTP, TLS and proxy servers on loopback, which remember what they were sent.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::{Arc, LazyLock, Mutex},
};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap, Request, Response, Version,
    body::{Frame, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_rustls::{TlsAcceptor, rustls};

pub type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub query: String,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The client's end of the connection.
    pub peer: SocketAddr,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// A parameter of the query, or of a form in the body.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let pairs = url::form_urlencoded::parse(self.query.as_bytes()).chain(url::form_urlencoded::parse(&self.body));
        pairs.into_iter().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Reply {
    let response = headers.iter().fold(Response::builder(), |response, (name, value)| response.header(*name, *value));
    response.status(status).body(Full::new(body.into()).map_err(io::Error::other).boxed_unsync()).unwrap()
}

pub fn ok(body: impl Into<Bytes>) -> Reply {
    reply(200, &[], body)
}

pub fn redirect(status: u16, location: &str) -> Reply {
    reply(status, &[("location", location)], "")
}

/// A response of unknown length. An error in it breaks the connection.
pub fn streamed(pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Reply {
    Response::new(StreamBody::new(pieces.map(|piece| piece.map(Frame::data))).boxed_unsync())
}

/// What a server does with a request that it has read.
pub enum Answer {
    Reply(Reply),
    HangUp,
    Never,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

pub struct Server {
    pub port: u16,
    scheme: &'static str,
    seen: Arc<Mutex<Vec<Seen>>>,
    _runtime: Runtime,
}

impl Server {
    pub fn http<A: Into<Answer>>(answer: impl Fn(&Seen) -> A + Send + Sync + 'static) -> Self {
        Self::start(None, Arc::new(move |seen| answer(seen).into()))
    }

    /// Offers HTTP/2, with a certificate for `localhost` and `api.localhost` from [`write_authority`].
    pub fn https<A: Into<Answer>>(answer: impl Fn(&Seen) -> A + Send + Sync + 'static) -> Self {
        Self::start(Some(acceptor()), Arc::new(move |seen| answer(seen).into()))
    }

    fn start(tls: Option<TlsAcceptor>, answer: Arc<Answering>) -> Self {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let log = Arc::clone(&seen);
        let (port, runtime) = listen(move |socket, peer| {
            let (tls, answer, log) = (tls.clone(), Arc::clone(&answer), Arc::clone(&log));
            async move {
                match tls {
                    Some(tls) => serve(tls.accept(socket).await?, peer, answer, log).await,
                    None => serve(socket, peer, answer, log).await,
                }
            }
        });
        Self { port, scheme, seen, _runtime: runtime }
    }

    /// `localhost` with the port, as a `network` entry.
    pub fn host(&self) -> String {
        format!("localhost:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        self.url_at("localhost", path)
    }

    /// The same server under another name for loopback.
    pub fn url_at(&self, host: &str, path: &str) -> String {
        format!("{}://{host}:{}{path}", self.scheme, self.port)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().expect("the server saw a request")
    }

    /// Each request so far, such as `GET /path`.
    pub fn requests(&self) -> Vec<String> {
        self.seen().iter().map(|seen| format!("{} {}", seen.method, seen.path)).collect()
    }
}

type Answering = dyn Fn(&Seen) -> Answer + Send + Sync;

async fn serve(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    answer: Arc<Answering>,
    log: Arc<Mutex<Vec<Seen>>>,
) -> io::Result<()> {
    let service = service_fn(move |request: Request<Incoming>| {
        let (answer, log) = (Arc::clone(&answer), Arc::clone(&log));
        async move {
            let (head, body) = request.into_parts();
            let seen = Seen {
                method: head.method.to_string(),
                path: head.uri.path().into(),
                query: head.uri.query().unwrap_or_default().into(),
                version: head.version,
                headers: head.headers,
                body: body.collect().await.map_err(io::Error::other)?.to_bytes(),
                peer,
            };
            log.lock().unwrap().push(seen.clone());
            match answer(&seen) {
                Answer::Reply(reply) => Ok(reply),
                Answer::HangUp => Err(io::Error::other("hanging up")),
                Answer::Never => match std::future::pending::<Infallible>().await {},
            }
        }
    });
    let mut connections = auto::Builder::new(TokioExecutor::new());
    connections.http2().max_concurrent_streams(1000);
    connections.serve_connection(TokioIo::new(socket), service).await.map_err(io::Error::other)
}

/// An HTTP proxy that tunnels or forwards to the named port, always on loopback.
pub struct Proxy {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn start() -> Self {
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&heads);
        let (port, runtime) = listen(move |socket, _| relay(socket, Arc::clone(&log)));
        Self { port, heads, _runtime: runtime }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The request line and headers that opened each connection.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

async fn relay(socket: TcpStream, log: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut client = BufReader::new(socket);
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    log.lock().unwrap().push(head.clone());
    let target = head.split(' ').nth(1).unwrap().trim_start_matches("http://");
    let port: u16 = target.split('/').next().unwrap().rsplit(':').next().unwrap().parse().unwrap();
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        server.write_all(head.as_bytes()).await?;
    }
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Serves connections to a free port until the runtime is dropped.
fn listen<Serving: Future<Output = io::Result<()>> + Send + 'static>(
    connection: impl Fn(TcpStream, SocketAddr) -> Serving + Send + 'static,
) -> (u16, Runtime) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(async move {
        while let Ok((socket, peer)) = listener.accept().await {
            socket.set_nodelay(true).ok();
            tokio::spawn(connection(socket, peer));
        }
    });
    (port, runtime)
}

static AUTHORITY: LazyLock<CertifiedIssuer<KeyPair>> = LazyLock::new(|| {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "Switchboard test authority");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
});

/// Writes the certificate that `SSL_CERT_FILE` must name for [`Server::https`] to be trusted.
pub fn write_authority(path: &Path) {
    std::fs::write(path, AUTHORITY.pem()).unwrap();
}

#[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
fn acceptor() -> TlsAcceptor {
    let key = KeyPair::generate().unwrap();
    let parameters = CertificateParams::new(["localhost".to_owned(), "api.localhost".to_owned()]).unwrap();
    let certificate = parameters.signed_by(&key, &AUTHORITY).unwrap();
    let mut config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap())
        .unwrap();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Arc::new(config).into()
}
