//! Makes a plugin's commands out of a server's tools.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use switchboard_manifests::{
    Command, Digest, Schema,
    mcp::{Extra, Pins, Tool},
    text::clip,
};

/// Both leave room below the manifest's own limits.
const MAX_NAME_CHARS: usize = 120;
const MAX_DESCRIPTION_BYTES: usize = 60 << 10;
const DIGEST_CHARS: usize = 6;

/// Gives each tool its command's name. A name that is valid as it is never changes.
pub(crate) fn named(tools: Vec<Tool>) -> IndexMap<String, Tool> {
    let (valid, odd): (Vec<_>, Vec<_>) = tools.into_iter().partition(|tool| Command::is_valid_name(&tool.name));
    let mut named: IndexMap<_, _> = valid.into_iter().map(|tool| (tool.name.clone(), tool)).collect();
    for tool in odd {
        let plain = |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' };
        let name: String = tool.name.chars().take(MAX_NAME_CHARS).map(plain).collect();
        let mut name = name.trim_matches('-').to_owned();
        // A digest, unlike a count, stays the same when the server adds or reorders tools.
        if name.is_empty() || named.contains_key(&name) {
            name = format!("{name}_{}", &Digest::of(tool.name.as_bytes()).as_str()[..DIGEST_CHARS]);
        }
        named.entry(name).or_insert(tool);
    }
    named
}

pub fn commands(pins: &Pins) -> IndexMap<String, Command> {
    let tools = pins.tools.iter().map(|(name, tool)| (name.clone(), of_tool(tool)));
    tools.chain(pins.extras().map(|(name, extra)| (name, of_extra(extra)))).collect()
}

fn of_tool(tool: &Tool) -> Command {
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
    Command {
        write: !tool.is_read_only(),
        output: tool.output_schema.clone().filter(|schema| schema.check().is_ok()),
        ..read_command(&clip(description.trim(), MAX_DESCRIPTION_BYTES), usable_input(tool.input_schema.json()))
    }
}

fn of_extra(extra: Extra) -> Command {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let (description, properties, required) = match extra {
        Extra::ListResources => ("List the server's resources", json!({}), json!([])),
        Extra::ListResourceTemplates => ("List the URI templates of the server's resources", json!({}), json!([])),
        Extra::ReadResource => ("Read a resource", json!({ "uri": text("The resource's URI") }), json!(["uri"])),
        Extra::ListPrompts => ("List the server's prompts", json!({}), json!([])),
        Extra::GetPrompt => {
            let arguments = json!({ "type": "object", "additionalProperties": { "type": "string" } });
            ("Fill in a prompt", json!({ "name": text("The prompt's name"), "arguments": arguments }), json!(["name"]))
        }
    };
    read_command(description, json!({ "type": "object", "properties": properties, "required": required }))
}

/// A lone required string can be given without its flag.
fn read_command(description: &str, input: Value) -> Command {
    let positional = match input["required"].as_array().map(Vec::as_slice) {
        Some([Value::String(name)]) if input["properties"][name]["type"] == "string" => vec![name.clone()],
        _ => Vec::new(),
    };
    Command {
        description: description.into(),
        write: false,
        input: Schema::new(input),
        output: None,
        positional,
        timeout: None,
        examples: Vec::new(),
        receipt: Vec::new(),
    }
}

/// The server checks its arguments itself, so a schema that the broker cannot run is loosened, not refused.
fn usable_input(schema: &Value) -> Value {
    let mut exact = if schema.is_object() { schema.clone() } else { json!({}) };
    exact["type"] = "object".into();
    forget_binary(&mut exact);
    let is_sound = |schema: &Value| Schema::new(schema.clone()).check().is_ok();
    if is_sound(&exact) {
        return exact;
    }
    let mut loose = json!({ "type": "object", "properties": {}, "additionalProperties": true });
    for (name, property) in exact["properties"].as_object().into_iter().flatten() {
        let target = property["$ref"].as_str().and_then(|target| exact.pointer(target.strip_prefix('#')?));
        let property = target.unwrap_or(property);
        let kept = ["type", "description"].into_iter().filter_map(|key| Some((key.into(), property.get(key)?.clone())));
        let choices = [property.clone(), kept.collect::<Map<_, _>>().into()];
        let stands_alone = |choice: &Value| is_sound(&json!({ "properties": { name: choice } }));
        loose["properties"][name] = choices.into_iter().find(stands_alone).unwrap_or_else(|| json!({}));
    }
    loose["required"] =
        exact["required"].as_array().into_iter().flatten().filter(|name| name.is_string()).cloned().collect();
    if is_sound(&loose) { loose } else { json!({ "type": "object" }) }
}

/// To Switchboard `"format": "binary"` means a file beside the JSON, which MCP cannot carry.
fn forget_binary(schema: &mut Value) {
    match schema {
        Value::Object(object) => {
            object.retain(|keyword, value| keyword != "format" || value != "binary");
            let is_data = |keyword: &str| matches!(keyword, "const" | "enum");
            object.iter_mut().filter(|(keyword, _)| !is_data(keyword)).for_each(|(_, inner)| forget_binary(inner));
        }
        Value::Array(items) => items.iter_mut().for_each(forget_binary),
        _ => {}
    }
}
