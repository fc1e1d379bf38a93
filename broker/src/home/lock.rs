//! The lock file, whose bytes say who is the daemon, who is starting one, and who is an operator.
//!
//! A write lock needs a descriptor that is open for writing, and the system names the process that
//! holds it. So holding one shows write access to the state directory, cannot be relayed by another
//! process, and needs no room on the disk.
//!
//! Invariant: a process opens this file once. Closing any descriptor of it drops all of that process's locks.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
};

use nix::{
    fcntl::{FcntlArg, fcntl},
    libc,
};
use switchboard_caps::random_bytes;

use super::Home;

const DAEMON_BYTE: u64 = 0;
const STARTER_BYTE: u64 = 1;

#[derive(Debug)]
pub struct LockFile(File);

impl LockFile {
    /// Succeeds only for an operator.
    pub fn open(home: &Home) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).mode(0o600).open(home.file("daemon.lock")).map(Self)
    }

    /// As [`LockFile::open`], making the state directory and the file if need be.
    pub fn create(home: &Home) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(home.dir())?;
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600).open(home.file("daemon.lock")).map(Self)
    }

    /// Held until this process ends. False if another daemon has it.
    pub fn become_daemon(&self) -> bool {
        self.set(DAEMON_BYTE, libc::F_WRLCK as _)
    }

    /// The daemon's process id, which is 0 when it runs outside this process's namespace.
    pub fn daemon(&self) -> Option<i32> {
        self.holder(DAEMON_BYTE)
    }

    /// False while another process is starting or stopping the daemon.
    pub fn begin_starting(&self) -> bool {
        self.set(STARTER_BYTE, libc::F_WRLCK as _)
    }

    pub fn end_starting(&self) {
        self.set(STARTER_BYTE, libc::F_UNLCK as _);
    }

    /// A byte for one connection to lock, far from the others and within a file offset's range.
    pub fn challenge() -> u64 {
        (u64::from_ne_bytes(random_bytes()) >> 3) | (1 << 61)
    }

    /// Shows the daemon that this process is an operator, until it ends.
    pub fn answer(&self, challenge: u64) -> bool {
        challenge > STARTER_BYTE && self.set(challenge, libc::F_WRLCK as _)
    }

    pub fn is_answered(&self, challenge: u64, pid: i32) -> bool {
        self.holder(challenge) == Some(pid)
    }

    /// Whether the file, and so most likely the whole state directory, has been deleted.
    pub fn is_deleted(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    fn set(&self, byte: u64, kind: libc::c_short) -> bool {
        fcntl(&self.0, FcntlArg::F_SETLK(&range(byte, kind))).is_ok()
    }

    /// Asks what would block a read lock, since only a write lock does.
    fn holder(&self, byte: u64) -> Option<i32> {
        let mut lock = range(byte, libc::F_RDLCK as _);
        fcntl(&self.0, FcntlArg::F_GETLK(&mut lock)).ok()?;
        (lock.l_type == libc::F_WRLCK as libc::c_short).then_some(lock.l_pid)
    }
}

fn range(byte: u64, kind: libc::c_short) -> libc::flock {
    libc::flock { l_type: kind, l_whence: libc::SEEK_SET as _, l_start: byte as _, l_len: 1, l_pid: 0 }
}
