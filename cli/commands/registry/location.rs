//! Where a registry's files are, and reading them from there.

use std::{fmt, path::PathBuf, str::FromStr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Result, settings::Limit};
use switchboard_registry_tools::{Entry, Index, Plugin, Signatures, Trust, archive, read_at_most};
use url::Url;

use super::download;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Location {
    Directory(PathBuf),
    /// Its path ends with a slash.
    Web(Url),
}

impl Location {
    /// The index, if `trust` accepts it.
    pub async fn index(&self, trust: &mut Trust) -> Result<Index> {
        let index = self.read(Index::FILE, Index::MAX_BYTES).await?.ok_or_else(|| {
            Error::new(Code::NotFound, format!("{self} has no {}", Index::FILE))
                .hint("a registry is the directory that `switchboard registry publish` writes")
        })?;
        let signatures = self.read(Signatures::FILE, Signatures::MAX_BYTES).await?;
        trust.accept(&index, &Signatures::parse(signatures.as_deref())?, Timestamp::now())
    }

    /// The plugin that an entry describes, and nothing else.
    pub async fn plugin(&self, entry: &Entry, limit: &Limit) -> Result<Plugin> {
        if entry.size > archive::max_packed_bytes(limit) {
            return Err(limit.exceeded(&entry.path()));
        }
        entry.open(self.read(&entry.path(), entry.size).await?.as_deref(), limit)
    }

    /// `None` if there is no such file. Reading stops once it is past `max_bytes`.
    async fn read(&self, path: &str, max_bytes: u64) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Directory(dir) => read_at_most(&dir.join(path), max_bytes),
            Self::Web(root) => {
                let mut url = root.clone();
                // Object stores read a bare `+` as a space.
                url.set_path(&format!("{}{}", root.path(), path.replace('+', "%2B")));
                download::get(&url, max_bytes).await
            }
        }
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let root = text.strip_suffix(Index::FILE).filter(|root| root.ends_with('/')).unwrap_or(text);
        if !root.contains("://") {
            // A path through `..` would stop working when the working directory is removed.
            let dir = if root.split('/').any(|part| part == "..") {
                std::fs::canonicalize(root)
            } else {
                std::path::absolute(root)
            };
            let dir = dir.map_err(|error| error.to_string())?;
            return Ok(Self::Directory(dir.components().collect()));
        }
        let url = Url::parse(&format!("{}/", root.trim_end_matches('/'))).map_err(|error| error.to_string())?;
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
            return Err("a registry's URL has no user name, password, query or fragment".into());
        }
        match url.scheme() {
            "https" => Ok(Self::Web(url)),
            "http" if download::is_loopback(&url) => Ok(Self::Web(url)),
            "file" => {
                url.to_file_path().ok().and_then(|dir| dir.to_str()?.parse().ok()).ok_or("not a local path".into())
            }
            _ => Err("use https, or a directory: plain http is only for this machine".into()),
        }
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(dir) => dir.display().fmt(f),
            Self::Web(url) => url.fmt(f),
        }
    }
}
