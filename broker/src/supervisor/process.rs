//! One worker process, and the calls that share it.

use std::{
    io,
    os::fd::OwnedFd,
    process::Stdio,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use nix::sys::socket::{setsockopt, sockopt};
use parking_lot::Mutex;
use switchboard_caps::{
    Code, Error, Json, Payload, Result, Socket,
    provider::Log,
    settings::Settings,
    wire,
    worker::{self, ENVIRONMENT, Invocation, Program, WorkerClient},
};
use tarpc::client::RpcError;
use tokio::{
    net::UnixStream,
    process::{Child, Command},
    sync::{Notify, SetOnce},
};

use super::watch::{self, Channels};
use crate::handles::HandleTable;

/// tarpc needs a deadline. The call's own timer, which knows what to report, always ends it sooner.
const NO_SOONER_THAN_THE_CALL: Duration = Duration::from_secs(2 * 24 * 3600);
/// Room for a whole chunk of a body, so that passing one on does not take several turns.
const SOCKET_BUFFER_BYTES: usize = 1 << 20;

pub struct Worker {
    pub pid: u32,
    pub handles: HandleTable,
    pub(super) settings: Arc<Settings>,
    client: WorkerClient,
    pub(super) log: OnceLock<Arc<dyn Log>>,
    loaded: OnceLock<Shared<BoxFuture<'static, Result<()>>>>,
    pub(super) usage: Mutex<Usage>,
    /// Wakes the task that watches the process.
    pub(super) stirred: Notify,
    /// Why the process ended.
    pub(super) ended: SetOnce<Error>,
}

pub(super) struct Usage {
    pub calls: usize,
    /// `None` for a spare.
    pub last_used: Option<Instant>,
    pub retired: bool,
    /// Whether the watcher sleeps until it is stirred.
    pub unwatched: bool,
}

/// Keeps a worker alive for one call.
pub struct Lease(Arc<Worker>);

impl Worker {
    /// Linux ties the worker's life to the thread that spawns it, and the daemon's own thread lasts.
    pub fn spawn(settings: Arc<Settings>) -> Result<Arc<Self>> {
        Self::try_spawn(settings)
            .map_err(|error| Error::new(Code::WorkerDied, format!("cannot start a worker: {error}")))
    }

    fn try_spawn(settings: Arc<Settings>) -> io::Result<Arc<Self>> {
        let (child, [commands, host_calls, log]) = spawn_worker(&settings)?;
        let (commands, host_calls) = (Socket::from_tokio(commands)?, Socket::from_tokio(host_calls)?);
        let (channel, traffic) = wire::connect(commands, worker::command_bounds(&settings));
        let worker = Arc::new(Self {
            pid: child.id().unwrap_or_default(),
            handles: HandleTable::default(),
            settings,
            client: channel.into(),
            log: OnceLock::new(),
            loaded: OnceLock::new(),
            usage: Mutex::new(Usage { calls: 0, last_used: None, retired: false, unwatched: false }),
            stirred: Notify::new(),
            ended: SetOnce::new(),
        });
        tokio::spawn(watch::run(
            Arc::clone(&worker),
            child,
            Channels { commands: tokio::spawn(traffic), host_calls, log },
        ));
        Ok(worker)
    }

    pub(super) fn assign(&self, log: Arc<dyn Log>) {
        self.log.get_or_init(|| log);
    }

    pub(super) fn lease(self: &Arc<Self>) -> Lease {
        let mut usage = self.usage.lock();
        usage.calls += 1;
        usage.last_used = Some(Instant::now());
        if std::mem::take(&mut usage.unwatched) {
            self.stirred.notify_one();
        }
        Lease(Arc::clone(self))
    }

    pub(super) fn is_busy(&self) -> bool {
        self.usage.lock().calls > 0
    }

    pub(super) fn is_in_service(&self) -> bool {
        !self.usage.lock().retired
    }

    /// It gets no more calls, and is killed when those that it has are over.
    pub fn retire(&self) {
        self.usage.lock().retired = true;
        self.stirred.notify_one();
    }

    pub async fn jail_layers(&self) -> Result<Vec<String>> {
        self.answer(self.client.ready(tarpc::context::current()).await.map(Ok)).await
    }

    pub async fn invoke(&self, invocation: Invocation) -> Result<Payload> {
        self.answer(self.client.invoke(wire::within(NO_SOONER_THAN_THE_CALL), invocation).await).await
    }

    /// A broken channel ends the worker, and the watcher knows why it broke.
    async fn answer<T>(&self, answer: Result<Result<T>, RpcError>) -> Result<T> {
        match answer {
            Ok(answer) => answer,
            Err(RpcError::Channel(_) | RpcError::Shutdown) => Err(self.ended.wait().await.clone()),
            Err(error) => {
                self.retire();
                Err(Error::new(Code::WorkerDied, format!("the plugin's worker gave no answer: {error}")))
            }
        }
    }
}

impl Lease {
    /// Loads the plugin, once for all the calls that wait for it.
    pub async fn load(&self, read: impl FnOnce() -> BoxFuture<'static, Result<Program>>) -> Result<()> {
        let loaded = self.loaded.get_or_init(|| {
            let (worker, program) = (Arc::clone(&self.0), read());
            let load = tokio::spawn(async move {
                let loaded = async {
                    let answer = worker.client.load(wire::within(NO_SOONER_THAN_THE_CALL), program.await?).await;
                    let disbelieve =
                        |it: Error| if it.code.is_brokers_own() { Error::new(Code::Failed, it.message) } else { it };
                    worker.answer(answer).await.map(drop).map_err(disbelieve)
                };
                loaded.await.inspect_err(|_| worker.retire())
            });
            load.map(crate::joined).boxed().shared()
        });
        loaded.clone().await
    }
}

impl std::ops::Deref for Lease {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut usage = self.usage.lock();
        usage.calls -= 1;
        usage.last_used = Some(Instant::now());
        if usage.retired {
            self.stirred.notify_one();
        }
    }
}

/// Starts a worker's process, and gives its three sockets in the order of their descriptors.
pub fn spawn_worker(settings: &Settings) -> io::Result<(Child, [UnixStream; 3])> {
    let ((commands, stdin), (host_calls, stdout), (log, stderr)) = (socket_pair()?, socket_pair()?, socket_pair()?);
    let mut command = Command::new(crate::own_executable()?);
    command.arg0("switchboard").args([worker::ROLE, Json::of(settings).as_str()]);
    command.env_clear().envs(ENVIRONMENT).current_dir("/").stdin(stdin).stdout(stdout).stderr(stderr);
    // In its own group, Ctrl-C for a daemon in the foreground leaves it to finish its calls.
    Ok((command.process_group(0).kill_on_drop(true).spawn()?, [commands, host_calls, log]))
}

fn socket_pair() -> io::Result<(UnixStream, Stdio)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    // The system grants what it allows, and a smaller buffer is only slower.
    let _ = [&ours, &theirs].map(|end| setsockopt(end, sockopt::SndBuf, &SOCKET_BUFFER_BYTES));
    Ok((UnixStream::from_std(ours)?, OwnedFd::from(theirs).into()))
}
