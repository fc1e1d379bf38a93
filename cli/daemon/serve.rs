//! Being the daemon: its process, its log and its signals.

use std::{fs::File, io::Write, process::ExitCode, sync::Mutex};

use nix::{
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::{dup2_stdout, setsid},
};
use switchboard_broker::{
    BoundedFile, Kernel, Listener,
    home::{Home, LockFile, io_error},
};
use switchboard_caps::{Code, Error, Json, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt::writer::BoxMakeWriter, layer::SubscriberExt, util::SubscriberInitExt};

use super::{built, operators_lock, wiring::wiring};

/// Three for each worker and one for each connection, with room to spare. macOS allows no more.
const WANTED_DESCRIPTORS: u64 = 10_240;

/// The daemon that a CLI starts. It tells that CLI on standard output whether it is up.
pub fn run_detached() -> ExitCode {
    // A pipe that the caller's shell left open would keep its reader waiting for as long as the daemon lives.
    let _ = switchboard_worker::jail::close_inherited();
    // It fails only for a group's leader, which a process that was just spawned is not.
    let _ = setsid();
    let report = |outcome: Result<(), &Error>| {
        let _ = writeln!(std::io::stdout(), "{}", Json::of(&outcome).as_str());
        let _ = File::create("/dev/null").map(dup2_stdout);
    };
    let served = crate::block_on(async {
        let home = Home::locate()?;
        let log = BoxMakeWriter::new(Mutex::new(BoundedFile::new(home.file("daemon.log"))));
        serve(home, log, || report(Ok(()))).await
    });
    served.inspect_err(|error| report(Err(error))).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The daemon for a service manager or a terminal, which logs to standard error.
pub async fn run_in_foreground() -> Result<()> {
    serve(Home::locate()?, BoxMakeWriter::new(std::io::stderr), || {}).await
}

async fn serve(home: Home, log: BoxMakeWriter, on_listening: impl FnOnce()) -> Result<()> {
    let lock = take_lock(&home)?;
    protect_process();
    share_one_heap();
    start_logging(log);
    let mut stop_signals = [listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?];
    let mut socket_missed = listen_for(SignalKind::from_raw(nix::libc::SIGURG))?;

    let kernel = Kernel::open(home.clone(), wiring()?).await?;
    let mut listener = Listener::bind(kernel.clone(), lock, built())?;
    tracing::info!("version {} is listening on {}", env!("CARGO_PKG_VERSION"), home.socket().display());
    on_listening();
    let [terminate, interrupt] = &mut stop_signals;
    loop {
        tokio::select! {
            () = listener.accept() => break,
            _ = terminate.recv() => kernel.request_stop(),
            _ = interrupt.recv() => kernel.request_stop(),
            _ = socket_missed.recv() => listener.restore().unwrap_or_else(|error| tracing::error!("{error}")),
        }
    }
    listener.close().await;
    tracing::info!("stopped");
    Ok(())
}

fn take_lock(home: &Home) -> Result<&'static LockFile> {
    let lock = operators_lock(home)?;
    if !lock.become_daemon() {
        let pid = lock.daemon().map(|pid| format!(", as process {pid}")).unwrap_or_default();
        return Err(Error::new(Code::Conflict, format!("the daemon is already running{pid}"))
            .hint("`switchboard daemon stop` stops it"));
    }
    Ok(lock)
}

/// The daemon holds secrets, so it leaves no core file, and other processes of its user cannot read its memory.
fn protect_process() {
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_dumpable(false);
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(WANTED_DESCRIPTORS.min(hard)), hard);
    }
}

/// sled frees on one thread what it allocated on another. With a heap for each, the daemon grows twice as large.
fn share_one_heap() {
    // Needed because only glibc's own call sets this.
    // SAFETY: `mallopt` has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

fn start_logging(writer: BoxMakeWriter) {
    // Libraries say nothing, since their messages can hold a URL or a header.
    let own = Targets::new().with_target("switchboard", Level::INFO);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(writer).with_target(false))
        .with(own)
        .init();
    std::panic::set_hook(Box::new(|panic| {
        // The message is left out for the same reason.
        tracing::error!("a task panicked at {}", panic.location().map(ToString::to_string).unwrap_or_default());
    }));
}

fn listen_for(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(io_error("listen for", "signals".as_ref()))
}
