//! A request's body as arguments: one for each field of an object, or one for the whole of anything else.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Result,
    arguments::{Arguments, Parameter, demote_default},
    document::{items, members, text},
    operation::Operation,
    schema::{Translator, remark},
};

/// `Body` in runtime.js.
#[derive(Serialize)]
pub(crate) struct Body {
    encoding: Encoding,
    /// Left out where the description has a range, such as `image/*`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    /// Whether an object with no fields is sent when no field is given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    /// Whether it becomes a multipart form when a file is given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    uploads: bool,
}

/// In order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
    Bytes,
}

impl Encoding {
    fn of(media_type: &str, schema: &Value) -> Self {
        let is_structured = schema.get("$ref").is_some() || schema["type"] == "object" || schema["type"] == "array";
        match media_type.split(';').next().unwrap_or_default().trim().to_lowercase().as_str() {
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            "*/*" if is_structured => Self::Json,
            other if is_json(other) => Self::Json,
            _ if schema["format"] == "binary" => Self::Bytes,
            other if other.starts_with("text/") || other.ends_with("xml") => Self::Text,
            _ => Self::Bytes,
        }
    }
}

pub(crate) fn is_json(media_type: &str) -> bool {
    media_type.split(';').next().is_some_and(|essence| essence.ends_with("/json") || essence.ends_with("+json"))
}

impl Body {
    /// Adds the body's arguments, if the operation has one.
    pub fn of<'a>(
        translator: &mut Translator<'a>,
        operation: &Operation<'a>,
        arguments: &mut Arguments,
    ) -> Result<Option<Self>> {
        let written = translator.document.resolve(&operation.object["requestBody"])?;
        let required = written["required"] == true;
        let offered = members(&written["content"]).map(|(name, it)| (Encoding::of(name, &it["schema"]), name, it));
        let Some((encoding, media_type, media)) = offered.clone().min_by_key(|(encoding, ..)| *encoding) else {
            return Ok(None);
        };
        if operation.is_read() {
            translator.lose("a GET or HEAD request is sent without its optional body");
            return if required { Err("a GET or HEAD request cannot have a body".into()) } else { Ok(None) };
        }

        let mut schema = match encoding {
            Encoding::Json | Encoding::Form => translator.translate(&media["schema"]),
            Encoding::Multipart => translator.translate_with_files(&media["schema"]),
            Encoding::Text => json!({ "type": "string", "description": format!("The body, as {media_type}") }),
            Encoding::Bytes => json!({ "type": "string", "format": "binary", "description": "The file to send" }),
        };
        let mut fields = Fields::of(&schema).filter(|fields| !fields.schemas.is_empty());
        let (has_fields, mut uploads) = (fields.is_some(), false);
        let multipart = offered.clone().find(|(other, ..)| *other == Encoding::Multipart && *other != encoding);
        let multipart = multipart.map(|(.., media)| translator.outline_with_files(&media["schema"]));
        if let Some(fields) = &mut fields
            && let Some(form) = multipart.as_ref().and_then(Fields::of)
        {
            uploads = fields.add_uploads(form);
        }
        let last_used = encoding.max(if uploads { Encoding::Multipart } else { Encoding::Form });
        for (_, other, _) in offered.filter(|(other, ..)| *other > last_used) {
            translator.lose(format!("the body is sent as {media_type}, and never as {other}"));
        }
        if let Some(fields) = fields {
            fields.add_to(arguments, &media["encoding"], required)?;
        } else {
            if matches!(encoding, Encoding::Form | Encoding::Multipart) {
                schema["type"] = "object".into();
            }
            demote_default(&mut schema);
            arguments.add(Parameter::new("body", "body", &Value::Null)?, schema, required);
        }
        let media_type = (!media_type.contains('*')).then(|| media_type.into());
        Ok(Some(Self { encoding, media_type, required: required && has_fields, uploads }))
    }
}

/// The fields of an object, over all its alternatives.
#[derive(Default)]
struct Fields<'a> {
    /// What each field may be.
    schemas: IndexMap<&'a str, IndexSet<&'a Value>>,
    /// Those that every alternative requires.
    required: HashSet<&'a str>,
    others: Option<&'a Value>,
}

impl<'a> Fields<'a> {
    /// `None` if the schema allows something that is neither an object nor null.
    fn of(schema: &'a Value) -> Option<Self> {
        let kind = &schema["type"];
        let is_object = |kind: &Value| kind.is_null() || kind == "object" || kind == "null";
        if !kind.as_array().map_or_else(|| is_object(kind), |kinds| kinds.iter().all(is_object)) {
            return None;
        }
        let mut fields = Self::default();
        for (index, part) in items(&schema["anyOf"]).iter().filter(|part| part["type"] != "null").enumerate() {
            let Self { schemas, required, others } = Self::of(part)?;
            schemas.into_iter().for_each(|(name, schemas)| fields.schemas.entry(name).or_default().extend(schemas));
            fields.required = if index == 0 { required } else { &fields.required & &required };
            fields.others = fields.others.or(others);
        }
        // What an object says of a field holds in every alternative.
        for (name, property) in members(&schema["properties"]).filter(|(_, property)| **property != json!({})) {
            fields.schemas.insert(name, IndexSet::from([property]));
        }
        let required = items(&schema["required"]).iter().map(text);
        for name in members(&schema["properties"]).map(|(name, _)| name).chain(required.clone()) {
            fields.schemas.entry(name).or_default();
        }
        fields.required.extend(required);
        fields.others = schema.get("additionalProperties").filter(|others| **others != false).or(fields.others);
        Some(fields)
    }

    /// Takes in the fields of a multipart form that holds files, and says whether it does.
    fn add_uploads(&mut self, form: Self) -> bool {
        let is_file = |schema: &&Value| schema["format"] == "binary" || schema["items"]["format"] == "binary";
        if !form.schemas.values().flatten().any(is_file) {
            return false;
        }
        for (name, schemas) in form.schemas {
            if schemas.iter().any(is_file) || !self.schemas.contains_key(name) {
                self.schemas.insert(name, schemas);
            }
        }
        self.required.retain(|name| form.required.contains(name));
        true
    }

    fn add_to(self, arguments: &mut Arguments, encodings: &Value, is_body_required: bool) -> Result<()> {
        for (name, schemas) in self.schemas {
            let mut schema = match Vec::from_iter(schemas)[..] {
                [] => json!({}),
                [one] => one.clone(),
                ref several => json!({ "anyOf": several }),
            };
            demote_default(&mut schema);
            let required = self.required.contains(name);
            if required && !is_body_required {
                remark(&mut schema, "(Required if the request has a body)");
            }
            arguments.add(Parameter::new(name, "field", &encodings[name])?, schema, required && is_body_required);
        }
        arguments.others = self.others.cloned();
        Ok(())
    }
}
