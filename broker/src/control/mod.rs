//! The daemon's socket: who is at the other end, and which of the two services they may use.

mod caller;
mod operator;
mod record;

use std::{
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::Path,
    sync::Arc,
    time::Duration,
};

use nix::unistd::geteuid;
use switchboard_caps::{
    Code, Error, Result, Socket, audit,
    control::{Caller, ControlRequest, ControlResponse, Greeting, PROTOCOL, Service},
    host::progress::Note,
    limits::{MAX_CONNECTIONS, MAX_CONTROL_REQUESTS, MAX_NAME_BYTES},
    operator::Operator,
    text::clip,
    wire::{self, Bounds},
};
use tarpc::{RequestName, context::Context, server::Serve};
use tokio::{
    io::AsyncWriteExt,
    net::{UnixListener, UnixSocket, UnixStream},
    sync::watch,
};
use tokio_util::task::TaskTracker;

use crate::{
    Kernel,
    home::{LockFile, io_error},
    system,
};

const BACKLOG: u32 = 1024;
/// After `accept` fails, as it does when descriptors run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// For a CLI that has connected to send its call, and for the last answers to be read.
const PARTING_WAIT: Duration = Duration::from_millis(500);

pub struct Listener {
    kernel: Arc<Kernel>,
    lock: &'static LockFile,
    built: u64,
    socket: UnixListener,
    inode: u64,
    connections: TaskTracker,
}

/// How a peer can be the operator.
enum Proof {
    /// It is the kernel's own process, which can write the state directory.
    OwnProcess,
    Lock {
        lock: &'static LockFile,
        challenge: u64,
        pid: i32,
    },
}

struct Peer {
    proof: Proof,
    caller: audit::Caller,
    progress: watch::Sender<Note>,
    unseen_progress: tokio::sync::Mutex<watch::Receiver<Note>>,
}

/// One request, with the connection that it came on.
#[derive(Clone)]
pub struct Session {
    kernel: Arc<Kernel>,
    peer: Arc<Peer>,
    caller: audit::Caller,
}

impl Listener {
    /// Only the holder of the daemon's lock may call this, since it replaces the socket's file.
    pub fn bind(kernel: Arc<Kernel>, lock: &'static LockFile, built: u64) -> Result<Self> {
        let (socket, inode) = listen(kernel.home.socket())?;
        Ok(Self { kernel, lock, built, socket, inode, connections: TaskTracker::new() })
    }

    /// Accepts connections until the daemon is asked to stop. It may be dropped and called again.
    pub async fn accept(&self) {
        while let Some(accepted) = self.kernel.stop_requested.run_until_cancelled(self.socket.accept()).await {
            match accepted {
                // Whatever it recorded from now on would be lost, and a new daemon can start afresh.
                Ok(_) if self.lock.is_deleted() => self.kernel.stop_requested.cancel(),
                Ok((socket, _)) if self.connections.len() < MAX_CONNECTIONS => {
                    self.connections.spawn(converse(Arc::clone(&self.kernel), self.lock, self.built, socket));
                }
                Ok(_) => tracing::warn!("refused a connection past the limit of {MAX_CONNECTIONS}"),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Makes the socket's file again, if something has deleted it.
    pub fn restore(&mut self) -> Result<()> {
        if !self.owns_file() {
            self.kernel.home.make_private()?;
            (self.socket, self.inode) = listen(self.kernel.home.socket())?;
        }
        Ok(())
    }

    /// Stops listening, and lets the calls that are running finish and be answered.
    pub async fn close(self) {
        if self.owns_file() && !self.lock.is_deleted() {
            let _ = fs::remove_file(self.kernel.home.socket());
        }
        let Self { kernel, socket, connections, .. } = self;
        drop(socket);
        connections.close();
        let _ = tokio::time::timeout(PARTING_WAIT, connections.wait()).await;
        kernel.shut_down().await;
        let _ = tokio::time::timeout(PARTING_WAIT, connections.wait()).await;
    }

    fn owns_file(&self) -> bool {
        fs::symlink_metadata(self.kernel.home.socket()).is_ok_and(|file| file.ino() == self.inode)
    }
}

fn listen(path: &Path) -> Result<(UnixListener, u64)> {
    let taken =
        |by: &str| Error::new(Code::Unreachable, format!("{} is {by}", path.display())).hint("set SWITCHBOARD_SOCKET");
    if let Ok(file) = fs::symlink_metadata(path) {
        if !file.file_type().is_socket() {
            return Err(taken("a file that is not a socket"));
        }
        if std::os::unix::net::UnixStream::connect(path).is_ok() {
            return Err(taken("in use by another program"));
        }
        fs::remove_file(path).map_err(io_error("replace", path))?;
    }
    let bind = || {
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        // Nobody can connect before `listen`, so there is no moment at which others could.
        fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
        Ok((socket.listen(BACKLOG)?, fs::symlink_metadata(path)?.ino()))
    };
    bind().map_err(io_error("listen on", path)).map_err(|error| error.hint("SWITCHBOARD_SOCKET can name another place"))
}

async fn converse(kernel: Arc<Kernel>, lock: &'static LockFile, built: u64, socket: UnixStream) {
    let Some(credentials) = socket.peer_cred().ok().filter(|peer| peer.uid() == geteuid().as_raw()) else { return };
    let (challenge, pid) = (LockFile::challenge(), credentials.pid().unwrap_or(0));
    let Ok(mut socket) = Socket::from_tokio(socket) else { return };
    if socket.write_all(&Greeting { protocol: PROTOCOL, built, challenge }.to_bytes()).await.is_err() {
        return;
    }
    let caller = system::caller(credentials.uid(), u32::try_from(pid).ok().filter(|pid| *pid > 0));
    let peer = Peer::new(Proof::Lock { lock, challenge, pid }, caller);
    let bounds = Bounds { frame_bytes: kernel.settings().call_frame_bytes(), in_flight: MAX_CONTROL_REQUESTS };
    let served = wire::serve(socket, bounds, move |context, ControlRequest { label, service }| {
        let label = label.map(|label| clip(&label, MAX_NAME_BYTES).into_owned());
        let caller = audit::Caller { label, ..peer.caller.clone() };
        Session { kernel: Arc::clone(&kernel), peer: Arc::clone(&peer), caller }.answer(context, service)
    });
    if let Err(error) =
        served.await.or_else(|it| if it.kind() == std::io::ErrorKind::InvalidData { Err(it) } else { Ok(()) })
    {
        tracing::warn!("closed the connection of process {pid}, which sent {error}");
    }
}

impl Peer {
    fn new(proof: Proof, caller: audit::Caller) -> Arc<Self> {
        let (progress, unseen) = watch::channel(Note::default());
        Arc::new(Self { proof, caller, progress, unseen_progress: unseen.into() })
    }
}

impl Kernel {
    /// Both services with the operator's rights, for code in the kernel's own process.
    pub fn operator_session(self: &Arc<Self>, caller: audit::Caller) -> Session {
        Session { kernel: Arc::clone(self), peer: Peer::new(Proof::OwnProcess, caller.clone()), caller }
    }
}

impl Session {
    fn is_operator(&self) -> bool {
        match self.peer.proof {
            Proof::OwnProcess => true,
            Proof::Lock { lock, challenge, pid } => lock.is_answered(challenge, pid),
        }
    }

    /// Invariant: this is the only way from a socket to the operator's service.
    pub async fn answer(self, context: Context, service: Service) -> ControlResponse {
        let served = match service {
            Service::Caller(request) => Caller::serve(self).serve(context, request).await.map(ControlResponse::Caller),
            Service::Operator(request) if self.is_operator() => {
                Box::pin(Operator::serve(self).serve(context, request)).await.map(ControlResponse::Operator)
            }
            Service::Operator(request) => {
                self.record_refusal(request.name()).await;
                Ok(ControlResponse::NotOperator)
            }
        };
        served.expect("tarpc's generated servers do not fail")
    }
}
