//! Starting, replacing and stopping the daemon. Only an operator can, and only one at a time.

use std::{
    io::{ErrorKind, Read},
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use switchboard_broker::home::{Home, LockFile, io_error};
use switchboard_caps::{Code, Error, Result, control::PROTOCOL};

use super::{
    ROLE, ask,
    connection::{Greeted, greet},
    context, lock_file, not_operator,
};

/// A stopping daemon lets its calls finish, which takes a minute at most.
const TURN_WAIT: Duration = Duration::from_secs(90);
/// For a daemon that holds the lock to open its socket.
const SOCKET_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(2);

/// `None` for a mere caller.
pub(super) fn lock_for_starting(home: &Home) -> Result<Option<&'static LockFile>> {
    if let Some(lock) = lock_file(home, LockFile::open) {
        return Ok(Some(lock));
    }
    // A sandbox may show an empty, writable folder in the state directory's place. Only a daemon
    // makes the socket, and it never runs without the lock file.
    if std::os::unix::net::UnixStream::connect(home.socket()).is_ok() {
        return Ok(lock_file(home, LockFile::open));
    }
    match home.is_initialised() {
        Ok(_) => Ok(lock_file(home, LockFile::create)),
        Err(unreadable) if unreadable.code == Code::Internal => Ok(None),
        Err(refusal) => Err(refusal),
    }
}

/// Leaves a daemon running that is no older than this executable.
pub(super) async fn start(home: &Home, lock: &'static LockFile) -> Result<Greeted> {
    let _turn = Turn::take(lock).await?;
    let mut patience = Instant::now() + SOCKET_WAIT;
    let (mut spawned, mut reminded) = (false, false);
    while Instant::now() < patience {
        match (greet(home).await?, lock.daemon()) {
            (Some(greeted), holder) if spawned || holder != Some(greeted.pid) || !greeted.is_outdated => {
                return Ok(greeted);
            }
            (Some(outdated), _) => {
                end(home, lock, Some(outdated)).await?;
                patience = Instant::now() + SOCKET_WAIT;
            }
            (None, None) if !spawned => {
                spawn(home)?;
                (spawned, patience) = (true, Instant::now() + SOCKET_WAIT);
            }
            (None, holder) => {
                // It may be starting or stopping. If its socket was deleted, this has it make a new one.
                if !std::mem::replace(&mut reminded, true) {
                    holder.inspect(|pid| drop(signal(*pid, Signal::SIGURG)));
                }
                tokio::time::sleep(POLL).await;
            }
        }
    }
    confirm_absent(home)?;
    Err(not_running(home))
}

/// Says whether there was a daemon to stop.
pub async fn stop() -> Result<bool> {
    let home = Home::locate()?;
    let Some(lock) = lock_file(&home, LockFile::open) else {
        // The daemon refuses this, and records who asked.
        return match greet(&home).await? {
            Some(greeted) => ask(greeted.into_connection(home)?.operator().shutdown(context())).await.map(|()| true),
            None if LockFile::open(&home).is_err_and(|error| error.kind() == ErrorKind::NotFound) => Ok(false),
            None => Err(not_operator()),
        };
    };
    let _turn = Turn::take(lock).await?;
    if lock.daemon().is_none() {
        return Ok(false);
    }
    end(&home, lock, greet(&home).await.ok().flatten()).await.map(|()| true)
}

/// Asks where it can, so that the log says who did, and signals otherwise.
async fn end(home: &Home, lock: &LockFile, greeted: Option<Greeted>) -> Result<()> {
    let Some(pid) = lock.daemon() else { return Ok(()) };
    match greeted.filter(|greeted| greeted.greeting.protocol == PROTOCOL && greeted.pid == pid) {
        Some(greeted) => {
            let connection = greeted.into_connection(home.clone())?;
            connection.prove_operator()?;
            ask(connection.operator().shutdown(context())).await?;
        }
        None => signal(pid, Signal::SIGTERM)?,
    }
    let stuck = || {
        Error::new(Code::Unreachable, format!("the daemon, process {pid}, has not stopped"))
            .hint(format!("`kill -9 {pid}` ends it, and loses nothing that it has answered"))
    };
    wait_until(|| lock.daemon() != Some(pid)).await.ok_or_else(stuck)
}

fn signal(pid: i32, signal: Signal) -> Result<()> {
    // A process outside this namespace shows as 0, which `kill` takes to mean our own group.
    let sent = if pid > 0 { kill(Pid::from_raw(pid), signal) } else { Err(nix::errno::Errno::EPERM) };
    sent.map_err(|error| Error::new(Code::Unreachable, format!("cannot signal the daemon: {error}")))
}

/// Where this program is installed. After an upgrade, that is where its successor is.
pub fn program() -> Result<PathBuf> {
    let path = std::env::current_exe().map_err(io_error("find", "this program".as_ref()))?;
    // Linux marks the path of a running program whose file has been replaced.
    Ok(path.to_str().and_then(|text| text.strip_suffix(" (deleted)")).map(PathBuf::from).unwrap_or(path))
}

/// Returns once the daemon listens. It reports a failure to start on its standard output.
fn spawn(home: &Home) -> Result<()> {
    let program = program()?;
    let mut command = Command::new(&program);
    command.arg(ROLE).env("SWITCHBOARD_HOME", home.dir()).env("SWITCHBOARD_SOCKET", home.socket());
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut daemon = command.spawn().map_err(io_error("start", &program))?;
    let mut report = Vec::new();
    if let Some(mut pipe) = daemon.stdout.take() {
        pipe.read_to_end(&mut report).map_err(io_error("hear from", &program))?;
    }
    // A caller that outlives the daemon, as `mcp serve` can, must not keep it as a zombie.
    let _ = std::thread::Builder::new().spawn(move || daemon.wait());
    serde_json::from_slice::<Result<()>>(&report).unwrap_or_else(|_| {
        let hint = format!("{} may say why", home.file("daemon.log").display());
        Err(Error::new(Code::Unreachable, "the daemon ended as it started").hint(hint))
    })
}

/// Refuses to call a daemon absent when it only cannot be reached from here.
pub(super) fn confirm_absent(home: &Home) -> Result<()> {
    let Some(pid) = lock_file(home, LockFile::open).and_then(LockFile::daemon) else { return Ok(()) };
    let socket = home.socket().display();
    Err(Error::new(Code::Unreachable, format!("the daemon runs as process {pid}, but cannot be reached at {socket}"))
        .hint("if this runs in a sandbox, allow it to connect to that socket; otherwise check SWITCHBOARD_SOCKET"))
}

pub(super) fn not_running(home: &Home) -> Error {
    let (socket, dir) = (home.socket().display(), home.dir().display());
    let message = format!("no daemon can be reached at {socket}, and only someone who can write {dir} can start one");
    Error::new(Code::Unreachable, message).hint(
        "ask a person to run `switchboard daemon start`; if it is running, a sandbox is hiding that socket from here",
    )
}

/// The right to start or stop the daemon.
struct Turn(&'static LockFile);

impl Turn {
    async fn take(lock: &'static LockFile) -> Result<Self> {
        let stuck = || Error::new(Code::Unreachable, "another process is stuck starting or stopping the daemon");
        wait_until(|| lock.begin_starting()).await.ok_or_else(stuck)?;
        Ok(Self(lock))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.end_starting();
    }
}

async fn wait_until(done: impl Fn() -> bool) -> Option<()> {
    let deadline = Instant::now() + TURN_WAIT;
    while !done() {
        (Instant::now() < deadline).then_some(())?;
        tokio::time::sleep(POLL).await;
    }
    Some(())
}
