//! The walls around a worker. `docs/jail.md` lists each with its test.
//!
//! [`isolate`] cuts what the process inherited. Then it may open what it needs to wait on its
//! sockets. After [`enter`] it can only compute, and use those sockets.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;
#[cfg(target_os = "linux")]
mod seccomp;

use std::{
    fs, io,
    os::{
        fd::{AsFd, BorrowedFd, RawFd},
        unix::net::UnixStream,
    },
};

use anyhow::Context;
use nix::{
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::dup2_stdout,
};
use switchboard_caps::settings::Settings;

/// What a worker has no use for at all.
const FORBIDDEN: &[Resource] = &[
    Resource::RLIMIT_CORE,
    Resource::RLIMIT_FSIZE,
    Resource::RLIMIT_NOFILE,
    #[cfg(target_os = "linux")]
    Resource::RLIMIT_MEMLOCK,
    #[cfg(target_os = "linux")]
    Resource::RLIMIT_NPROC,
];

/// The two channels to the broker. The log stays on standard error.
pub struct Sockets {
    pub commands: UnixStream,
    pub host: UnixStream,
}

/// Keeps only the broker's three sockets, and ties this process's life to the broker's.
///
/// Call it once, before anything else opens a descriptor or starts a thread.
pub fn isolate() -> anyhow::Result<Sockets> {
    close_inherited().context("closing inherited descriptors")?;
    let sockets = Sockets { commands: adopt(io::stdin().as_fd())?, host: adopt(io::stdout().as_fd())? };
    // A full log must make the plugin wait, and whatever the engine prints must not land in a channel.
    adopt(io::stderr().as_fd())?.set_nonblocking(false)?;
    dup2_stdout(io::stderr())?;
    platform::isolate(&sockets)?;
    Ok(sockets)
}

/// Closes the jail for good, and names its active layers.
pub fn enter(settings: &Settings) -> anyhow::Result<Vec<&'static str>> {
    platform::enter(settings)
}

/// Closes every descriptor but the first three. Call it before this process has opened any.
pub fn close_inherited() -> io::Result<()> {
    let listing = fs::read_dir(platform::DESCRIPTORS)?.collect::<io::Result<Vec<_>>>()?;
    let open: Vec<RawFd> = listing.into_iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is already closed.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

fn adopt(descriptor: BorrowedFd) -> anyhow::Result<UnixStream> {
    let socket = UnixStream::from(descriptor.try_clone_to_owned()?);
    socket.take_error().context("descriptors 0, 1 and 2 must be sockets")?;
    Ok(socket)
}

fn forbid_resources() -> anyhow::Result<()> {
    FORBIDDEN.iter().try_for_each(|resource| limit(*resource, 0))
}

/// Lowers a limit for good. One that is already lower stays.
fn limit(resource: Resource, most: u64) -> anyhow::Result<()> {
    let most = getrlimit(resource)?.0.min(most);
    setrlimit(resource, most, most).with_context(|| format!("setting {resource:?}"))
}
