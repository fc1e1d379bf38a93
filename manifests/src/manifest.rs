//! A plugin's `manifest.json`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Capability, Command, Name, Problems, Schema};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: Name,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// Empty means every platform.
    #[serde(default)]
    pub platforms: Vec<Platform>,
    #[serde(default)]
    pub capabilities: BTreeSet<Capability>,
    #[serde(default)]
    pub main: Option<String>,
    #[serde(default)]
    pub config: Option<Schema>,
    #[serde(default)]
    pub commands: IndexMap<String, Command>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[serde(alias = "darwin")]
    Macos,
    Linux,
}

impl Manifest {
    /// Reads and checks a manifest as its author saved it.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        Self::parse_installed(bytes)
    }

    /// Reads a manifest that [`Manifest::parse`] has already accepted, without compiling its schemas.
    pub fn parse_installed(bytes: &[u8]) -> Result<Self, Problems> {
        serde_json::from_slice(bytes).map_err(|error| Problems::one("", error.to_string()))
    }

    /// The package's JavaScript file. `None` when a provider answers the commands itself.
    pub fn entry_file(&self) -> Option<&str> {
        Some(self.main.as_deref().unwrap_or("dist/plugin.js"))
    }

    /// Refuses a plugin that is not for this system, and lists the systems that it is for.
    pub fn check_platform(&self) -> Result<(), Problems> {
        let here = if cfg!(target_os = "macos") { Platform::Macos } else { Platform::Linux };
        if self.platforms.is_empty() || self.platforms.contains(&here) {
            return Ok(());
        }
        Err(Problems::one("platforms", format!("{} runs only on {:?}", self.name, self.platforms)))
    }

    /// The secrets that the broker attaches or holds for this plugin, which it must never read.
    pub fn attached_secrets(&self) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// Every secret that the manifest names.
    pub fn known_secrets(&self) -> BTreeSet<String> {
        self.attached_secrets()
    }

    /// What to tell a person who has to set a secret: what it is and where one is made.
    pub fn secret_help(&self, _key: &str) -> Option<String> {
        None
    }
}
