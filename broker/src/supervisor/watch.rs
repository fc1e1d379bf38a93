//! Watches one worker until it must end, then kills it and says why.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus, sync::Arc, time::Duration};

use nix::sys::signal::Signal;
use serde::Serialize;
use switchboard_caps::{
    Code, Error, Socket,
    host::{HostAnswer, HostCall},
    wire,
    worker::{EXIT_NO_JAIL, EXIT_OUT_OF_MEMORY, host_bounds},
};
use switchboard_manifests::Capability;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::UnixStream,
    process::Child,
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinHandle,
    time::timeout,
};

use super::Worker;
use crate::{call::answer_host_call, system};

const MEMORY_CHECK: Duration = Duration::from_millis(50);
/// macOS has no memory limit of its own for a process, so there an idle worker is looked at too.
const IDLE_MEMORY_CHECK: Duration = if cfg!(target_os = "macos") { Duration::from_secs(1) } else { Duration::MAX };
/// A worker whose channel has closed is most likely exiting, and its status says why.
const EXIT_WAIT: Duration = Duration::from_millis(500);
/// Well past the longest secret in its longest form, so that a line is masked before it is cut.
const MAX_LOG_READ_BYTES: u64 = 256 << 10;
/// A small request can have a large answer. One at a time also keeps storage requests in their order.
const MAX_UNSENT_STORAGE_ANSWERS: usize = 1;

pub struct Channels {
    pub commands: JoinHandle<io::Result<()>>,
    pub host_calls: Socket,
    pub log: UnixStream,
}

pub async fn run(worker: Arc<Worker>, mut child: Child, channels: Channels) {
    let Channels { mut commands, host_calls, log } = channels;
    let last_line = tokio::spawn(copy_log(Arc::clone(&worker), log));
    let mut host_calls = tokio::spawn(serve_host_calls(Arc::clone(&worker), host_calls));
    let known_cause = tokio::select! {
        cause = enforce_limits(&worker) => Some(cause),
        ended = &mut commands => violation(ended),
        ended = &mut host_calls => violation(ended),
        _ = child.wait() => None,
    };
    worker.retire();
    host_calls.abort();
    let status = if known_cause.is_none() { timeout(EXIT_WAIT, child.wait()).await.ok() } else { None };
    // It fails only if the process is already gone.
    let _ = child.kill().await;
    let last_line = last_line.await.unwrap_or_default();
    let cause = known_cause.unwrap_or_else(|| explain(&worker, status.and_then(Result::ok), &last_line));
    if let (Some(log), false) = (worker.log.get(), cause.code == Code::Cancelled) {
        log.line(&format!("[{cause}]"));
    }
    let _ = worker.ended.set(cause);
    commands.abort();
}

/// An answer that keeps its turn until it has been written to the socket.
#[derive(Serialize)]
#[serde(transparent)]
struct Paced {
    answer: HostAnswer,
    #[serde(skip)]
    _turn: Option<OwnedSemaphorePermit>,
}

async fn serve_host_calls(worker: Arc<Worker>, socket: Socket) -> io::Result<()> {
    let turns = Arc::new(Semaphore::new(MAX_UNSENT_STORAGE_ANSWERS));
    let bounds = host_bounds(&worker.settings);
    let answer = move |context, HostCall { handle, request }| {
        let (worker, turns) = (Arc::clone(&worker), Arc::clone(&turns));
        async move {
            let is_storage = request.capability() == Some(Capability::Storage);
            let _turn = if is_storage { turns.acquire_owned().await.ok() } else { None };
            Paced { answer: answer_host_call(worker.handles.look_up(handle), context, request).await, _turn }
        }
    };
    wire::serve(socket, bounds, answer).await
}

/// Returns when the worker is too big, or has no more work.
async fn enforce_limits(worker: &Worker) -> Error {
    let (memory, idle) = (&worker.settings.worker_memory, worker.settings.worker_idle.duration());
    loop {
        let used = system::private_memory(worker.pid).unwrap_or(0);
        if let Err(error) = memory.check("the plugin's memory", used) {
            return error;
        }
        let pause = {
            let mut usage = worker.usage.lock();
            let unused_for = usage.last_used.filter(|_| usage.calls == 0).map(|last| last.elapsed());
            // Memory that leaked in earlier calls should not fail a later one.
            usage.retired |= used > memory.value() / 4 * 3 || unused_for.is_some_and(|time| time >= idle);
            if usage.retired && usage.calls == 0 {
                return Error::new(Code::Cancelled, "the worker was no longer needed");
            }
            usage.unwatched = usage.calls == 0 && unused_for.is_none_or(|time| time >= MEMORY_CHECK);
            match usage.unwatched {
                true => unused_for.map_or(Duration::MAX, |time| (idle - time).min(IDLE_MEMORY_CHECK)),
                false => MEMORY_CHECK.min(idle),
            }
        };
        let _ = timeout(pause, worker.stirred.notified()).await;
    }
}

fn violation(ended: Result<io::Result<()>, tokio::task::JoinError>) -> Option<Error> {
    let what = match ended {
        Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => error.to_string(),
        Ok(_) => return None,
        Err(panic) => panic.to_string(),
    };
    Some(Error::new(Code::WorkerDied, format!("the plugin's worker broke the protocol with {what}")))
}

fn explain(worker: &Worker, status: Option<ExitStatus>, last_line: &str) -> Error {
    let died = |how: &str| {
        Error::new(Code::WorkerDied, format!("the plugin's worker {how}"))
            .hint("the next call gets a new one; an operator can read its output with `switchboard logs`")
    };
    match status {
        None => died("closed its channel"),
        Some(status) if status.code() == Some(EXIT_OUT_OF_MEMORY) => {
            worker.settings.worker_memory.exceeded("the plugin's memory")
        }
        Some(status) if status.code() == Some(EXIT_NO_JAIL) => {
            Error::new(Code::WorkerDied, format!("the plugin did not run, because it could not be jailed: {last_line}"))
                .hint("if the daemon was started inside a sandbox, an operator should restart it from outside")
        }
        Some(status) if status.signal() == Some(Signal::SIGSYS as i32) => {
            died("made a system call that its jail forbids")
        }
        Some(status) => died(&format!("died ({status})")),
    }
}

/// Gives the last line.
async fn copy_log(worker: Arc<Worker>, socket: UnixStream) -> String {
    let mut reader = BufReader::new(socket);
    let (mut bytes, mut last_line, mut is_rest_of_line) = (Vec::new(), String::new(), false);
    while (&mut reader).take(MAX_LOG_READ_BYTES).read_until(b'\n', &mut bytes).await.is_ok_and(|read| read > 0) {
        if !std::mem::replace(&mut is_rest_of_line, !bytes.ends_with(b"\n")) {
            last_line = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
            worker.log.get().inspect(|log| log.line(&last_line));
        }
        bytes.clear();
        tokio::task::consume_budget().await;
    }
    last_line
}
