//! A jailed worker with no kernel behind it, for test files and for finding what a plugin exports.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use switchboard_broker::spawn_worker;
use switchboard_caps::{
    Code, Error, Handle, Json, Result,
    host::{HostAnswer, HostCall, HostRequest},
    settings::Settings,
    wire,
    worker::{Handles, Invocation, Program, WorkerClient, command_bounds, host_bounds},
};
use tarpc::{client::RpcError, context::Context};
use tokio::{io::AsyncReadExt, net::UnixStream, process::Child, task::JoinSet};

/// Of what a worker prints, the end is kept.
const MAX_LOG_BYTES: usize = 64 << 10;

/// Dropping it kills the worker.
pub struct Sandbox {
    child: Child,
    client: WorkerClient,
    patience: Duration,
    log: Arc<Mutex<Vec<u8>>>,
    tasks: JoinSet<()>,
}

impl Sandbox {
    /// `answer` gets every host call, and `patience` bounds each wait for the worker.
    pub fn start(
        patience: Duration,
        answer: impl Fn(HostRequest) -> BoxFuture<'static, HostAnswer> + Send + Sync + 'static,
    ) -> Result<Self> {
        let settings = Settings::default();
        let (child, [commands, host_calls, printed]) = spawn_worker(&settings)
            .map_err(|error| Error::new(Code::WorkerDied, format!("cannot start a worker: {error}")))?;
        let (channel, traffic) = wire::connect(commands, command_bounds(&settings));
        let served = wire::serve(host_calls, host_bounds(&settings), move |_, call: HostCall| answer(call.request));
        let (log, mut tasks) = (Arc::default(), JoinSet::new());
        // A broken channel shows in the next answer.
        tasks.spawn(async { drop(traffic.await) });
        tasks.spawn(async { drop(served.await) });
        tasks.spawn(keep_end(printed, Arc::clone(&log)));
        Ok(Self { child, client: channel.into(), patience, log, tasks })
    }

    /// Gives the names of the commands that it exports.
    pub async fn load(&self, program: Program) -> Result<Vec<String>> {
        self.answer(self.client.load(self.context(), program).await)
    }

    pub async fn invoke(&self, command: &str, args: Json) -> Result<Json> {
        let invocation = Invocation {
            command: command.into(),
            args: args.into(),
            config: Json("{}".into()),
            time_zone: "UTC".into(),
            virtual_time: None,
            handles: Handles { call: Handle::mint(), granted: Vec::new() },
        };
        self.answer(self.client.invoke(self.context(), invocation).await).map(|payload| payload.json)
    }

    /// What it has printed since this was last asked.
    pub async fn take_log(&self) -> String {
        // Lines written before an answer are on another socket, whose reader needs its turn.
        tokio::task::yield_now().await;
        String::from_utf8_lossy(&std::mem::take(&mut *self.log.lock())).into()
    }

    /// Ends the worker, and gives the rest of what it printed.
    pub async fn stop(mut self) -> String {
        // It fails only if the process is already gone.
        let _ = self.child.kill().await;
        while self.tasks.join_next().await.is_some() {}
        self.take_log().await
    }

    fn context(&self) -> Context {
        wire::within(self.patience)
    }

    fn answer<T>(&self, answer: Result<Result<T>, RpcError>) -> Result<T> {
        answer.unwrap_or_else(|error| match error {
            RpcError::DeadlineExceeded => {
                let limit = humantime::format_duration(self.patience);
                Err(Error::new(Code::Timeout, format!("it did not end within {limit}")))
            }
            _ => Err(Error::new(Code::WorkerDied, "its worker died, as one does that runs out of memory")),
        })
    }
}

async fn keep_end(mut socket: UnixStream, log: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; MAX_LOG_BYTES];
    while let Ok(read @ 1..) = socket.read(&mut buffer).await {
        let mut log = log.lock();
        log.extend(&buffer[..read]);
        let excess = log.len().saturating_sub(MAX_LOG_BYTES);
        log.drain(..excess);
    }
}
