//! The ways in which a plugin can ask to touch the world.

use std::{fmt, str::FromStr};

use crate::{serde_as_text, suggest::unknown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Capability {
    Emit,
    Storage,
    Timers,
    Fetch,
    Secrets,
    Imessage,
    Mail,
    Slack,
    Calendar,
    Macos,
    Applescript,
    Screencapture,
    Mcp,
    Bridge,
}

impl Capability {
    pub const ALL: [Self; 14] = [
        Self::Emit,
        Self::Storage,
        Self::Timers,
        Self::Fetch,
        Self::Secrets,
        Self::Imessage,
        Self::Mail,
        Self::Slack,
        Self::Calendar,
        Self::Macos,
        Self::Applescript,
        Self::Screencapture,
        Self::Mcp,
        Self::Bridge,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Emit => "emit",
            Self::Storage => "storage",
            Self::Timers => "timers",
            Self::Fetch => "fetch",
            Self::Secrets => "secrets",
            Self::Imessage => "imessage",
            Self::Mail => "mail",
            Self::Slack => "slack",
            Self::Calendar => "calendar",
            Self::Macos => "macos",
            Self::Applescript => "applescript",
            Self::Screencapture => "screencapture",
            Self::Mcp => "mcp",
            Self::Bridge => "bridge",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|capability| capability.name() == name)
    }

    /// Whether it reaches into this machine or the user's accounts, so that its plugins install disabled.
    pub fn is_host(self) -> bool {
        !matches!(self, Self::Emit | Self::Storage | Self::Timers | Self::Fetch | Self::Secrets)
    }
}

impl FromStr for Capability {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::named(text).ok_or_else(|| unknown("capability", text, Self::ALL.map(Self::name)))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

serde_as_text!(Capability);
