//! A reply or an error as a tool's result.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use switchboard_caps::{Error, Payload, control::Reply};

use crate::files;

/// A string is text. Anything else is JSON text, which its files follow, and an object is structured content too.
pub fn of_reply(Reply { result: Payload { json, files }, audit }: Reply) -> CallToolResult {
    let Ok(mut value) = json.parse::<Value>() else { return CallToolResult::success(vec![ContentBlock::text(json.0)]) };
    if files.is_empty() {
        if let Value::String(text) = value {
            return CallToolResult::success(vec![ContentBlock::text(text)]);
        }
        let mut result = CallToolResult::success(vec![ContentBlock::text(json.0)]);
        result.structured_content = Some(value).filter(Value::is_object);
        return result;
    }
    // No structured content here, since some clients would show it in place of the files.
    let mut content = Vec::new();
    for (index, file) in (1..).zip(&files) {
        if let Some(place) = value.pointer_mut(&file.pointer) {
            *place = json!({ "file": index, "name": file.name, "type": file.media_type, "size": file.bytes.len() });
        }
        content.push(files::content(audit, index, file));
    }
    content.insert(0, ContentBlock::text(value.to_string()));
    CallToolResult::success(content)
}

/// The same JSON as the CLI prints, where the model can read it.
pub fn of_error(error: &Error) -> CallToolResult {
    CallToolResult::structured_error(json!({ "error": error.to_json() }))
}
