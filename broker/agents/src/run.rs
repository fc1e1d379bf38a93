//! One run of an agent: in its own process group, for a limited time, with the end of its output kept.

use std::{
    collections::VecDeque,
    fs, io,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use switchboard_caps::{Code, Error, Result, watchdog::watch_over};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Child,
    time::timeout,
};

use crate::Agent;

/// An agent's answer comes last, so the end is what is kept.
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// Of standard error, for a failure's message.
const MAX_COMPLAINT_BYTES: usize = 2 << 10;

pub struct Task<'a> {
    pub agent: Agent,
    pub prompt: &'a str,
    /// Where it works, and may edit.
    pub folder: &'a Path,
    pub time_limit: Duration,
}

impl Agent {
    /// Refuses an agent whose program is not on the `PATH`, so that a caller can ask before it does any work.
    pub fn check_installed(self) -> Result<()> {
        let is_program = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
        let path = std::env::var_os("PATH").unwrap_or_default();
        if std::env::split_paths(&path).any(|dir| dir.join(self.name()).metadata().is_ok_and(is_program)) {
            return Ok(());
        }
        let hint = format!("install it, as with `npm install -g {}`, and log in to it", self.package());
        Err(Error::new(Code::Usage, format!("`{self}` is not on the PATH")).hint(hint))
    }
}

impl Task<'_> {
    /// Gives what the agent printed. If this is dropped, or its process dies, the agent ends too.
    pub async fn run(&self) -> Result<String> {
        let agent = self.agent;
        let (mut answer, mut complaint) = (Tail::new(MAX_ANSWER_BYTES), Tail::new(MAX_COMPLAINT_BYTES));
        match self.supervise(&mut answer, &mut complaint).await {
            Ok(Some(status)) if status.success() => Ok(answer.text(MAX_ANSWER_BYTES)),
            Ok(Some(status)) => {
                let said = [answer, complaint].map(|output| output.text(MAX_COMPLAINT_BYTES)).join("\n");
                let error = Error::new(Code::Failed, format!("{agent} failed ({status})\n{}", said.trim()).trim_end());
                Err(error.hint(format!("run `{agent}` by itself, to see that it is logged in and up to date")))
            }
            Ok(None) => {
                let limit = humantime::format_duration(self.time_limit);
                Err(Error::new(Code::Timeout, format!("{agent} was stopped at its time limit of {limit}")))
            }
            Err(error) => Err(Error::new(Code::Failed, format!("cannot run {agent}: {error}"))),
        }
    }

    /// `None` if the time ran out.
    async fn supervise(&self, answer: &mut Tail, complaint: &mut Tail) -> io::Result<Option<ExitStatus>> {
        let private = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        let prompt = std::path::absolute(private.path().join("prompt.md"))?;
        fs::write(&prompt, self.prompt)?;
        let mut command = self.agent.command(&prompt)?;
        command.current_dir(self.folder).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let watchdog = watch_over(&child)?;

        let (stdout, stderr) = (child.stdout.take().expect("piped above"), child.stderr.take().expect("piped above"));
        let reading = async {
            tokio::join!(answer.fill(stdout), complaint.fill(stderr));
            std::future::pending().await
        };
        // The group's end decides, since a process that left the group may hold the pipes open for ever.
        tokio::select! {
            status = wait(child, watchdog, self.time_limit) => status,
            never = reading => never,
        }
    }
}

/// Waits until the whole group is gone, so that nothing goes on editing after the run.
async fn wait(mut agent: Child, mut watchdog: Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let status = timeout(limit, agent.wait()).await.ok().transpose();
    watchdog.wait().await?;
    status
}

/// The last bytes of a stream.
struct Tail {
    bytes: VecDeque<u8>,
    most: usize,
}

impl Tail {
    fn new(most: usize) -> Self {
        Self { bytes: VecDeque::new(), most }
    }

    async fn fill(&mut self, mut stream: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(length @ 1..) = stream.read(&mut chunk).await {
            self.bytes.extend(&chunk[..length]);
            self.bytes.drain(..self.bytes.len().saturating_sub(self.most));
        }
    }

    fn text(self, most: usize) -> String {
        let bytes = Vec::from(self.bytes);
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(most)..]).trim().into()
    }
}
