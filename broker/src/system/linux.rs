//! Process facts from `/proc`.

use std::{fs, io::Read};

use nix::unistd::{SysconfVar, sysconf};

use super::Process;

pub(super) fn process(pid: u32) -> Option<Process> {
    // The name may hold anything, brackets and spaces too, so it ends at the last bracket.
    let stat = start_of(pid, "stat")?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some(Process { name: name.to_owned(), parent: rest.split_ascii_whitespace().nth(1)?.parse().ok()? })
}

pub(super) fn working_directory(pid: u32) -> Option<String> {
    Some(fs::read_link(format!("/proc/{pid}/cwd")).ok()?.to_string_lossy().into_owned())
}

/// Resident bytes that no file backs.
pub fn private_memory(pid: u32) -> Option<u64> {
    let statm = start_of(pid, "statm")?;
    let mut pages = statm.split_ascii_whitespace().skip(1).map(str::parse::<u64>);
    let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
    Some(resident.saturating_sub(shared) * sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64)
}

/// One read is enough for the fields used here, and every call pays for it.
fn start_of(pid: u32, file: &str) -> Option<String> {
    let mut bytes = [0; 128];
    let length = fs::File::open(format!("/proc/{pid}/{file}")).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}
