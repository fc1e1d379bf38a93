//! The jail on macOS. The system enforces no limit on a process's memory, so the broker watches it.

use std::{
    ffi::{CStr, c_char, c_int},
    os::unix::process::parent_id,
    ptr, thread,
    time::Duration,
};

use anyhow::bail;
use switchboard_caps::settings::Settings;

use super::{Sockets, forbid_resources};

pub const DESCRIPTORS: &str = "/dev/fd";

/// The program is loaded and its sockets are open by now, so it needs no rule for either.
const PROFILE: &CStr = cr#"
(version 1)
(deny default)
; The allocator and Rust's runtime ask for the page size.
(allow sysctl-read (sysctl-name "hw.pagesize" "hw.pagesize_compat"))
; `abort` signals its own process.
(allow signal (target self))
"#;

/// The process that adopts orphans.
const LAUNCHD: u32 = 1;
const ORPHAN_CHECK: Duration = Duration::from_millis(500);

unsafe extern "C" {
    /// From `<sandbox.h>`. With no flags, `profile` is the text of a profile.
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
}

/// There is no signal for a parent's death, and looping JavaScript never sees the end of a stream.
pub fn isolate(_sockets: &Sockets) -> anyhow::Result<()> {
    thread::Builder::new().name("orphan-check".into()).spawn(|| {
        while parent_id() != LAUNCHD {
            thread::sleep(ORPHAN_CHECK);
        }
        crate::exit(0)
    })?;
    Ok(())
}

pub fn enter(_settings: &Settings) -> anyhow::Result<Vec<&'static str>> {
    let mut error = ptr::null_mut();
    // SAFETY: the profile ends in a NUL, and `error` is a valid place for a pointer.
    if unsafe { sandbox_init(PROFILE.as_ptr(), 0, &raw mut error) } != 0 {
        // SAFETY: a failure leaves a C string there. It is not freed, because the process is about to end.
        let cause = (!error.is_null()).then(|| unsafe { CStr::from_ptr(error) }.to_string_lossy());
        bail!("Seatbelt refused the profile ({}); start the daemon outside any sandbox", cause.unwrap_or_default());
    }
    forbid_resources()?;
    Ok(vec!["rlimits", "seatbelt"])
}
