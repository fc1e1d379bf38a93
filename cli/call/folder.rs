//! Saves a result's files, under safe names and never over another file.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};
use serde_json::json;
use switchboard_caps::{Code, Error, Json, Payload, Result};

use super::{exact, media::extension_for};

/// Leaves room, within a file system's 255 bytes, for a number and an extension.
const MAX_STEM_BYTES: usize = 180;
const MAX_EXTENSION_BYTES: usize = 16;

/// The folder that `--output` names, or else a new private one, made when it is first needed.
#[derive(Default)]
pub struct Folder {
    path: OnceCell<PathBuf>,
    /// The last number tried for each name, so that many files of one name take linear time.
    numbers: RefCell<HashMap<String, u32>>,
}

impl Folder {
    /// Fails now for a folder that cannot be written, while nothing has run and nothing can be lost.
    pub fn new(chosen: Option<&Path>) -> Result<Self> {
        let Some(chosen) = chosen else { return Ok(Self::default()) };
        let path = fs::create_dir_all(chosen)
            .and_then(|()| Ok(access(chosen, AccessFlags::W_OK | AccessFlags::X_OK)?))
            .and_then(|()| std::path::absolute(chosen))
            .map_err(|error| Error::new(Code::Usage, format!("cannot save files in {}: {error}", chosen.display())))?;
        Ok(Self { path: path.into(), ..Self::default() })
    }

    /// The result, with `{"path","type","size"}` in place of each file.
    pub fn unpack(&self, result: Payload) -> Result<Json> {
        if result.files.is_empty() {
            return Ok(result.json);
        }
        let mut saved = Vec::new();
        for file in &result.files {
            let path = self.save(&file_name(&file.name, &file.media_type), &file.bytes)?;
            let entry = json!({ "path": path.to_string_lossy(), "type": file.media_type, "size": file.bytes.len() });
            saved.push((file.pointer.as_str(), Json::of(&entry)));
        }
        exact::replace(&result.json, saved)
    }

    pub fn save(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let (path, mut file) = self.create(name)?;
        file.write_all(bytes).map_err(|error| unsaved(&path, error))?;
        Ok(path)
    }

    pub fn create(&self, name: &str) -> Result<(PathBuf, File)> {
        let folder = self.path()?;
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let mut numbers = self.numbers.borrow_mut();
        let number = numbers.entry(name.into()).or_default();
        loop {
            *number += 1;
            let path = folder.join(if *number == 1 { name.into() } else { format!("{stem}-{number}{extension}") });
            match File::options().write(true).create_new(true).mode(0o600).open(&path) {
                Ok(file) => return Ok((path, file)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(unsaved(&path, error)),
            }
        }
    }

    fn path(&self) -> Result<&Path> {
        if let Some(path) = self.path.get() {
            return Ok(path);
        }
        let made = tempfile::Builder::new().prefix("switchboard-").permissions(Permissions::from_mode(0o700)).tempdir();
        let made = made.map_err(|error| unsaved(&std::env::temp_dir(), error))?;
        Ok(self.path.get_or_init(|| made.keep()))
    }
}

pub fn unsaved(path: &Path, error: io::Error) -> Error {
    Error::new(Code::Failed, format!("the command ran, but its result cannot be saved in {}: {error}", path.display()))
        .hint("name a folder with room in it with --output")
}

/// A plain name: no folders, not hidden, not an option, and safe as a shell word.
fn file_name(given: &str, media_type: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || matches!(c, '.' | '-' | '_') { c } else { '_' };
    let last: String = given.rsplit(['/', '\\']).next().unwrap_or_default().chars().map(plain).collect();
    let name = last.trim_start_matches(['.', '-']).trim_end_matches('.');
    let (stem, extension) = match name.rsplit_once('.') {
        Some((stem, extension)) if extension.len() <= MAX_EXTENSION_BYTES => (stem, Some(extension)),
        _ if name.is_empty() => ("file", extension_for(media_type)),
        _ => (name, None),
    };
    let stem = &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)];
    extension.map_or_else(|| stem.into(), |extension| format!("{stem}.{extension}"))
}
