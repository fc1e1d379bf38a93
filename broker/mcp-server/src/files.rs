//! Files, which cross MCP as bytes: a `data:` URL on the way in, and a block of content on the way out.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::{DecodePaddingMode, GeneralPurpose, general_purpose::PAD},
};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{ContentBlock, ResourceContents};
use serde_json::Value;
use switchboard_caps::{Code, Error, File, Json, Payload, Result, text::clip};
use switchboard_manifests::{Command, shape::Shape};

const FORM: &str = "data:<media type>;name=<file name>;base64,<bytes>";
const UNKNOWN_TYPE: &str = "application/octet-stream";
/// The images that models take. Any other kind would fail the client's next request.
const VIEWABLE: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent));
const MAX_POINTER_BYTES: usize = 200;

/// Has each file in a part of a schema say how it is given.
pub fn describe(schema: &mut Value) {
    match schema {
        Value::Object(keywords) if keywords.get("format").is_some_and(|format| format == "binary") => {
            let own = keywords.get("description").and_then(Value::as_str).unwrap_or("A file");
            let description = format!("{own} (its content as a data URL, never a path: {FORM})");
            keywords.insert("description".into(), description.into());
            keywords.shift_remove("format");
        }
        Value::Object(keywords) => keywords.values_mut().for_each(describe),
        Value::Array(schemas) => schemas.iter_mut().for_each(describe),
        _ => {}
    }
}

/// The arguments, with a file for each data URL that stands where the schema wants one.
pub fn payload(command: &Command, arguments: &Value) -> Result<Payload> {
    let mut files = Vec::new();
    for (pointer, url) in Shape::of(command.input.json()).files(arguments) {
        files.push(decode(&pointer, url).ok_or_else(|| {
            let message = format!("{} must be a file's content, as a data URL", clip(&pointer, MAX_POINTER_BYTES));
            Error::new(Code::InvalidArguments, message).hint(format!("no path is read here; write {FORM}"))
        })?);
    }
    if files.is_empty() {
        return Ok(Json::of(arguments).into());
    }
    let mut named = arguments.clone();
    for file in &files {
        *named.pointer_mut(&file.pointer).expect("it was found there") = file.name.as_str().into();
    }
    Ok(Payload { json: Json::of(&named), files })
}

fn decode(pointer: &str, url: &str) -> Option<File> {
    let (head, data) = url.strip_prefix("data:")?.split_once(',')?;
    let mut bytes: Vec<u8> = percent_decode_str(data).collect();
    let head = match head.strip_suffix(";base64") {
        Some(head) => {
            bytes.retain(|byte| !byte.is_ascii_whitespace());
            bytes = BASE64.decode(bytes).ok()?;
            head
        }
        None => head,
    };
    let (names, kind): (Vec<_>, Vec<_>) = head.split(';').partition(|part| part.starts_with("name="));
    let name = names.first().and_then(|part| part.strip_prefix("name=")).unwrap_or_default();
    let media_type = Some(kind.join(";")).filter(|kind| kind.contains('/')).unwrap_or_else(|| UNKNOWN_TYPE.into());
    let name = percent_decode_str(name).decode_utf8_lossy().into();
    Some(File { pointer: pointer.into(), name, media_type, bytes: bytes.into() })
}

/// The `index`th file in the result of the call with this audit record.
pub fn content(audit: u64, index: usize, file: &File) -> ContentBlock {
    let media_type = Some(file.media_type.as_str()).filter(|kind| !kind.is_empty()).unwrap_or(UNKNOWN_TYPE);
    if VIEWABLE.contains(&media_type) {
        return ContentBlock::image(BASE64.encode(&file.bytes), media_type);
    }
    if media_type.starts_with("audio/") {
        return ContentBlock::audio(BASE64.encode(&file.bytes), media_type);
    }
    let name = utf8_percent_encode(&file.name, &const { NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_') });
    let uri = format!("switchboard://result/{audit}/{index}/{name}");
    let is_text = media_type.starts_with("text/") || media_type.starts_with("application/json");
    let contents = match str::from_utf8(&file.bytes).ok().filter(|_| is_text) {
        Some(text) => ResourceContents::text(text, uri),
        None => ResourceContents::blob(BASE64.encode(&file.bytes), uri),
    };
    ContentBlock::resource(contents.with_mime_type(media_type))
}
