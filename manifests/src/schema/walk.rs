//! Finds the parts of a schema that apply to a value.

use std::{collections::HashSet, ptr};

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MASK: &str = "***";

/// What a part's `$ref` points at, if that is a JSON pointer into the same schema.
pub(crate) fn target<'a>(root: &'a Value, part: &Value) -> Option<&'a Value> {
    let pointer = part.get("$ref")?.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_decode_str(pointer).decode_utf8().ok()?)
}

pub(crate) fn properties(part: &Value) -> impl Iterator<Item = (&String, &Value)> {
    part["properties"].as_object().into_iter().flatten()
}

/// The subschemas under keywords that each hold one, or a list of them.
pub(crate) fn under<'a>(part: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let held = keywords.iter().filter_map(|keyword| part.get(keyword));
    held.flat_map(|held| held.as_array().map_or(std::slice::from_ref(held), Vec::as_slice))
}

/// The subschemas under keywords that each hold an object of them.
pub(super) fn named_under<'a>(part: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    keywords.iter().filter_map(|keyword| part.get(keyword)?.as_object()).flat_map(|named| named.values())
}

/// The subschemas that may describe the same value as `part` does.
pub(super) fn alongside<'a>(root: &'a Value, part: &'a Value) -> impl Iterator<Item = &'a Value> {
    let branches = under(part, &["allOf", "anyOf", "oneOf", "if", "then", "else"]);
    target(root, part).into_iter().chain(branches).chain(named_under(part, &["dependentSchemas", "dependencies"]))
}

/// Every part that may apply where `starts` do.
pub(super) fn possible<'a>(root: &'a Value, starts: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    closure(starts, |part| alongside(root, part))
}

/// Every part that always applies where `start` does.
pub(crate) fn certain<'a>(root: &'a Value, start: &'a Value) -> Vec<&'a Value> {
    closure([start], |part| target(root, part).into_iter().chain(under(part, &["allOf"])))
}

/// Visits each part once, so references may form cycles.
pub(crate) fn closure<'a, I: Iterator<Item = &'a Value>>(
    starts: impl IntoIterator<Item = &'a Value>,
    next: impl Fn(&'a Value) -> I,
) -> Vec<&'a Value> {
    let mut seen = HashSet::new();
    let mut parts: Vec<_> = starts.into_iter().filter(|part| seen.insert(ptr::from_ref(*part))).collect();
    let mut visited = 0;
    while let Some(part) = parts.get(visited) {
        parts.extend(next(part).filter(|part| seen.insert(ptr::from_ref(*part))));
        visited += 1;
    }
    parts
}

/// Where it would take validation to tell which part applies, all of them count: masking too much is safe.
pub(super) fn mask<'a>(root: &'a Value, parts: &[&'a Value], value: &mut Value, hidden: &mut Vec<String>) {
    if parts.iter().any(|part| part["writeOnly"] == true) {
        take_texts(std::mem::replace(value, MASK.into()), hidden);
        return;
    }
    match value {
        _ if parts.is_empty() => {}
        Value::Object(object) => {
            for (name, member) in object {
                let schemas = parts.iter().flat_map(|part| {
                    let listed = part["properties"].get(name);
                    let others = under(part, &["additionalProperties", "unevaluatedProperties"]);
                    let others = others.filter(move |_| listed.is_none());
                    listed.into_iter().chain(others).chain(named_under(part, &["patternProperties"]))
                });
                mask(root, &possible(root, schemas), member, hidden);
            }
        }
        Value::Array(items) => {
            let schemas = possible(root, parts.iter().flat_map(|part| under(part, ITEM_KEYWORDS)));
            items.iter_mut().for_each(|item| mask(root, &schemas, item, hidden));
        }
        _ => {}
    }
}

fn take_texts(value: Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Number(number) => texts.push(number.to_string()),
        Value::Array(items) => items.into_iter().for_each(|item| take_texts(item, texts)),
        Value::Object(members) => members.into_iter().for_each(|(_, member)| take_texts(member, texts)),
        Value::Null | Value::Bool(_) => {}
    }
}

pub(super) const ITEM_KEYWORDS: &[&str] = &["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"];
