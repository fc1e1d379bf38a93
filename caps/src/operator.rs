//! What only the operator may ask: whatever widens rights, changes state or reads the log.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use switchboard_manifests::{Capability, Digest, InstanceId, Name, Package};

use crate::{Json, Result, Secret, audit};

#[tarpc::service]
pub trait Operator {
    /// Stops the daemon once its running calls have ended.
    async fn shutdown() -> Result<()>;
    /// Records a change that the CLI made to the state directory itself.
    async fn note(change: String, details: Json) -> Result<()>;
    /// The active layers of a fresh worker's jail.
    async fn jail() -> Result<Vec<String>>;

    /// What is installed under a name, or what an uninstall left.
    async fn installation(plugin: Name) -> Result<Option<Installation>>;
    /// The files of the installed version, or of the one before it, checked against their digest.
    async fn package(plugin: Name, digest: Digest) -> Result<Package>;
    /// Installs or replaces a plugin, and says whether it is now enabled.
    async fn install(install: Install) -> Result<bool>;
    async fn uninstall(plugin: String, purge: bool) -> Result<Kept>;
    async fn add_instance(plugin: String, name: Name) -> Result<()>;
    async fn remove_instance(instance: String) -> Result<()>;
    /// Passes a request to a capability's provider, in the scope of an instance that may be disabled.
    /// `change` is its name in the audit log.
    async fn manage(change: String, instance: String, capability: Capability, request: Json) -> Result<Json>;

    /// An instance's settings, as an object, with defaults filled in.
    async fn config(instance: String) -> Result<Json>;
    async fn set_config(instance: String, key: String, value: Option<Json>) -> Result<()>;
    async fn set_setting(key: String, value: Option<String>) -> Result<()>;

    async fn secrets(instance: Option<String>) -> Result<Vec<SecretStatus>>;
    async fn set_secret(instance: String, key: String, value: Option<Secret>) -> Result<()>;

    /// A [`crate::policy::Shown`] for each instance that `target` covers.
    async fn policy(target: String) -> Result<Vec<Json>>;
    /// `target` is an instance, `<plugin>@*` or `*`.
    async fn change_policy(target: String, change: PolicyChange) -> Result<PolicyChanged>;
    /// A [`crate::policy::Explanation`].
    async fn explain(instance: String, command: String) -> Result<Json>;
    async fn decide_approval(id: String, decision: Decision) -> Result<()>;

    async fn audit(query: audit::Query) -> Result<audit::Page>;
    /// The call that the record belongs to, with what caused it and all that it caused.
    async fn audit_tree(id: u64) -> Result<Vec<Json>>;
    async fn verify_audit(head: Option<String>) -> Result<audit::Verified>;
    /// Each [`crate::event::Event`] after `after`, oldest first, or the newest `limit`. With `wait`, a long poll.
    async fn events(after: Option<u64>, limit: u32, wait: bool) -> Result<Vec<(u64, Json)>>;
    async fn logs(instance: String) -> Result<String>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Install {
    pub package: Package,
    pub source: Source,
    /// The installed version that the operator compared it with. Any other is a conflict.
    pub replaces: Option<Digest>,
    /// Keeps the policy, secrets, storage and settings of a plugin of this name from another source.
    /// Without it they are set aside until that source is installed again.
    pub inherit: bool,
    /// It is the installed version with new pins, so the version to roll back to stays as it is.
    pub repin: bool,
}

/// Where a plugin came from. Two plugins of one name are the same plugin only if this is equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Bundled,
    Registry {
        name: String,
        location: String,
    },
    /// An absolute path to a folder or a package file.
    Path(String),
    /// Made by a built-in command, such as `mcp add`, for the thing that the text identifies.
    Generated(String),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bundled => f.write_str("the bundled catalogue"),
            Self::Registry { name, location } => write!(f, "the registry {name} ({location})"),
            Self::Path(text) | Self::Generated(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installation {
    /// The source that owns the data kept under this name.
    pub source: Source,
    /// `None` after an uninstall that kept data.
    pub current: Option<Version>,
    pub previous: Option<Version>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub digest: Digest,
    pub source: Source,
    /// The text of its `manifest.json`.
    pub manifest: String,
}

/// What an uninstall left in place, or a purge removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    pub secrets: u32,
    pub settings: u32,
    pub storage_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretStatus {
    pub instance: InstanceId,
    pub key: String,
    pub set: bool,
    /// Whether the broker attaches it, so that the plugin cannot read it.
    pub attached: bool,
}

/// Each change with `on: true` restricts, and with `on: false` lifts that restriction.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PolicyChange {
    Disabled {
        on: bool,
    },
    Paused {
        on: bool,
    },
    CommandDisabled {
        command: String,
        on: bool,
    },
    ReadOnly {
        on: bool,
    },
    /// `None` lifts it.
    Only {
        commands: Option<Vec<String>>,
    },
    /// A capability, or one request of it such as `storage.set`.
    CapabilityDisabled {
        capability: String,
        on: bool,
    },
    /// Without a command: every write.
    Ask {
        command: Option<String>,
        on: bool,
    },
    /// A rate such as `10/hour`. Without a command: all calls together.
    Limit {
        command: Option<String>,
        rate: Option<String>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyChanged {
    pub changed: Vec<InstanceId>,
    /// Other instances of the same plugin.
    pub left_out: Vec<InstanceId>,
    /// Running writes that the change cut off, each as `<instance> <command> (audit <id>)`.
    pub cut_off: Vec<String>,
    /// Set when the change holds but could not be recorded.
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Decision {
    /// With a time, the same caller may repeat the command for that long.
    Approve {
        lasting: Option<Duration>,
    },
    Deny {
        reason: Option<String>,
    },
}
