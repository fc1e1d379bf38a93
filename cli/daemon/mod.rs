//! The daemon as the CLI sees it: reaching it, starting it, and being it.

mod connection;
mod lifecycle;
mod serve;
mod service;
mod wiring;

use std::{os::unix::fs::MetadataExt, sync::OnceLock};

pub use connection::{AsCaller, Connection, ask, context};
pub use lifecycle::{program, stop};
pub use serve::{run_detached, run_in_foreground};
pub use service::Service;
use switchboard_broker::home::{Home, LockFile};
use switchboard_caps::{Code, Error, Result};
pub use wiring::wiring;

/// The first argument, which makes the executable a daemon that a CLI has started.
pub const ROLE: &str = "__daemon";

/// The lock file, which only an operator can open. It stays open for this process's life.
fn lock_file(home: &Home, open: fn(&Home) -> std::io::Result<LockFile>) -> Option<&'static LockFile> {
    static LOCK_FILE: OnceLock<LockFile> = OnceLock::new();
    LOCK_FILE.get().or_else(|| open(home).ok().map(|file| LOCK_FILE.get_or_init(|| file)))
}

/// For what an operator does to the state directory without the daemon. Anyone else is refused.
pub fn operators_lock(home: &Home) -> Result<&'static LockFile> {
    lifecycle::lock_for_starting(home)?.ok_or_else(not_operator)
}

/// Whether this process can write the state directory of a daemon that is running.
pub fn runs_on_state_within_reach(home: &Home) -> bool {
    lock_file(home, LockFile::open).and_then(LockFile::daemon).is_some()
}

/// When this executable was written, in nanoseconds since 1970.
fn built() -> u64 {
    let metadata = switchboard_broker::own_executable().and_then(std::fs::metadata);
    metadata.map_or(0, |file| (file.mtime() as u64).saturating_mul(1_000_000_000) + file.mtime_nsec() as u64)
}

/// The refusal that a mere caller gets, with this command line to hand to a person.
pub fn not_operator() -> Error {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let line = shlex::try_join(words.iter().map(String::as_str)).expect("arguments hold no NUL");
    Error::new(Code::NotOperator, "this needs the operator: someone who can write Switchboard's state directory")
        .hint(format!("ask a person to run: switchboard {line}"))
}
