//! One command of a plugin.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use crate::{Schema, fields::Fields, suggest::unknown};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    #[serde(default)]
    pub description: String,
    #[serde(default = "writes_unless_declared")]
    pub write: bool,
    #[serde(default)]
    pub input: Schema,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Schema>,
    /// Properties that can be given without their flag, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positional: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "read_timeout", serialize_with = "write_timeout")]
    pub timeout: Option<Duration>,
    /// Command lines, from the word after the command's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// The result's fields that the audit log keeps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receipt: Vec<String>,
}

impl Command {
    /// Wide enough for the names of MCP tools, and never taken for a flag.
    pub fn is_valid_name(name: &str) -> bool {
        (1..=MAX_NAME_BYTES).contains(&name.len())
            && !name.starts_with('-')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    }

    pub(crate) fn read(fields: &mut Fields) -> Option<Self> {
        let timeout = fields.optional::<Value>("timeout").map(read_timeout).transpose();
        let command = Self {
            description: fields.or_default("description"),
            write: fields.optional("write").unwrap_or_else(writes_unless_declared),
            input: fields.or_default("input"),
            output: fields.or_default("output"),
            positional: fields.list("positional"),
            timeout: timeout.map_err(|error| fields.problem("timeout", error.to_string())).ok().flatten().flatten(),
            examples: fields.list("examples"),
            receipt: fields.list("receipt"),
        };
        let properties = command.input.property_names();
        for (index, name) in command.positional.iter().enumerate().take(properties.len() + 1) {
            let field = format!("positional[{index}]");
            if !properties.contains(&name.as_str()) {
                fields.problem(&field, unknown("property of `input`", name, properties.iter().copied()));
            } else if command.positional[..index].contains(name) {
                fields.problem(&field, format!("`{name}` is listed twice"));
            }
        }
        Some(command)
    }
}

fn writes_unless_declared() -> bool {
    true
}

fn read_timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    const ALLOWED: std::ops::RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_hours(24);
    let timeout = Value::deserialize(deserializer)?.as_str().and_then(|text| humantime::parse_duration(text).ok());
    match timeout.filter(|timeout| ALLOWED.contains(timeout)) {
        None => Err(D::Error::custom(r#"expected a time with its unit, such as "30s" or "5m", of at most "24h""#)),
        timeout => Ok(timeout),
    }
}

fn write_timeout<S: Serializer>(timeout: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    timeout.map(|timeout| humantime::format_duration(timeout).to_string()).serialize(serializer)
}
