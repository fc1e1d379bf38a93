//! Audit records, and questions about them. Records are stored and sent as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, Json};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub id: u64,
    /// When it began.
    pub time: Timestamp,
    pub kind: Kind,
    pub plugin: Option<String>,
    pub instance: Option<String>,
    /// The plugin's command, the operator's change, or what was done with a secret.
    pub command: Option<String>,
    pub caller: Caller,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub duration_ms: Option<f64>,
    /// The record that led to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub write: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// The rule that allowed, held or refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The digest of the plugin's package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Masked and capped in size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
    /// The result's `receipt` fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Call,
    Secret,
    Flow,
    Rule,
    Admin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Failed,
    Denied,
    Skipped,
    #[default]
    Pending,
    Unknown,
}

/// Who asked. All but the label comes from the operating system or from the broker itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// The nearest program that is not a shell, or `timer`, or `switchboard` for the daemon's own doing.
    pub program: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The process that connected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The program that started it, shell or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// What the caller said it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// One host call, or a run of equal ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Such as `storage.set`.
    pub request: String,
    pub target: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub write: bool,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many host calls this stands for, when more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    /// A plugin, for all its instances, or `<plugin>@<instance>`.
    pub plugin: Option<String>,
    pub command: Option<String>,
    pub kind: Option<Kind>,
    pub outcome: Option<Outcome>,
    /// A program's name or a label.
    pub caller: Option<String>,
    pub writes: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub filter: Filter,
    pub order: Order,
    /// A [`Page::cursor`] to go on from.
    pub cursor: Option<u64>,
    pub limit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    NewestFirst,
    OldestFirst,
    /// Oldest first, as a long poll. Without a cursor it starts at the present.
    Follow,
}

/// A page may be short, or empty, and still have a cursor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    /// Each is a [`Record`].
    pub records: Vec<Json>,
    /// `None` at the end.
    pub cursor: Option<u64>,
    /// The cursor from which [`Order::Follow`] gives what came after this page was read.
    pub present: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verified {
    pub entries: u64,
    /// Saved elsewhere and given back later, it shows whether the log's end was cut or rewritten.
    pub head: String,
    /// What could not be checked, and why.
    pub notes: Vec<String>,
}
