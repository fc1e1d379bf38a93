//! A plugin's files, and the digest that names them.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Manifest, Problems, text::harmless_line};

/// The files of a plugin, by their paths inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub files: BTreeMap<String, Bytes>,
}

/// A SHA-256, in lower-case hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Package {
    pub const MANIFEST_FILE: &str = "manifest.json";

    /// Covers every path and byte, and nothing of the archive that carried them.
    pub fn digest(&self) -> Digest {
        let mut hasher = Sha256::new();
        for part in self.files.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]) {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Digest(hex::encode(hasher.finalize()))
    }

    pub fn size(&self) -> u64 {
        self.files.values().map(|bytes| bytes.len() as u64).sum()
    }

    /// The checked manifest, once the files that it names are known to be here.
    pub fn manifest(&self) -> Result<Manifest, Problems> {
        let bytes = self.files.get(Self::MANIFEST_FILE);
        let manifest = Manifest::parse(bytes.ok_or_else(|| Problems::one("", "the plugin has no manifest.json"))?)?;
        self.check_files(&manifest).map(|()| manifest)
    }

    /// Checks that every path is safe, and that the files that its manifest names are here as text.
    pub fn check_files(&self, manifest: &Manifest) -> Result<(), Problems> {
        let mut problems = Problems::default();
        for path in self.files.keys().filter(|path| !Self::is_safe_path(path)) {
            problems.add(path, "this path does not stay inside the plugin");
        }
        for path in manifest.files() {
            match self.files.get(path).map(|bytes| crate::json::text(bytes)) {
                None => problems.add(path, "the plugin has no such file: build it, or correct its path"),
                Some(Err(inner)) => problems.add_under(path, inner),
                Some(Ok(_)) => {}
            }
        }
        problems.into_result()
    }

    /// Whether a path stays inside a package, and has no other spelling.
    pub fn is_safe_path(path: &str) -> bool {
        const MAX_PATH_BYTES: usize = 255;
        path.len() <= MAX_PATH_BYTES
            && !path.contains('\\')
            && harmless_line(path) == path
            && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        valid.then_some(Self(text)).ok_or("expected a SHA-256 as 64 lower-case hexadecimal digits")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
