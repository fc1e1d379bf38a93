//! The state directory: where it is, which format it has, and how its files are replaced.

mod lock;

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

pub use lock::LockFile;
use nix::unistd::geteuid;
use switchboard_caps::{Code, Error, Result};
use switchboard_manifests::Digest;

/// Raised, with a migration, whenever an older daemon could misread what is stored.
const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "format";
pub(crate) const UNFINISHED_PREFIX: &str = ".switchboard-new-";
/// Starts the name of a state directory that lasts for one command, so that nothing in it is synced.
pub const THROWAWAY_PREFIX: &str = "switchboard-throwaway-";
/// macOS allows 104 bytes with the final NUL.
const MAX_SOCKET_PATH_BYTES: usize = 103;

#[derive(Clone, Debug)]
pub struct Home {
    dir: PathBuf,
    socket: PathBuf,
}

impl Home {
    /// Reads the environment, and touches no file.
    pub fn locate() -> Result<Self> {
        let dir = variable("SWITCHBOARD_HOME").or_else(default_dir).ok_or_else(|| {
            Error::new(Code::Usage, "there is no home directory to keep state in").hint("set SWITCHBOARD_HOME")
        })?;
        let mut home = Self::at(&dir)?;
        if home.is_throwaway() {
            return Err(Error::new(
                Code::Usage,
                format!("state cannot be kept under a folder named {THROWAWAY_PREFIX}*"),
            ));
        }
        if let Some(socket) = variable("SWITCHBOARD_SOCKET") {
            home.socket = absolute(&socket)?;
            if home.socket.as_os_str().len() > MAX_SOCKET_PATH_BYTES {
                let message = format!("SWITCHBOARD_SOCKET is past the limit of {MAX_SOCKET_PATH_BYTES} bytes");
                return Err(Error::new(Code::Usage, message).hint("choose a shorter path, or unset it"));
            }
        }
        Ok(home)
    }

    /// The socket lies beside the directory, so that a sandbox can hide one and still allow the other.
    pub fn at(dir: &Path) -> Result<Self> {
        let dir = absolute(dir)?;
        let mut socket = dir.with_added_extension("sock");
        if socket.as_os_str().len() > MAX_SOCKET_PATH_BYTES {
            let digest = Digest::of(dir.as_os_str().as_bytes());
            socket = short_socket_dir().join(format!("{:.16}.sock", digest));
        }
        Ok(Self { dir, socket })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn is_throwaway(&self) -> bool {
        is_throwaway(&self.dir)
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Whether a daemon has set this directory up. A newer format is refused.
    pub fn is_initialised(&self) -> Result<bool> {
        let path = self.file(FORMAT_FILE);
        let Some(bytes) = read_if_present(&path)? else { return Ok(false) };
        match String::from_utf8_lossy(&bytes).trim().parse::<u32>() {
            Ok(FORMAT) => Ok(true),
            Ok(found) if found > FORMAT => {
                let dir = self.dir.display();
                let message = format!("{dir} has format {found}, which is newer than this Switchboard's {FORMAT}");
                Err(Error::new(Code::Unreachable, message).hint("upgrade Switchboard; nothing was changed"))
            }
            _ => Err(damaged(&path, "it holds no known format number")),
        }
    }

    pub(crate) fn mark_initialised(&self) -> Result<()> {
        replace_file(&self.file(FORMAT_FILE), format!("{FORMAT}\n").as_bytes())
    }

    /// Deletes what a crash left of [`replace_file`], which may hold secrets.
    pub(crate) fn remove_unfinished_files(&self) {
        for file in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            if file.file_name().as_bytes().starts_with(UNFINISHED_PREFIX.as_bytes()) {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    /// Makes the directory, and the socket's, private to this user.
    pub(crate) fn make_private(&self) -> Result<()> {
        private_dir(&self.dir)?;
        match self.socket.parent() {
            Some(parent) if parent == short_socket_dir() => private_dir(parent),
            _ => Ok(()),
        }
    }
}

fn is_throwaway(dir: &Path) -> bool {
    dir.iter().any(|name| name.as_bytes().starts_with(THROWAWAY_PREFIX.as_bytes()))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn default_dir() -> Option<PathBuf> {
    let base = if cfg!(target_os = "macos") {
        env::home_dir()?.join("Library/Application Support")
    } else {
        variable("XDG_STATE_HOME")
            .filter(|dir| dir.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".local/state")))?
    };
    Some(base.join("switchboard"))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let whole = if path.file_name().is_some() { std::path::absolute(path) } else { path.canonicalize() };
    Ok(whole.map_err(io_error("find", path))?.components().collect())
}

/// Not under `$TMPDIR`, which differs between the callers of one daemon.
fn short_socket_dir() -> PathBuf {
    format!("/tmp/switchboard-{}", geteuid()).into()
}

pub(crate) fn private_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(io_error("create", path))?;
    let metadata = fs::metadata(path).map_err(io_error("read", path))?;
    let link = fs::symlink_metadata(path).map_err(io_error("read", path))?;
    if [metadata.uid(), link.uid()] != [geteuid().as_raw(); 2] {
        return Err(Error::new(Code::Unreachable, format!("{} belongs to another user", path.display())));
    }
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(path, PermissionsExt::from_mode(0o700)).map_err(io_error("protect", path))?;
    }
    Ok(())
}

/// Writes a 0600 file so that a crash leaves the old content or the new, whole.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        // A link, such as one into a repository of dot files, stays a link.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut file = tempfile::Builder::new().prefix(UNFINISHED_PREFIX).tempfile_in(dir)?;
        file.write_all(bytes)?;
        if is_throwaway(dir) {
            return Ok(file.persist(&path).map(drop)?);
        }
        file.as_file().sync_data()?;
        file.persist(&path)?;
        fs::File::open(dir)?.sync_all()
    };
    write().map_err(io_error("write", path))
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(io_error("read", path)),
    }
}

/// Reads a JSON file of the state directory, which a person may have edited.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_if_present(path)?.map(|bytes| parse_json(path, &bytes)).transpose()
}

pub(crate) fn parse_json<T: serde::de::DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // serde would read a list as a struct's fields in order, and `[]` as all their defaults.
    if bytes.trim_ascii_start().starts_with(b"[") {
        return Err(damaged(path, "expected an object at line 1"));
    }
    serde_json::from_slice(bytes).map_err(|error| damaged(path, error))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).expect("our types have only string keys");
    replace_file(path, (json + "\n").as_bytes())
}

pub(crate) fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(Code::Damaged, format!("{} is damaged: {why}", path.display()))
        .hint("an operator must correct or restore it; Switchboard will not overwrite it")
}

/// For `map_err`: "cannot `verb` `path`", and why.
pub fn io_error<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| Error::new(Code::Internal, format!("cannot {verb} {}: {error}", path.display()))
}
