//! Turns what a server answers into a command's result.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use switchboard_caps::{Code, Error, File, Json, Payload, Result};

/// Which of a result's two forms the caller wants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Data,
}

/// One block of content.
enum Part {
    Text(String),
    Data(Value),
    File(File),
}

pub fn tool_result(mut result: Value, form: Form) -> Result<Payload> {
    let structured = take(&mut result, "structuredContent");
    let blocks = items(take(&mut result, "content"));
    if !structured.is_null() && (form == Form::Data || blocks.is_empty()) {
        return Ok(Json::of(&structured).into());
    }
    blocks.into_iter().map(|block| part(block, form)).collect::<Result<_>>().map(payload)
}

pub fn resource(mut result: Value) -> Result<Payload> {
    items(take(&mut result, "contents")).into_iter().map(resource_part).collect::<Result<_>>().map(payload)
}

/// As text, a prompt is its messages' content in order. As data, each message keeps its role.
pub fn prompt(mut result: Value, form: Form) -> Result<Payload> {
    let (mut roles, mut parts) = (Vec::new(), Vec::new());
    for mut message in items(take(&mut result, "messages")) {
        roles.push(take(&mut message, "role"));
        parts.push(part(take(&mut message, "content"), form)?);
    }
    if form == Form::Text {
        return Ok(payload(parts));
    }
    let mut files = Vec::new();
    let mut messages = Vec::new();
    for (index, (role, part)) in roles.into_iter().zip(parts).enumerate() {
        messages.push(json!({ "role": role, "content": part.place(format!("/{index}/content"), &mut files) }));
    }
    Ok(Payload { json: Json::of(&messages), files })
}

/// Turns a result with `isError` into the failure that it reports.
pub fn check_tool_result(tool: &str, result: &Value) -> Result<()> {
    if result["isError"] != true {
        return Ok(());
    }
    let blocks = result["content"].as_array().into_iter().flatten();
    let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
    let message = match (texts.join("\n").trim(), &result["structuredContent"]) {
        ("", Value::Null) => format!("{tool} failed, and the server did not say why"),
        ("", structured) => structured.to_string(),
        (text, _) => text.to_owned(),
    };
    Err(Error::new(Code::Failed, message))
}

/// Texts alone are joined into one string, a single other part is the whole result, and a mix is an array.
fn payload(parts: Vec<Part>) -> Payload {
    let texts: Option<Vec<_>> = parts.iter().map(Part::text).collect();
    if let Some(texts) = texts {
        return Json::of(&texts.join("\n")).into();
    }
    let mut files = Vec::new();
    let value = match <[Part; 1]>::try_from(parts) {
        Ok([only]) => only.place(String::new(), &mut files),
        Err(parts) => (0..).zip(parts).map(|(index, part)| part.place(format!("/{index}"), &mut files)).collect(),
    };
    Payload { json: Json::of(&value), files }
}

fn part(mut block: Value, form: Form) -> Result<Part> {
    match (block["type"].as_str(), form) {
        (Some("text"), _) => Ok(Part::Text(string(take(&mut block, "text")))),
        (Some("image" | "audio"), _) => file("", &block["data"], &block["mimeType"]),
        (Some("resource"), Form::Data) if block["resource"]["blob"].is_null() => {
            Ok(Part::Data(take(&mut block, "resource")))
        }
        (Some("resource"), _) => resource_part(take(&mut block, "resource")),
        (Some("resource_link"), Form::Text) => {
            let field = |name: &str| block[name].as_str().unwrap_or_default();
            Ok(Part::Text(format!("{} <{}>", field("name"), field("uri"))))
        }
        _ => Ok(Part::Data(block)),
    }
}

fn resource_part(mut contents: Value) -> Result<Part> {
    if contents["blob"].is_null() {
        return Ok(Part::Text(string(take(&mut contents, "text"))));
    }
    // A file with no name gets one from its media type.
    let name = contents["uri"].as_str().and_then(|uri| uri.rsplit('/').next()).filter(|name| name.contains('.'));
    file(name.unwrap_or_default(), &contents["blob"], &contents["mimeType"])
}

fn file(name: &str, data: &Value, media_type: &Value) -> Result<Part> {
    let bytes = data.as_str().and_then(|data| STANDARD.decode(data).ok());
    let bytes = bytes.ok_or_else(|| Error::new(Code::Failed, "the server sent a file that is not valid base64"))?;
    let media_type = media_type.as_str().unwrap_or("application/octet-stream").to_owned();
    Ok(Part::File(File { pointer: String::new(), name: name.to_owned(), media_type, bytes: bytes.into() }))
}

impl Part {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Data(_) | Self::File(_) => None,
        }
    }

    /// The JSON that stands for this part at `pointer`.
    fn place(self, pointer: String, files: &mut Vec<File>) -> Value {
        match self {
            Self::Text(text) => text.into(),
            Self::Data(value) => value,
            Self::File(file) => {
                let name = file.name.clone();
                files.push(File { pointer, ..file });
                name.into()
            }
        }
    }
}

fn take(value: &mut Value, field: &str) -> Value {
    value.get_mut(field).map(Value::take).unwrap_or_default()
}

fn items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}

fn string(value: Value) -> String {
    if let Value::String(text) = value { text } else { String::new() }
}
