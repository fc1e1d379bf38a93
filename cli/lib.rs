//! One executable in three roles: the CLI, the daemon and a plugin's worker.

mod call;
mod commands;
mod daemon;
mod output;

use std::{ffi::OsString, process::ExitCode};

pub fn run() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    match args.first().and_then(|word| word.to_str()) {
        Some(switchboard_caps::worker::ROLE) => switchboard_worker::run(),
        Some(daemon::ROLE) => daemon::run_detached(),
        Some(word) if word != call::EXPLICIT && commands::is_built_in(word) => commands::run(args),
        _ => call::run(args),
    }
}

/// Every role runs on one thread: more would cost each call their start-up.
fn runtime() -> tokio::runtime::Runtime {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("the system has descriptors for an event loop")
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = runtime();
    let output = runtime.block_on(future);
    // A read of standard input may still be blocked on another thread.
    runtime.shutdown_background();
    output
}
