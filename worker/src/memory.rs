//! Running out of memory, and giving it back.
//!
//! The engine limits its own heap, and the jail limits the process. Neither says so when it refuses
//! an allocation: the engine stops JavaScript, and Rust aborts. Both end here, in one exit status.

use std::sync::OnceLock;

use deno_core::v8::IsolateHandle;
use nix::{
    errno::Errno,
    sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction},
};
use switchboard_caps::worker::EXIT_OUT_OF_MEMORY;

static ISOLATE: OnceLock<IsolateHandle> = OnceLock::new();

/// Makes a panic or an abort that follows a refused allocation end the worker as out of memory.
pub fn watch(isolate: IsolateHandle) -> nix::Result<()> {
    ISOLATE.get_or_init(|| isolate);
    std::panic::set_hook(Box::new(|panic| {
        exit_if_exhausted();
        eprintln!("the worker {panic}");
        std::process::abort();
    }));
    // `abort` raises the signal again once the handler returns.
    let action = SigAction::new(SigHandler::Handler(on_abort), SaFlags::SA_RESETHAND, SigSet::empty());
    // SAFETY: the handler only reads `errno` and calls `_exit`.
    unsafe { sigaction(Signal::SIGABRT, &action) }.map(drop)
}

extern "C" fn on_abort(_signal: libc::c_int) {
    if Errno::last() == Errno::ENOMEM {
        crate::exit(EXIT_OUT_OF_MEMORY);
    }
}

/// Only a full heap terminates JavaScript here, since the broker enforces time by ending the process.
pub fn exit_if_exhausted() {
    if ISOLATE.get().is_some_and(IsolateHandle::is_execution_terminating) {
        crate::exit(EXIT_OUT_OF_MEMORY);
    }
}

/// Returns freed pages to the system, which glibc's allocator does not do by itself.
pub fn release() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
