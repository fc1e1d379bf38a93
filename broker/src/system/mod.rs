//! What the operating system says about a process.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
pub use os::private_memory;
use switchboard_caps::{audit::Caller, text::clip};

/// Programs that only start another, and so say nothing about who is calling.
const GO_BETWEENS: &[&str] = &[
    "ash",
    "bash",
    "csh",
    "dash",
    "fish",
    "ksh",
    "mksh",
    "nu",
    "pwsh",
    "sh",
    "tcsh",
    "zsh",
    "bwrap",
    "env",
    "login",
    "nice",
    "nohup",
    "sandbox-exec",
    "setsid",
    "stdbuf",
    "su",
    "sudo",
    "time",
    "timeout",
    "xargs",
];
const MAX_ANCESTORS: usize = 16;
const MAX_PATH_BYTES: usize = 512;

struct Process {
    name: String,
    parent: u32,
}

/// Who is behind a connection from this process.
pub fn caller(uid: u32, pid: Option<u32>) -> Caller {
    let mut caller = Caller { program: "unknown".into(), uid: Some(uid), pid, ..Caller::default() };
    let mut next = pid.and_then(os::process).map(|process| process.parent);
    for _ in 0..MAX_ANCESTORS {
        let Some(process) = next.and_then(os::process) else { break };
        caller.parent.get_or_insert_with(|| process.name.clone());
        // A login shell's name starts with a dash.
        let is_go_between = GO_BETWEENS.contains(&process.name.trim_start_matches('-'));
        caller.program = process.name;
        if !is_go_between {
            break;
        }
        next = Some(process.parent);
    }
    caller.cwd = pid.and_then(os::working_directory).map(|path| clip(&path, MAX_PATH_BYTES).into_owned());
    caller
}
