//! The jail and the JavaScript runtime in which a plugin runs.
//!
//! Invariant: nothing is read from the broker until the jail has closed.

mod engine;
pub mod jail;
mod memory;
mod service;

use std::{convert::Infallible, io, os::unix::net::UnixStream};

use anyhow::Context;
use switchboard_caps::{
    settings::Settings,
    wire,
    worker::{EXIT_NO_JAIL, command_bounds, host_bounds},
};

pub use crate::engine::boot;
use crate::{engine::Engine, jail::Sockets, service::Service};

/// Becomes a worker, as [`switchboard_caps::worker`] describes. Call it before any thread exists.
pub fn run() -> ! {
    let Err(error) = start();
    eprintln!("the worker could not start: {error:#}");
    exit(EXIT_NO_JAIL)
}

fn start() -> anyhow::Result<Infallible> {
    let settings = std::env::args().nth(2).context("only the daemon starts workers")?;
    let settings = serde_json::from_str(&settings).context("reading its settings")?;
    let sockets = jail::isolate()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(work(settings, sockets))
}

/// Returns only if it cannot begin.
async fn work(settings: Settings, sockets: Sockets) -> anyhow::Result<Infallible> {
    let commands = register(sockets.commands)?;
    let (host, host_traffic) = wire::connect(register(sockets.host)?, host_bounds(&settings));
    let (mut engine, jobs) = Engine::start(&settings, host)?;
    let service = Service::new(jobs, jail::enter(&settings)?);

    let serve = async {
        service.rehearse().await?;
        let answer = move |_, request| service.clone().answer(request);
        Ok(wire::serve(commands, command_bounds(&settings), answer).await?)
    };
    let ending: anyhow::Result<()> = tokio::select! {
        biased;
        ending = serve => ending,
        error = engine.run() => Err(error),
        ending = host_traffic => ending.or_else(hung_up),
    };
    exit(ending.inspect_err(|error| eprintln!("the worker stopped: {error:#}")).is_err().into())
}

fn register(socket: UnixStream) -> io::Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}

fn hung_up(error: io::Error) -> anyhow::Result<()> {
    if error.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(error.into()) }
}

/// Ends the process with no clean-up: nothing here outlives it, and the engine may be in no state for any.
fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions, and may be called from a signal handler.
    unsafe { libc::_exit(status) }
}
