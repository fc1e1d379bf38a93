//! A connection to the daemon, and the typed clients on it.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use switchboard_broker::home::{Home, LockFile};
use switchboard_caps::{
    Code, Error, Result, Socket,
    control::{
        CallerClient, CallerRequest, CallerResponse, ControlRequest, ControlResponse, Greeting, PROTOCOL, Service,
    },
    limits::{MAX_CONTROL_REQUESTS, MAX_NAME_BYTES},
    operator::{OperatorClient, OperatorRequest, OperatorResponse},
    text::clip,
    wire::{self, Bounds},
};
use tarpc::{
    ServerError,
    client::{Channel, RpcError, stub::Stub},
    context::Context,
};
use tokio::{io::AsyncReadExt, net::UnixStream};

use super::{built, lifecycle, lock_file, not_operator};

/// A daemon that has accepted a connection and says nothing for this long is stuck.
const GREETING_WAIT: Duration = Duration::from_secs(10);
/// The daemon owns the time limit of a call or an approval. This only outlasts the longest of them.
const ANSWER_WAIT: Duration = Duration::from_secs(32 * 24 * 3600);

#[derive(Clone)]
pub struct Connection {
    channel: Channel<ControlRequest, ControlResponse>,
    label: Option<String>,
    home: Home,
    challenge: u64,
    daemon_pid: i32,
}

pub(super) struct Greeted {
    socket: Socket,
    /// Whether this executable is newer than the daemon's.
    pub is_outdated: bool,
    pub greeting: Greeting,
    pub pid: i32,
}

impl Connection {
    /// Reaches the daemon. For an operator, that includes starting it or replacing an older one.
    pub async fn open() -> Result<Self> {
        Self::reach(lifecycle::not_running).await
    }

    /// As [`Connection::open`], for a command that needs the operator. The daemon refuses, and records,
    /// the requests of anyone else.
    pub async fn as_operator() -> Result<Self> {
        let connection = Self::reach(|_| not_operator()).await?;
        connection.prove_operator()?;
        Ok(connection)
    }

    async fn reach(cannot_start: fn(&Home) -> Error) -> Result<Self> {
        let home = Home::locate()?;
        let greeted = match greet(&home).await? {
            Some(greeted) if !greeted.is_outdated => greeted,
            found => match lifecycle::lock_for_starting(&home)? {
                Some(lock) => {
                    drop(found);
                    lifecycle::start(&home, lock).await?
                }
                None => found.ok_or_else(|| cannot_start(&home))?,
            },
        };
        greeted.into_connection(home)
    }

    /// Reaches the daemon without ever starting or replacing one.
    pub async fn if_running() -> Result<Option<Self>> {
        let home = Home::locate()?;
        match greet(&home).await? {
            Some(greeted) => greeted.into_connection(home).map(Some),
            None => lifecycle::confirm_absent(&home).map(|()| None),
        }
    }

    /// A connection to a kernel in this process, which takes it for an operator's.
    pub fn over(channel: Channel<ControlRequest, ControlResponse>, home: Home) -> Self {
        Self { channel, label: None, home, challenge: 0, daemon_pid: 0 }
    }

    /// Shows the daemon that this process is an operator, if it is one, and says whether it is.
    pub fn prove_operator(&self) -> Result<bool> {
        let Some(lock) = lock_file(&self.home, LockFile::open) else { return Ok(false) };
        // Whoever can write beside the state directory could listen there, and collect an operator's secrets.
        if lock.daemon() != Some(self.daemon_pid) {
            let (socket, dir) = (self.home.socket().display(), self.home.dir().display());
            return Err(Error::new(Code::NotOperator, format!("what listens on {socket} is not the daemon of {dir}"))
                .hint(format!(
                    "if this runs in a sandbox, ask a person to run it; otherwise find out what process {} is",
                    self.daemon_pid
                )));
        }
        Ok(lock.answer(self.challenge))
    }

    /// Has the audit log name the client that this process speaks for, beside any label of its own.
    pub fn on_behalf_of(self, client: &str) -> Self {
        let label = self.label.as_ref().map_or_else(|| client.to_owned(), |own| format!("{own} {client}"));
        Self { label: Some(clip(&label, MAX_NAME_BYTES).into_owned()), ..self }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn caller(&self) -> CallerClient<AsCaller<'_>> {
        AsCaller(self).into()
    }

    pub fn operator(&self) -> OperatorClient<AsOperator<'_>> {
        AsOperator(self).into()
    }

    async fn send(&self, context: Context, service: Service) -> Result<ControlResponse, RpcError> {
        self.channel.call(context, ControlRequest { label: self.label.clone(), service }).await
    }
}

pub struct AsCaller<'a>(pub &'a Connection);
pub struct AsOperator<'a>(&'a Connection);

impl Stub for AsCaller<'_> {
    type Req = CallerRequest;
    type Resp = CallerResponse;

    async fn call(&self, context: Context, request: CallerRequest) -> Result<CallerResponse, RpcError> {
        match self.0.send(context, Service::Caller(request)).await? {
            ControlResponse::Caller(response) => Ok(response),
            _ => Err(RpcError::Shutdown),
        }
    }
}

impl Stub for AsOperator<'_> {
    type Req = OperatorRequest;
    type Resp = OperatorResponse;

    async fn call(&self, context: Context, request: OperatorRequest) -> Result<OperatorResponse, RpcError> {
        match self.0.send(context, Service::Operator(request)).await? {
            ControlResponse::Operator(response) => Ok(response),
            ControlResponse::NotOperator => Err(ServerError::new(ErrorKind::PermissionDenied, String::new()).into()),
            ControlResponse::Caller(_) => Err(RpcError::Shutdown),
        }
    }
}

pub fn context() -> Context {
    wire::within(ANSWER_WAIT)
}

/// Awaits a request, with a broken connection as [`Code::Unreachable`].
pub async fn ask<T>(request: impl Future<Output = Result<Result<T>, RpcError>>) -> Result<T> {
    request.await.map_err(|error| match error {
        RpcError::Server(refusal) if refusal.kind == ErrorKind::PermissionDenied => not_operator(),
        _ => Error::new(Code::Unreachable, "the connection to the daemon broke before it answered")
            .hint("`switchboard daemon status` shows whether it is running"),
    })?
}

impl Greeted {
    pub fn into_connection(self, home: Home) -> Result<Connection> {
        if self.greeting.protocol != PROTOCOL {
            let hint = match self.greeting.protocol > PROTOCOL {
                true => "it is newer: ask a person to restart or upgrade this program, such as `switchboard mcp serve`",
                false => "ask a person to run: switchboard daemon stop && switchboard daemon start",
            };
            return Err(
                Error::new(Code::Unreachable, "the running daemon is another version of Switchboard").hint(hint)
            );
        }
        let bounds = Bounds { frame_bytes: usize::MAX, in_flight: MAX_CONTROL_REQUESTS };
        let (channel, traffic) = wire::connect(self.socket, bounds);
        tokio::spawn(traffic);
        let label = std::env::var("SWITCHBOARD_CALLER").ok().filter(|label| !label.is_empty());
        let label = label.map(|label| clip(&label, MAX_NAME_BYTES).into_owned());
        Ok(Connection { channel, label, home, challenge: self.greeting.challenge, daemon_pid: self.pid })
    }
}

/// `None` when nothing listens.
pub(super) async fn greet(home: &Home) -> Result<Option<Greeted>> {
    let socket = home.socket().display();
    let unreachable = |why: &str| Error::new(Code::Unreachable, format!("cannot reach the daemon at {socket}: {why}"));
    let Ok(greeted) = tokio::time::timeout(GREETING_WAIT, try_greet(home)).await else {
        return Err(unreachable("it does not answer").hint("an operator can end it with `switchboard daemon stop`"));
    };
    match greeted {
        Ok(greeted) => Ok(Some(greeted)),
        Err(error) => match error.kind() {
            ErrorKind::NotFound
            | ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::UnexpectedEof => Ok(None),
            ErrorKind::PermissionDenied => Err(unreachable(&format!("this process is blocked from it ({error})"))
                .hint("if this runs in a sandbox, allow it to connect to that socket")),
            _ => Err(unreachable(&error.to_string())),
        },
    }
}

async fn try_greet(home: &Home) -> io::Result<Greeted> {
    let socket = UnixStream::connect(home.socket()).await?;
    let peer = socket.peer_cred()?;
    if peer.uid() != nix::unistd::geteuid().as_raw() {
        return Err(io::Error::other("another user listens there"));
    }
    let pid = match cfg!(target_os = "macos") {
        // macOS names the process that last used the other end, which is certain only once it has written.
        true => socket.readable().await.and_then(|()| socket.peer_cred())?.pid(),
        false => peer.pid(),
    };
    let (mut socket, built, mut greeting) = (Socket::from_tokio(socket)?, built(), [0; Greeting::BYTES]);
    socket.read_exact(&mut greeting).await?;
    let greeting = Greeting::from_bytes(greeting);
    Ok(Greeted { socket, is_outdated: greeting.built < built, greeting, pid: pid.unwrap_or(0) })
}
