//! The file that a recording is saved in.

use std::path::{self, Path, PathBuf};

use serde_json::Value;
use switchboard_broker::home::replace_file;
use switchboard_caps::{Code, Error, Result, settings::Settings};
use switchboard_manifests::json;
use switchboard_registry_tools::read_at_most;

use crate::{Folder, folder::cannot, saving};

pub struct FixtureFile {
    dir: PathBuf,
    path: PathBuf,
}

impl FixtureFile {
    /// It comes before the call, so that a refusal costs no write.
    pub fn at(folder: &Folder, path: &Path) -> Result<Self> {
        let file = Self { dir: folder.path().into(), path: path.into() };
        file.check().map(|()| file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Only its owner can read it, since it holds an account's data.
    pub fn save(&self, fixture: &Value) -> Result<()> {
        self.check()?;
        saving::make_way(&self.dir, &self.path)?;
        let whole = path::absolute(&self.path).map_err(cannot("write", &self.path))?;
        replace_file(&whole, format!("{fixture:#}\n").as_bytes()).map_err(|error| Error { code: Code::Failed, ..error })
    }

    fn check(&self) -> Result<()> {
        saving::refuse_links(&self.dir, &self.path)?;
        let Some(old) = read_at_most(&self.path, Settings::default().json_size.value())? else { return Ok(()) };
        if json::parse(&old).is_ok_and(|old| old["command"].is_string() && old["exchanges"].is_array()) {
            return Ok(());
        }
        Err(Error::new(Code::Usage, format!("{} is already there, and is not a fixture", self.path.display()))
            .hint("give --record another file"))
    }
}
