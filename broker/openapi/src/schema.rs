//! A description's schemas as a manifest's: JSON Schema 2020-12, with references and `allOf` written out.
//!
//! Invariant: but for read-only properties, the result accepts all that the original does. The service checks the rest.

use std::{collections::HashMap, ptr};

use indexmap::IndexSet;
use serde_json::{Map, Value, json};
use switchboard_manifests::{Schema, text::clip};

use crate::document::{Document, items, members, text};

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const BOUNDS: [(&str, &str); 2] = [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")];
/// Keywords that would turn a looser part into a stricter whole, or that help cannot show.
const UNCHECKED: [&str; 9] = [
    "not",
    "if",
    "contains",
    "prefixItems",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "$dynamicRef",
];
/// Schemas inside one another, through references too. It keeps a manifest within the limit on JSON's nesting.
const MAX_NESTING: usize = 32;
const MAX_DESCRIPTION_BYTES: usize = 600;
/// What a schema costs beside its text.
const SCHEMA_BYTES: usize = 32;

type Object = Map<String, Value>;

/// Translates the schemas of one command after another.
pub(crate) struct Translator<'a> {
    pub document: &'a Document,
    /// What the present command cannot express.
    pub losses: IndexSet<String>,
    room: usize,
    spent: usize,
    depth: usize,
    /// The schemas being translated, outermost first.
    open: Vec<&'a Value>,
    usable_patterns: HashMap<&'a str, bool>,
}

/// Where a schema applies.
#[derive(Clone, Copy)]
struct Place {
    /// Levels of objects and arrays that are still described.
    levels: usize,
    /// Elsewhere, a `binary` string would make the CLI read a file that the request cannot carry.
    takes_files: bool,
}

impl<'a> Translator<'a> {
    pub fn new(document: &'a Document) -> Self {
        let (losses, open, usable_patterns) = Default::default();
        Self { document, losses, room: 0, spent: 0, depth: 0, open, usable_patterns }
    }

    /// Starts on a command, whose schemas may take `room` bytes and describe `depth` levels.
    pub fn start(&mut self, room: usize, depth: usize) {
        (self.room, self.depth, self.spent) = (room, depth, 0);
        self.losses.clear();
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    /// If so, what was translated since the start is incomplete.
    pub fn is_out_of_room(&self) -> bool {
        self.spent > self.room
    }

    pub fn lose(&mut self, what: impl Into<String>) {
        self.losses.insert(what.into());
    }

    pub fn translate(&mut self, schema: &'a Value) -> Value {
        without_read_only(self.part(schema, Place { levels: self.depth, takes_files: false }).into())
    }

    pub fn translate_with_files(&mut self, schema: &'a Value) -> Value {
        without_read_only(self.part(schema, Place { levels: self.depth, takes_files: true }).into())
    }

    /// Only a form's fields and their items, for a form that repeats a body which is described elsewhere.
    pub fn outline_with_files(&mut self, schema: &'a Value) -> Value {
        let known_losses = self.losses.len();
        let outline = self.part(schema, Place { levels: self.depth.min(2), takes_files: true });
        self.losses.truncate(known_losses);
        without_read_only(outline.into())
    }

    /// A description, cut to what help can show, and paid for.
    pub fn describe(&mut self, described: &Value) -> Option<Value> {
        let description = clip(text(&described["description"]), MAX_DESCRIPTION_BYTES);
        self.spent += description.len();
        (!description.is_empty()).then(|| description.into())
    }

    fn part(&mut self, schema: &'a Value, place: Place) -> Object {
        self.spent += SCHEMA_BYTES;
        if self.is_out_of_room() {
            return Object::new();
        }
        if self.open.len() >= MAX_NESTING || self.open.iter().any(|open| ptr::eq(*open, schema)) {
            self.lose("a schema that holds itself is described once");
            return Object::new();
        }
        self.open.push(schema);
        let mut whole = Object::new();
        match schema["$ref"].as_str().map(|reference| self.document.target(reference)) {
            Some(Ok(target)) => whole = self.part(target, place),
            Some(Err(why)) => self.lose(format!("a value is not described, because {why}")),
            None => {}
        }
        for part in items(&schema["allOf"]) {
            merge(&mut whole, self.part(part, place));
        }
        let mut own = self.scalars(schema, place);
        self.add_inner(&mut own, schema, place);
        merge(&mut whole, own);
        if schema["nullable"] == true {
            allow_null(&mut whole);
        }
        self.open.pop();
        whole
    }

    /// The keywords that hold no schema. One with a value that JSON Schema does not allow is left out.
    fn scalars(&mut self, schema: &'a Value, place: Place) -> Object {
        let mut own = Object::new();
        for (keyword, value) in members(schema) {
            let keep = match keyword {
                "type" => {
                    let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    let known = TYPES.into_iter().filter(|known| names.iter().any(|name| name == known));
                    !names.is_empty() && known.count() == names.len()
                }
                "enum" => !items(value).is_empty(),
                "const" | "default" => true,
                "format" => value.is_string() && value != "binary",
                "pattern" => value.as_str().is_some_and(|pattern| self.is_usable(pattern)),
                "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
                "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
                _ if UNCHECKED.contains(&keyword) => {
                    self.lose(format!("`{keyword}` is left for the service to check"));
                    false
                }
                _ => COUNTS.contains(&keyword) && value.is_u64(),
            };
            if keep {
                self.spent += keyword.len() + value.to_string().len();
                own.insert(keyword.into(), value.clone());
            }
        }
        for (inclusive, exclusive) in BOUNDS.into_iter().filter(|(_, exclusive)| schema[exclusive] == true) {
            let bound = own.shift_remove(inclusive);
            own.extend(bound.map(|bound| (exclusive.into(), bound)));
        }
        if schema["format"] == "password" {
            own.insert("writeOnly".into(), true.into());
        }
        if place.takes_files && is_file(schema) {
            own.retain(|keyword, _| keyword == "readOnly");
            own.extend([("type".into(), "string".into()), ("format".into(), "binary".into())]);
        }
        own.extend(self.describe(schema).map(|description| ("description".into(), description)));
        own
    }

    fn add_inner(&mut self, own: &mut Object, schema: &'a Value, place: Place) {
        // Alternatives often overlap, or differ only in a discriminator, so `oneOf` would refuse good values.
        let alternatives = items(schema.get("oneOf").unwrap_or(&schema["anyOf"]));
        if !alternatives.is_empty() {
            own.insert("anyOf".into(), alternatives.iter().map(|part| self.part(part, place)).collect());
        }
        let Some(levels) = place.levels.checked_sub(1) else {
            if schema.get("properties").is_some() {
                self.lose("deeply nested values are not described, to keep the manifest small");
            }
            return;
        };
        let inside = Place { levels, ..place };
        if schema["items"].is_object() && schema.get("prefixItems").is_none() {
            own.insert("items".into(), self.part(&schema["items"], inside).into());
        }
        if schema["properties"].is_object() {
            let mut properties = Object::new();
            for (name, property) in members(&schema["properties"]) {
                self.spent += name.len();
                properties.insert(name.into(), self.part(property, inside).into());
            }
            own.insert("properties".into(), properties.into());
        }
        let required: IndexSet<_> = items(&schema["required"]).iter().filter_map(Value::as_str).collect();
        if !required.is_empty() {
            self.spent += required.iter().map(|name| name.len()).sum::<usize>();
            own.insert("required".into(), required.into_iter().collect());
        }
        let others = match &schema["additionalProperties"] {
            _ if schema.get("patternProperties").is_some() => true.into(),
            others @ Value::Object(_) => self.part(others, inside).into(),
            others @ Value::Bool(_) => others.clone(),
            _ => return,
        };
        own.insert("additionalProperties".into(), others);
    }

    fn is_usable(&mut self, pattern: &'a str) -> bool {
        let compiles = || Schema::new(json!({ "pattern": pattern })).check().is_ok();
        let usable = *self.usable_patterns.entry(pattern).or_insert_with(compiles);
        if !usable {
            self.lose("a pattern that JSON Schema does not allow is left for the service to check");
        }
        usable
    }
}

/// OpenAPI 3.0 says so with a format, and 3.1 with a media type that has no encoding as text.
fn is_file(schema: &Value) -> bool {
    let is_raw = schema["contentMediaType"].is_string() && schema.get("contentEncoding").is_none();
    is_raw || schema["format"] == "binary" || schema["contentEncoding"] == "binary" || schema["type"] == "file"
}

/// Both apply to one value. Where they differ the later wins, as authors who extend a schema mean it to.
fn merge(whole: &mut Object, later: Object) {
    for (keyword, value) in later {
        match (keyword.as_str(), whole.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(properties)) => {
                for (name, property) in properties {
                    if let (Value::Object(known), Value::Object(property)) =
                        (known.entry(name).or_insert_with(|| json!({})), property)
                    {
                        merge(known, property);
                    }
                }
            }
            ("required", Some(known), names) => {
                let all: IndexSet<_> = items(known).iter().chain(items(&names)).cloned().collect();
                *known = all.into_iter().collect();
            }
            (_, _, value) => drop(whole.insert(keyword, value)),
        }
    }
}

/// OpenAPI 3.0's `nullable`.
fn allow_null(schema: &mut Object) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        match schema.get_mut(keyword) {
            Some(Value::Array(allowed)) if !allowed.contains(&null) => allowed.push(null),
            Some(one) if one.is_string() && *one != null => *one = vec![one.take(), null].into(),
            _ => {}
        }
    }
}

/// Only responses hold such properties, even those that are `required`.
fn without_read_only(mut schema: Value) -> Value {
    fn strip(schema: &mut Value) {
        let read_only = members(&schema["properties"]).filter(|(_, property)| property["readOnly"] == true);
        let read_only: IndexSet<_> = read_only.map(|(name, _)| name.to_owned()).collect();
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => {
                    properties.retain(|name, _| !read_only.contains(name));
                    properties.values_mut().for_each(strip);
                }
                ("required", Value::Array(names)) => names.retain(|name| !read_only.contains(text(name))),
                ("anyOf", Value::Array(alternatives)) => alternatives.iter_mut().for_each(strip),
                ("items" | "additionalProperties", inner) => strip(inner),
                _ => {}
            }
        }
    }
    strip(&mut schema);
    schema
}

/// Adds a sentence to a translated schema's description.
pub(crate) fn remark(schema: &mut Value, sentence: &str) {
    schema["description"] = format!("{} {sentence}", text(&schema["description"])).trim_start().into();
}
