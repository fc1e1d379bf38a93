//! A description as JSON, whichever way it was written, and its references.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use switchboard_manifests::{json, text::clip};

use crate::{Result, yaml};

/// Room for GitHub's description with every reference written out.
pub const MAX_BYTES: usize = 128 << 20;
/// References that lead only to another reference.
const MAX_HOPS: usize = 32;

pub(crate) struct Document {
    pub root: Value,
}

impl Document {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(format!("a description may have at most {} MiB", MAX_BYTES >> 20));
        }
        let text = json::text(bytes).map_err(|why| why.to_string())?;
        let root = match text.trim_start().starts_with('{') {
            true => json::parse(bytes).map_err(|why| why.to_string())?,
            false => yaml::parse(text).map_err(|why| format!("not valid YAML: {why}"))?,
        };
        if root.get("swagger").is_some() {
            return Err("this is Swagger 2: convert it to OpenAPI 3 first, as npm's swagger2openapi does".into());
        }
        let version = root.get("openapi").map(plain).ok_or("not an OpenAPI description: it has no `openapi` field")?;
        match version.split('.').collect::<Vec<_>>()[..] {
            ["3", "0" | "1", ..] => Ok(Self { root }),
            _ => Err(format!("OpenAPI {} is not supported, only 3.0 and 3.1", clip(&version, 20))),
        }
    }

    /// What a `$ref` points at. The error ends a sentence that starts with "because".
    pub fn target(&self, reference: &str) -> Result<&Value> {
        let shown = clip(reference, 200);
        let pointer = reference.strip_prefix('#').ok_or_else(|| format!("`{shown}` is in another file"))?;
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| format!("`{shown}` points at nothing"))
    }

    /// The object itself, or the one that its references lead to.
    pub fn resolve<'a>(&'a self, mut object: &'a Value) -> Result<&'a Value> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = object["$ref"].as_str() else { return Ok(object) };
            object = self.target(reference)?;
        }
        Err("its references go round in a circle".into())
    }
}

/// A string's text, or another value's JSON: YAML reads `3.1` as a number.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// A string without the space around it. Anything else is empty.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> + Clone {
    value.as_object().map(|object| object.iter()).into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// The names in braces in a path or a server's URL.
pub(crate) fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}
