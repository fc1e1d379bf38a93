//! Runs native code in the real jail, each probe beside a control that succeeds outside it.
//!
//! This program is also the probe, and the worker. As root, it runs again as `nobody`.
#![allow(clippy::unwrap_used)]

mod probes;

use std::{
    env,
    fs::{self, Permissions},
    io::{self, Read},
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{
            fs::PermissionsExt,
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Child, Command, ExitStatus},
};

use nix::unistd::{geteuid, getppid};
use probes::{CANARY, FORBIDDEN, FORBIDDEN_ON_LINUX, LEAKED, PERMITTED};
use switchboard_caps::{
    Json,
    settings::Settings,
    worker::{ENVIRONMENT, EXIT_NO_JAIL, ROLE},
};
use switchboard_worker::jail;

const JAILED: &str = "__jailed";
const FREE: &str = "__free";
/// What a probe logs once nothing is left but to try.
const TRYING: &str = "trying";
const EXIT_REFUSED: i32 = 3;
const NOBODY: u32 = 65534;
const ON_LINUX: bool = cfg!(target_os = "linux");

fn main() {
    match env::args().nth(1).as_deref() {
        Some(ROLE) => switchboard_worker::run(),
        Some(place @ (JAILED | FREE)) => probe(place, &env::args().nth(2).unwrap()),
        _ => {}
    }
    for (name, _) in PERMITTED {
        assert!(succeeds(JAILED, name), "jailed code could not {name}");
        passed(&format!("can_{name}"));
    }
    for (name, _) in FORBIDDEN.iter().chain(FORBIDDEN_ON_LINUX.iter().filter(|_| ON_LINUX)) {
        assert!(succeeds(FREE, name), "the control could not {name}");
        assert!(!succeeds(JAILED, name), "jailed code could {name}");
        passed(&format!("cannot_{name}"));
    }
    stray_output_goes_to_the_log();
    if ON_LINUX {
        a_worker_refuses_a_stray_variable();
        a_worker_is_not_dumpable();
    }
    if geteuid().is_root() {
        run_again_as_nobody();
    }
}

fn passed(name: &str) {
    println!("test jail::{name} (uid {}) ... ok", geteuid());
}

fn probe(place: &str, name: &str) -> ! {
    let (_, attempt) = [PERMITTED, FORBIDDEN, FORBIDDEN_ON_LINUX].concat().into_iter().find(|p| p.0 == name).unwrap();
    let parent = getppid();
    let _sockets = (place == JAILED).then(|| {
        let sockets = jail::isolate().unwrap();
        jail::enter(&Settings::default()).unwrap();
        sockets
    });
    eprintln!("{TRYING}");
    println!("stray output");
    let status = if attempt(parent) { 0 } else { EXIT_REFUSED };
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

fn succeeds(place: &str, name: &str) -> bool {
    let ended = Started::of(as_a_worker([place, name])).end();
    assert!(ended.log.starts_with(TRYING), "{name} never began: {ended:?}");
    let refused = ended.status.code() == Some(EXIT_REFUSED) || ended.status.signal() == Some(libc::SIGSYS);
    assert!(refused || ended.status.success(), "{name} broke: {ended:?}");
    !refused
}

fn stray_output_goes_to_the_log() {
    let [free, jailed] = [FREE, JAILED].map(|place| Started::of(as_a_worker([place, PERMITTED[0].0])).end());
    assert_eq!(free.host_channel, "stray output\n");
    assert!(jailed.host_channel.is_empty() && jailed.log.contains("stray output"), "{jailed:?}");
    passed("stray_output_goes_to_the_log");
}

/// With nothing to read, a worker that started well ends well.
fn a_worker_refuses_a_stray_variable() {
    let worker = || as_a_worker([ROLE, Json::of(&Settings::default()).as_str()]);
    let clean = Started::of(worker()).end();
    assert!(clean.status.success() && clean.log.is_empty(), "{clean:?}");

    let mut command = worker();
    command.env("TOKEN", "private");
    let stray = Started::of(command).end();
    assert_eq!(stray.status.code(), Some(EXIT_NO_JAIL));
    assert_eq!(stray.log, "the worker could not start: it inherited TOKEN\n");
    passed("a_worker_refuses_a_stray_variable");
}

/// The kernel gives root the `/proc` files of a process that is not dumpable, so only another user can tell.
fn a_worker_is_not_dumpable() {
    if geteuid().is_root() {
        return;
    }
    for (place, readable) in [(FREE, true), (JAILED, false)] {
        let mut started = Started::of(as_a_worker([place, "wait_for_the_broker"]));
        started.log.read_exact(&mut [0; TRYING.len()]).unwrap();
        assert_eq!(fs::read(format!("/proc/{}/environ", started.child.id())).is_ok(), readable);
        started.end();
    }
    passed("a_worker_is_not_dumpable");
}

/// The build's folder may be closed to other users, so a copy runs.
fn run_again_as_nobody() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let copy = folder.path().join("jail");
    fs::copy(env::current_exe().unwrap(), &copy).unwrap();
    assert!(Command::new(copy).env_clear().uid(NOBODY).gid(NOBODY).status().unwrap().success());
}

/// This program, started as the broker starts a worker, but with one descriptor too many.
fn as_a_worker(args: [&str; 2]) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(args).env_clear().envs(ENVIRONMENT);
    // SAFETY: `dup2` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| match libc::dup2(libc::STDERR_FILENO, LEAKED) {
            LEAKED => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
    command
}

/// A process, and the broker's ends of its sockets.
struct Started {
    child: Child,
    commands: UnixStream,
    host: UnixStream,
    log: UnixStream,
    _folder: tempfile::TempDir,
}

#[derive(Debug)]
struct Ended {
    status: ExitStatus,
    host_channel: String,
    log: String,
}

impl Started {
    fn of(mut command: Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(CANARY), "private").unwrap();
        let [(commands, stdin), (host, stdout), (log, stderr)] = [(); 3].map(|()| UnixStream::pair().unwrap());
        command.stdin(OwnedFd::from(stdin)).stdout(OwnedFd::from(stdout)).stderr(OwnedFd::from(stderr));
        Self { child: command.current_dir(&folder).spawn().unwrap(), commands, host, log, _folder: folder }
    }

    fn end(mut self) -> Ended {
        // It may have ended already, which some systems report as an error.
        let _ = self.commands.shutdown(Shutdown::Write);
        Ended { status: self.child.wait().unwrap(), host_channel: read_all(self.host), log: read_all(self.log) }
    }
}

fn read_all(mut socket: UnixStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}
