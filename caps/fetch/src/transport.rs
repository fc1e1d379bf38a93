//! What every HTTP client of ours has in common: trusted roots, proxies and time limits.

use std::{
    error::Error as StdError,
    sync::{Arc, LazyLock},
    time::Duration,
};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{Client, ClientBuilder, Proxy};
use rustls::{ClientConfig, RootCertStore};
use switchboard_caps::{Code, Error, Result};
use tokio::sync::OnceCell;
use url::Url;

const USER_AGENT: &str = concat!("switchboard/", env!("CARGO_PKG_VERSION"));
/// Covers the lookup, the connection, a proxy's tunnel and the TLS handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_CONNECTIONS_PER_HOST: usize = 16;
/// How much of an unread HTTP/2 body the broker may be made to hold, and of all on one connection.
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 1 << 28;

/// A client for a place that the operator chose, such as a registry, with the system's roots and
/// the environment's proxies. It applies no network rules: what a plugin chose goes through [`crate::Egress`].
pub async fn operator_client() -> Result<ClientBuilder> {
    proxies()?;
    builder(true).await
}

/// Reading the roots takes milliseconds, so a client that will speak no TLS is given none.
pub(crate) async fn builder(tls: bool) -> Result<ClientBuilder> {
    static ROOTS: OnceCell<Arc<RootCertStore>> = OnceCell::const_new();
    let roots = match tls {
        true => Arc::clone(ROOTS.get_or_try_init(system_roots).await?),
        false => Arc::new(RootCertStore::empty()),
    };
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and has no start-up cost")]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Client::builder()
        .tls_backend_preconfigured(config)
        .user_agent(USER_AGENT)
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
        .http2_initial_stream_window_size(STREAM_WINDOW_BYTES)
        .http2_initial_connection_window_size(CONNECTION_WINDOW_BYTES))
}

/// The roots are read once and checked in process. Asking macOS at each handshake would block the broker.
async fn system_roots() -> Result<Arc<RootCertStore>> {
    let load = || {
        let found = rustls_native_certs::load_native_certs();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if !roots.is_empty() {
            return Ok(Arc::new(roots));
        }
        let cause = found.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
        Err(Error::new(Code::Failed, format!("no trusted root certificates were found{cause}"))
            .hint("install the system's CA certificates, or name a PEM file in SSL_CERT_FILE and restart the daemon"))
    };
    tokio::task::spawn_blocking(load).await.map_err(|error| Error::new(Code::Internal, error.to_string()))?
}

/// The proxy that the environment gives for a URL.
pub(crate) fn proxy_for(url: &Url) -> Result<Option<Intercept>> {
    let proxies = proxies()?;
    Ok(url.origin().ascii_serialization().parse().ok().and_then(|origin| proxies.intercept(&origin)))
}

/// Sends all of a client's requests through one proxy.
pub(crate) fn through(builder: ClientBuilder, intercept: &Intercept) -> Result<ClientBuilder> {
    let mut proxy = Proxy::all(intercept.uri().to_string()).map_err(|error| unusable_proxy(&error))?;
    if let Some(header) = intercept.basic_auth() {
        proxy = proxy.custom_http_auth(header.clone());
    }
    if let Some((user, password)) = intercept.raw_auth() {
        proxy = proxy.basic_auth(user, password);
    }
    Ok(builder.proxy(proxy))
}

/// A mistyped proxy is an error. Ignoring it would send directly what was meant to go through it.
fn proxies() -> Result<&'static Matcher> {
    static PROXIES: LazyLock<Result<Matcher>> = LazyLock::new(|| {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            spellings.iter().flat_map(std::env::var).find(|value| !value.is_empty()).unwrap_or_default()
        };
        Matcher::builder()
            .all(variable("ALL_PROXY"))
            .http(variable("HTTP_PROXY"))
            .https(variable("HTTPS_PROXY"))
            .no(variable("NO_PROXY"))
            .build_strict()
            .map_err(|error| unusable_proxy(&error))
    });
    PROXIES.as_ref().map_err(Clone::clone)
}

fn unusable_proxy(cause: &dyn StdError) -> Error {
    Error::new(Code::Failed, format!("the proxy in the environment cannot be used: {cause}"))
        .hint("write HTTPS_PROXY, HTTP_PROXY or ALL_PROXY like http://proxy.example:3128, and restart the daemon")
}

/// An error followed by what caused it.
pub(crate) fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Why a request failed, in the words of the layer that knows. reqwest's own text only repeats the URL,
/// whose query may hold a secret.
pub fn cause_of(error: &reqwest::Error) -> String {
    causes(error).skip(1).last().map_or_else(|| "the request failed".into(), ToString::to_string)
}
