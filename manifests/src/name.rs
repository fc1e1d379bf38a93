//! Names of plugins and their instances.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 64;
const DEFAULT_INSTANCE: &str = "default";

/// A plugin's or an instance's name. It is safe in a path, a URL and a shell word.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a valid name: use up to {MAX_NAME_BYTES} lower-case letters, digits, `-` and `_`, \
     starting with a letter or digit"
)]
pub struct InvalidName(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let valid = text.len() <= MAX_NAME_BYTES
            && text.starts_with(plain)
            && text.chars().all(|c| plain(c) || c == '-' || c == '_');
        if !valid {
            return Err(InvalidName(text.chars().take(2 * MAX_NAME_BYTES).collect()));
        }
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One instance of a plugin, written `slack` for the default one and `slack@work` for another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct InstanceId {
    plugin: Name,
    instance: Option<Name>,
}

impl InstanceId {
    pub fn new(plugin: Name, instance: Name) -> Self {
        let instance = (instance.as_str() != DEFAULT_INSTANCE).then_some(instance);
        Self { plugin, instance }
    }

    pub fn default_of(plugin: Name) -> Self {
        Self { plugin, instance: None }
    }

    pub fn plugin(&self) -> &Name {
        &self.plugin
    }

    /// The part after the `@`, or `default`.
    pub fn name(&self) -> &str {
        self.instance.as_ref().map_or(DEFAULT_INSTANCE, Name::as_str)
    }

    pub fn is_default(&self) -> bool {
        self.instance.is_none()
    }
}

impl FromStr for InstanceId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        match text.split_once('@') {
            Some((plugin, instance)) => Ok(Self::new(plugin.parse()?, instance.parse()?)),
            None => text.parse().map(Self::default_of),
        }
    }
}

impl TryFrom<String> for InstanceId {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl From<InstanceId> for String {
    fn from(id: InstanceId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.instance {
            Some(instance) => write!(f, "{}@{instance}", self.plugin),
            None => write!(f, "{}", self.plugin),
        }
    }
}
