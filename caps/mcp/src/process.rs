//! A local server's process group, which outlives neither its [`Process`] nor the broker.
//!
//! The group's watchdog is the only way a server is ever stopped.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use nix::libc;
use switchboard_caps::{Code, Error, Result, provider::Log, watchdog::watch_over};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
    process::{ChildStderr, ChildStdout, Command},
    sync::watch,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::launch::Local;

/// Longer than the watchdog takes.
const EXIT_WAIT: Duration = Duration::from_secs(2);
/// How long a server's last words may take to arrive after its output has closed.
const LAST_WORDS_WAIT: Duration = Duration::from_millis(500);
const MAX_LOG_LINE_BYTES: u64 = 64 << 10;
const INPUT_POLL: Duration = Duration::from_millis(50);

/// What a server gets of the broker's environment.
const INHERITED: [&str; 7] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER"];

/// Dropping this stops the server and all that it started.
pub struct Process {
    pub exit: Exit,
    _stop: DropGuard,
}

/// How a server ended, once it has.
#[derive(Clone)]
pub struct Exit(watch::Receiver<Option<String>>);

pub struct Pipes {
    pub output: ChildStdout,
    pub input: pipe::Sender,
    pub unread: UnreadInput,
}

/// The server's end of its input. While this is held, writing to a dead server does not fail.
pub struct UnreadInput(OwnedFd);

impl Process {
    pub fn start(local: &Local, log: Arc<dyn Log>) -> Result<(Self, Pipes)> {
        Self::spawn(local, log).map_err(|error| not_started(local, &error))
    }

    pub fn stop(self) -> Exit {
        self.exit
    }

    fn spawn(local: &Local, log: Arc<dyn Log>) -> io::Result<(Self, Pipes)> {
        let (reader, writer) = io::pipe()?;
        let inherited = INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut server = Command::new(&local.program)
            .args(&local.args)
            .current_dir(&local.cwd)
            .env_clear()
            .envs(inherited)
            .envs(local.env.iter().map(|(name, value)| (name, value.expose())))
            .process_group(0)
            .stdin(reader.try_clone()?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut watchdog = watch_over(&server)?;
        let output = server.stdout.take().expect("piped above");
        let errors = server.stderr.take().expect("piped above");

        let stop = CancellationToken::new();
        let (report, exit) = watch::channel(None);
        let logged = tokio::spawn(copy_to_log(errors, log.clone()));
        let process = Self { exit: Exit(exit), _stop: stop.clone().drop_guard() };
        tokio::spawn(async move {
            stop.run_until_cancelled(server.wait()).await;
            drop(watchdog.stdin.take());
            let status = server.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            log.line(&format!("the server ended ({status})"));
            let _ = tokio::time::timeout(LAST_WORDS_WAIT, logged).await;
            report.send_replace(Some(status));
            let _ = watchdog.wait().await;
        });

        let input = pipe::Sender::from_owned_fd(writer.into())?;
        Ok((process, Pipes { output, input, unread: UnreadInput(reader.into()) }))
    }
}

async fn copy_to_log(errors: ChildStderr, log: Arc<dyn Log>) {
    let mut errors = BufReader::new(errors);
    let mut line = Vec::new();
    while let Ok(1..) = (&mut errors).take(MAX_LOG_LINE_BYTES).read_until(b'\n', &mut line).await {
        log.line(String::from_utf8_lossy(&line).trim_end());
        line.clear();
        // Buffered lines never wait, so a flood of them would otherwise hold up the broker's thread.
        tokio::task::coop::consume_budget().await;
    }
}

fn not_started(local: &Local, error: &io::Error) -> Error {
    let Local { program, cwd, .. } = local;
    if !cwd.is_dir() {
        return Error::new(Code::Failed, format!("the server's folder {} is gone", cwd.display()))
            .hint("add the server again, with `--cwd` for another folder");
    }
    Error::new(Code::Failed, format!("cannot start the server `{program}`: {error}"))
        .hint("it is looked up in the PATH that was set when it was added; add it again if it has moved")
}

impl Exit {
    /// The exit status in words, or `None` if the server is still running after the time that stopping takes.
    pub async fn status(mut self) -> Option<String> {
        let ended = tokio::time::timeout(EXIT_WAIT, self.0.wait_for(Option::is_some)).await;
        ended.ok()?.ok()?.clone()
    }
}

impl UnreadInput {
    /// Returns once the server has read what was sent to it, which a launcher may put off for minutes.
    pub async fn drained(&self) {
        loop {
            tokio::time::sleep(INPUT_POLL).await;
            let mut bytes: libc::c_int = 0;
            // Needed because neither std nor tokio can ask how much a pipe holds.
            // SAFETY: the descriptor is open, and FIONREAD writes one int through the pointer.
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::FIONREAD, &raw mut bytes) };
            if bytes == 0 {
                return;
            }
        }
    }
}
