//! The systems that a plugin can be for.

use std::{fmt, str::FromStr};

use crate::{serde_as_text, suggest::unknown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Platform {
    Macos,
    Linux,
}

impl Platform {
    pub const HERE: Self = if cfg!(target_os = "macos") { Self::Macos } else { Self::Linux };

    /// Whether a `platforms` list includes this system. An empty one includes all.
    pub fn includes_here(platforms: &[Self]) -> bool {
        platforms.is_empty() || platforms.contains(&Self::HERE)
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "macos" | "darwin" => Ok(Self::Macos),
            "linux" => Ok(Self::Linux),
            _ => Err(unknown("platform", text, ["macos", "linux"])),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Macos => "macos",
            Self::Linux => "linux",
        })
    }
}

serde_as_text!(Platform);
