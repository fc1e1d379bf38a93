//! Keeps a child's process group from outliving the process that started it.
//!
//! The group holds a small shell that waits on a pipe. However that pipe closes, `kill -9` included, the
//! shell signals the group.

use std::{io, process::Stdio};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::process::{Child, Command};

/// The first `sleep` lets a program end by itself once its input is closed, as MCP asks for a server.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r line; sleep 0.2; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// Starts the watchdog inside the leader's group. As a member it also keeps the group's id from being reused.
/// Dropping it, closing its input or waiting for it ends the group.
pub fn watch_over(leader: &Child) -> io::Result<Child> {
    let group = leader.id().expect("not yet waited for").cast_signed();
    let watchdog = Command::new("/bin/sh")
        .args(["-c", WATCHDOG, "switchboard-watchdog"])
        .current_dir("/")
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .process_group(group)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    watchdog.inspect_err(|_| {
        let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
    })
}
