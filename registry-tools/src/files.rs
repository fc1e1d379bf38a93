//! Reading and writing the files of a plugin or a registry.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use switchboard_caps::{Code, Error, Result};

/// A regular file, or `None` if there is none. It stops one byte past `max_bytes`, so the caller can tell.
pub fn read_at_most(path: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>> {
    let read = || {
        // Opening a pipe would otherwise wait for its writer.
        let file = OpenOptions::new().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(max_bytes + 1) as usize);
        file.take(max_bytes + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(cannot("read", path)),
    }
}

/// Writes a file for a web server to serve. A crash leaves the old content or the new.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let dir = path.parent().ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(dir)?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
        fs::File::open(dir)?.sync_all()
    };
    write().map_err(cannot("write", path))
}

pub(crate) fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| {
        let is_bad_path = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::Other);
        let code = if is_bad_path { Code::Usage } else { Code::Failed };
        Error::new(code, format!("cannot {verb} {}: {error}", path.display()))
    }
}
