//! The jail on Linux. None of it needs root or a namespace.

use std::io::Write;

use anyhow::{Context, ensure};
use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetStatus, Scope};
use nix::sys::{prctl, resource::Resource, signal::Signal};
use switchboard_caps::{settings::Settings, worker::ENVIRONMENT};

use super::{Sockets, forbid_resources, limit, seccomp};

pub const DESCRIPTORS: &str = "/proc/self/fd";

/// Rights that an older kernel does not know are left to seccomp.
const LANDLOCK_ABI: ABI = ABI::V6;

pub fn isolate(sockets: &Sockets) -> anyhow::Result<()> {
    // Removing a variable would leave its value in memory, so a stray one is refused.
    for (name, _) in std::env::vars_os() {
        ensure!(ENVIRONMENT.iter().any(|(expected, _)| name == *expected), "it inherited {}", name.display());
    }
    prctl::set_name(c"switchboard-js")?;
    // Keeps the user's other processes out of this one's memory, and stops dumps that are piped to a program.
    prctl::set_dumpable(false)?;
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    // The signal does not come if the broker died before that line, but then even an empty write fails.
    (&sockets.commands).write(&[]).map(drop).context("the daemon has gone")
}

pub fn enter(settings: &Settings) -> anyhow::Result<Vec<&'static str>> {
    let mut layers = vec!["rlimits", "no_new_privs"];
    prctl::set_no_new_privs()?;
    if enter_landlock().context("entering Landlock")? {
        layers.push("landlock");
    }
    // A frame on its way in or out is not the plugin's doing, so there is room for one on top.
    limit(Resource::RLIMIT_DATA, settings.worker_memory.value() + settings.call_frame_bytes() as u64)?;
    forbid_resources()?;
    seccomp::enter().context("installing the seccomp filter")?;
    layers.push("seccomp");
    Ok(layers)
}

/// Handles every right and grants none. Says whether the kernel has Landlock.
fn enter_landlock() -> Result<bool, landlock::RulesetError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK_ABI))?
        .handle_access(AccessNet::from_all(LANDLOCK_ABI))?
        .scope(Scope::from_all(LANDLOCK_ABI))?
        .create()?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

#[cfg(test)]
mod tests {
    use std::fs::read_dir;

    /// In a worker, seccomp answers first. Landlock holds for one thread, so it can be tried alone in one.
    #[test]
    fn landlock_alone_hides_the_files_where_it_is_reported() {
        let inside = std::thread::spawn(|| (super::enter_landlock().unwrap(), read_dir("/").is_err()));
        let (reported, hidden) = inside.join().unwrap();
        assert_eq!(reported, hidden);
        read_dir("/").unwrap();
    }
}
