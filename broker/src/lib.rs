//! The kernel: the gate, handles, policy, secrets, the audit log, installed plugins and their workers.
//!
//! Start with [`call`], which takes one call from the gate to its record.
//!
//! Invariant: nothing here knows a provider, JavaScript, a command line or a network protocol.

mod approvals;
mod audit;
mod call;
mod control;
mod gate;
mod handles;
pub mod home;
mod idempotency;
mod kept;
mod kernel;
mod logs;
mod plugins;
mod policy;
mod secrets;
mod services;
mod settings;
mod store;
mod supervisor;
mod system;

pub use call::{Origin, Trace};
pub use control::{Listener, Session};
pub use kernel::{Kernel, Wiring};
pub use logs::BoundedFile;
pub use plugins::instances_on_disk;
pub use policy::PolicyFile;
pub use secrets::Backend;
pub use supervisor::spawn_worker;
use switchboard_caps::{Code, Error, Result};

/// This program's file. On Linux it is still this program after an upgrade has replaced that file.
pub fn own_executable() -> std::io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Runs work that would hold up the daemon's one thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    joined(tokio::task::spawn_blocking(work).await)
}

/// A panic fails one request, and its cause stays in the daemon's log.
fn joined<T>(task: Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    task.unwrap_or_else(|_| Err(Error::new(Code::Internal, "the daemon failed; daemon.log has the cause")))
}
