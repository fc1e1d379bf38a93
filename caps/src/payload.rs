//! A command's arguments or result: JSON, and the files that travel beside it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Json, Result, limits::MAX_FILES, settings::Settings};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload {
    pub json: Json,
    pub files: Vec<File>,
}

/// A file's bytes. The JSON holds its name, as a string, in its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    /// Its place in the JSON, as a JSON Pointer. Empty when the file is the whole value.
    pub pointer: String,
    /// As its sender gave it: possibly empty, and never safe as a path.
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
}

impl Payload {
    /// Refuses what is past a limit. `what` names the payload in the refusal.
    pub fn check_limits(&self, what: &str, settings: &Settings) -> Result<()> {
        self.json.check_limits(what, settings)?;
        if self.files.is_empty() {
            return Ok(());
        }
        if self.files.len() > MAX_FILES {
            return Err(Error::new(Code::Limit, format!("{what} holds more than the limit of {MAX_FILES} files")));
        }
        let bytes = self.files.iter().map(|file| file.bytes.len() as u64).sum();
        settings.file_size.check(&format!("the size of the files in {what}"), bytes)
    }
}

impl From<Json> for Payload {
    fn from(json: Json) -> Self {
        Self { json, files: Vec::new() }
    }
}
