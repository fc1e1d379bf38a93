//! A private state directory, the executable that runs in it, and assertions on what it printed.

use std::{
    ffi::OsStr,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_switchboard");
/// Use it in every secret. After each test, it must be nowhere in the state directory but the secrets file.
pub const CANARY: &str = "canary-7f3a9c1e5b2d";
/// Long enough for a busy machine, since nothing here measures time.
const PATIENCE: Duration = Duration::from_secs(60);

/// One test's Switchboard. Dropping it stops its daemon.
pub struct Board {
    root: tempfile::TempDir,
    home: PathBuf,
    variables: Vec<(String, String)>,
}

impl Board {
    pub fn new() -> Self {
        Self::with_home("state")
    }

    pub fn with_home(relative: &str) -> Self {
        let root = tempfile::Builder::new().prefix("sb").tempdir().unwrap();
        Self { home: root.path().join(relative), root, variables: Vec::new() }
    }

    /// A variable for every later command, and so for the daemon if it has not started yet.
    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// A path in the test's own folder, which is also each command's working directory.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Any program, with this board's environment and nothing of the developer's.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.root.path());
        command.env("HOME", self.root.path()).env("TMPDIR", self.root.path()).env("SWITCHBOARD_HOME", &self.home);
        command.env("SWITCHBOARD_SECRETS_BACKEND", "file").env("SWITCHBOARD_PORT", "0");
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(EXECUTABLE);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Splits `line` as a shell would.
    pub fn sh(&self, line: &str) -> Run {
        Run::of(self.command(&[]).args(shlex::split(line).unwrap()))
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    /// Writes a plugin's folder. `version` and every `description` may be left out of the manifest.
    pub fn write_plugin(&self, mut manifest: Value, source: &str) -> PathBuf {
        let describe = |object: &mut Value| {
            object.as_object_mut().unwrap().entry("description").or_insert(json!("For a test"));
        };
        describe(&mut manifest);
        manifest.as_object_mut().unwrap().entry("version").or_insert(json!("1.0.0"));
        if let Some(commands) = manifest.get_mut("commands").and_then(Value::as_object_mut) {
            commands.values_mut().for_each(describe);
        }
        let folder = format!("plugins/{}", manifest["name"].as_str().unwrap());
        self.write(&format!("{folder}/manifest.json"), manifest.to_string());
        self.write(&format!("{folder}/dist/plugin.js"), source);
        self.path(&folder)
    }

    pub fn install(&self, manifest: Value, source: &str) {
        self.run(&["install", self.write_plugin(manifest, source).to_str().unwrap(), "--yes"]).ok();
    }

    pub fn set_secret(&self, instance: &str, key: &str, value: &str) {
        self.run_with_input(&["secrets", "set", instance, key], value).ok();
    }

    /// The audit records that pass `filters`, newest first.
    pub fn audit(&self, filters: &str) -> Vec<Value> {
        self.sh(&format!("audit --json {filters}")).lines()
    }

    pub fn status(&self) -> Value {
        self.sh("daemon status --json").json()
    }

    /// Ends the daemon as a crash would.
    pub fn kill_daemon(&self) {
        let pid = self.status()["pid"].as_i64().unwrap();
        kill(Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
        eventually("the daemon is gone", || !is_alive(pid));
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let stopped = self.sh("daemon stop");
        if std::thread::panicking() {
            eprintln!("daemon.log:\n{}", fs::read_to_string(self.home.join("daemon.log")).unwrap_or_default());
            return;
        }
        stopped.ok();
        assert_no_canary(&self.home);
    }
}

fn assert_no_canary(path: &Path) {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.for_each(|entry| assert_no_canary(&entry.unwrap().path()));
    }
    if !path.ends_with("secrets.json") {
        let content = fs::read(path).unwrap_or_default();
        assert!(memchr::memmem::find(&content, CANARY.as_bytes()).is_none(), "a secret is in {}", path.display());
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Its standard output, given that it succeeded.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.status, 0, "{self:#?}");
        &self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn fails(&self, status: i32, message: &str) -> &Self {
        assert!(self.status == status && self.stderr.contains(message), "expected {status} and {message:?}: {self:#?}");
        self
    }

    /// The error that it printed under `--json`.
    #[track_caller]
    pub fn error(&self) -> Value {
        let last = self.stderr.lines().last().unwrap_or_default();
        serde_json::from_str::<Value>(last).unwrap_or_else(|error| panic!("{error}: {self:#?}"))["error"].take()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// False for a process that has ended, even if nobody has collected its status.
pub fn is_alive(pid: i64) -> bool {
    let is_zombie = fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains("State:\tZ"));
    kill(Pid::from_raw(pid as i32), None).is_ok() && !is_zombie
}
