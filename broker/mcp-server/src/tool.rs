//! A command's definition as a tool's.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use switchboard_caps::{Code, Error, Result, control::Standing};
use switchboard_manifests::{Command, shape::Shape};

use crate::{catalogue::Listed, files};

/// Model APIs refuse a tool, and with it the whole request, whose schema has these at its top.
const COMBINATIONS: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];

/// It has no output schema: nothing holds a command to its own, and a client would discard the result of a write
/// that strayed from it.
pub fn of(name: String, Listed { detail, is_open_world }: &Listed) -> Result<Tool> {
    let command: Command = detail.definition.parse()?;
    let schema = input_schema(&command);
    let description = match detail.standing {
        Standing::Ask => format!("{} (Needs a person's approval.)", command.description),
        Standing::Allowed | Standing::Disabled => command.description,
    };
    let tool = Tool::new(name, description, schema).with_title(format!("{} {}", detail.instance, detail.name));
    Ok(tool.with_annotations(annotations(command.write).open_world(*is_open_world)))
}

/// A manifest says only that a command writes, so every write may destroy something, and none is safe to repeat.
pub fn annotations(write: bool) -> ToolAnnotations {
    ToolAnnotations::new().read_only(!write).destructive(write).idempotent(!write)
}

/// A plain object's schema, as clients need it. It may allow more than the command's own, which the gate enforces.
pub fn input_schema(command: &Command) -> JsonObject {
    let original = command.input.json();
    let mut schema = original.as_object().cloned().unwrap_or_default();
    if COMBINATIONS.iter().any(|keyword| schema.contains_key(*keyword)) {
        let shape = Shape::of(original);
        let properties = shape.property_schemas();
        let required: Value = properties.keys().copied().filter(|name| shape.requires(name)).collect();
        let merged = properties.into_iter().map(|(name, alternatives)| match alternatives[..] {
            [only] => (name, only.clone()),
            _ => (name, json!({ "anyOf": alternatives })),
        });
        schema.retain(|keyword, _| !COMBINATIONS.contains(&keyword.as_str()));
        schema.extend([("properties".into(), merged.collect()), ("required".into(), required)]);
    }
    schema.insert("type".into(), "object".into());
    let properties = schema.entry("properties").or_insert_with(|| json!({}));
    for property in properties.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        if let Value::Bool(allowed) = property {
            *property = if *allowed { json!({}) } else { json!({ "not": {} }) };
        }
    }
    schema.values_mut().for_each(files::describe);
    schema
}

/// One of the server's own tools.
pub fn own(name: &'static str, description: &'static str, properties: Value, required: &[&str]) -> Tool {
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let tool = Tool::new(name, description, schema.as_object().cloned().unwrap_or_default());
    tool.with_annotations(annotations(false).open_world(false))
}

/// The arguments of one of the server's own tools.
pub fn arguments<T: DeserializeOwned>(given: &Value) -> Result<T> {
    T::deserialize(given).map_err(|why| Error::new(Code::InvalidArguments, format!("invalid arguments: {why}")))
}
