//! Each instance's log: what its plugin prints, masked, and bounded in size and in rate.

use std::{
    collections::HashMap,
    fs::{self, File, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use switchboard_caps::{Result, provider::Log, text::harmless_text};
use switchboard_manifests::InstanceId;

use crate::{
    home::{Home, private_dir, read_if_present},
    secrets::Secrets,
};

/// A log is two files of this size: the newer one, and the one before it.
const FILE_BYTES: u64 = 512 << 10;
const MAX_LINE_BYTES: usize = 8 << 10;
const MAX_LINES_PER_SECOND: u32 = 2000;

pub struct Logs {
    dir: PathBuf,
    secrets: Arc<Secrets>,
    open: Mutex<HashMap<InstanceId, Weak<InstanceLog>>>,
}

pub struct InstanceLog {
    instance: InstanceId,
    secrets: Arc<Secrets>,
    state: Mutex<LogState>,
}

struct LogState {
    file: BoundedFile,
    second: i64,
    lines_this_second: u32,
}

impl Logs {
    pub fn open(home: &Home, secrets: Arc<Secrets>) -> Result<Self> {
        let dir = home.file("logs");
        private_dir(&dir)?;
        Ok(Self { dir, secrets, open: Mutex::default() })
    }

    pub fn of(&self, instance: &InstanceId) -> Arc<InstanceLog> {
        let mut open = self.open.lock();
        open.get(instance).and_then(Weak::upgrade).unwrap_or_else(|| {
            let state = LogState { file: BoundedFile::new(self.path(instance)), second: 0, lines_this_second: 0 };
            let log = Arc::new(InstanceLog {
                instance: instance.clone(),
                secrets: self.secrets.clone(),
                state: state.into(),
            });
            open.insert(instance.clone(), Arc::downgrade(&log));
            log
        })
    }

    pub fn read(&self, instance: &InstanceId) -> Result<String> {
        let path = self.path(instance);
        let bytes = [read_if_present(&older(&path))?, read_if_present(&path)?].map(Option::unwrap_or_default).concat();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn remove_instance(&self, instance: &InstanceId) {
        self.open.lock().remove(instance);
        let path = self.path(instance);
        let _ = [older(&path), path].map(fs::remove_file);
    }

    fn path(&self, instance: &InstanceId) -> PathBuf {
        self.dir.join(format!("{instance}.log"))
    }
}

impl Log for InstanceLog {
    fn line(&self, text: &str) {
        let now = Timestamp::now();
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.second, now.as_second()) != now.as_second() {
            state.lines_this_second = 0;
        }
        state.lines_this_second = state.lines_this_second.saturating_add(1);
        let text = match state.lines_this_second.cmp(&MAX_LINES_PER_SECOND) {
            std::cmp::Ordering::Less => self.secrets.mask(&self.instance).clip(text, MAX_LINE_BYTES),
            std::cmp::Ordering::Equal => format!("[past {MAX_LINES_PER_SECOND} lines a second, the rest are dropped]"),
            std::cmp::Ordering::Greater => return,
        };
        // A log that cannot be written must not fail the call.
        let _ = state.file.write_all(format!("{now:.3} {}\n", harmless_text(&text)).as_bytes());
    }
}

/// A file that is appended to, and moved aside when it is full.
pub struct BoundedFile {
    path: PathBuf,
    open: Option<(File, u64)>,
}

impl BoundedFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: None }
    }
}

impl Write for BoundedFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.open.take_if(|(_, size)| *size >= FILE_BYTES).is_some() {
            fs::rename(&self.path, older(&self.path))?;
        }
        let (file, size) = match &mut self.open {
            Some(open) => open,
            closed => {
                let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path)?;
                let size = file.metadata()?.len();
                closed.insert((file, size))
            }
        };
        file.write(bytes).inspect(|written| *size += *written as u64)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn older(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}
