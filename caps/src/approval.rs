//! A call that waits for the operator's decision. It is sent as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_manifests::{Digest, InstanceId};

use crate::audit::Caller;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: String,
    pub state: State,
    pub instance: InstanceId,
    pub command: String,
    pub write: bool,
    pub dry_run: bool,
    /// Exactly what the command would be given.
    pub args: Value,
    pub files: Vec<FileSummary>,
    pub caller: Caller,
    pub requested: Timestamp,
    pub expires: Timestamp,
    /// Until when the same caller may repeat the command without asking.
    pub standing_until: Option<Timestamp>,
    /// Why it was denied.
    pub reason: Option<String>,
    /// The record of the request.
    pub audit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pending,
    Running,
    /// It was approved and has run, well or not.
    Done,
    Denied,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSummary {
    pub name: String,
    pub size: u64,
    pub sha256: Digest,
}
