//! Writes an author's files. A plugin's folder may be a stranger's, so no link inside it is followed.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{self, Path},
};

use switchboard_caps::{Code, Error, Result};

use crate::folder::cannot;

/// Writes a file, and the folders on the way to it. `dir` is the plugin's folder.
pub fn write(dir: &Path, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    make_way(dir, path)?;
    let write = || {
        if !is_inside(dir, path) {
            return fs::write(path, content);
        }
        // What is there may be a pipe, or a second name of a file elsewhere.
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => File::create_new(path)?.write_all(content.as_ref()),
        }
    };
    write().map_err(cannot("write", path))
}

/// Makes the folders on the way to a file.
pub(crate) fn make_way(dir: &Path, path: &Path) -> Result<()> {
    refuse_links(dir, path)?;
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot("write", path))
}

/// Refuses a path that is, or leads through, a link inside the plugin's folder.
pub(crate) fn refuse_links(dir: &Path, path: &Path) -> Result<()> {
    let Some(link) = path.ancestors().find(|step| step.is_symlink() && is_inside(dir, step)) else { return Ok(()) };
    Err(Error::new(Code::Usage, format!("{} is a symbolic link", link.display()))
        .hint("remove it: nothing is written through a link in a plugin's folder"))
}

fn is_inside(dir: &Path, path: &Path) -> bool {
    let holder = path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    holder.zip(dir.canonicalize().ok()).is_some_and(|(holder, dir)| holder.starts_with(dir))
}
