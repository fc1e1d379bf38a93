//! Something that a plugin announced with `host.emit`. It is stored and sent as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_manifests::InstanceId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: u64,
    pub time: Timestamp,
    /// `<plugin>.<name>`.
    pub name: String,
    pub instance: InstanceId,
    pub payload: Value,
    /// The audit record of the call that emitted it.
    pub cause: u64,
}
