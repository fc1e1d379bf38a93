//! One command of a plugin.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Schema;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    #[serde(default)]
    pub description: String,
    #[serde(default = "writes_unless_declared")]
    pub write: bool,
    #[serde(default)]
    pub input: Schema,
    #[serde(default)]
    pub output: Option<Schema>,
    /// Properties that can be given without their flag, in order.
    #[serde(default)]
    pub positional: Vec<String>,
    #[serde(default)]
    pub timeout: Option<Duration>,
    /// Command lines, from the word after the command's name.
    #[serde(default)]
    pub examples: Vec<String>,
    /// The result's fields that the audit log keeps.
    #[serde(default)]
    pub receipt: Vec<String>,
}

fn writes_unless_declared() -> bool {
    true
}
