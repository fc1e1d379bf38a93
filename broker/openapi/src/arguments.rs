//! An operation's parameters as a command's arguments, and where each goes in the request.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};
use switchboard_manifests::Schema;

use crate::{
    Result,
    document::{items, members, placeholders, text},
    operation::{Names, Operation},
    schema::{Translator, remark},
    security::Security,
};

/// OpenAPI ignores parameters with the first three names. The broker sets or refuses the others.
const FIXED_HEADERS: [&str; 13] = [
    "accept",
    "authorization",
    "content-type",
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// `Parameter` in runtime.js.
#[derive(Serialize)]
pub(crate) struct Parameter {
    pub name: String,
    #[serde(rename = "in")]
    pub location: &'static str,
    /// The argument's name, where that is not `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    argument: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    style: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explode: Option<bool>,
    /// Sent when the caller gives no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
}

impl Parameter {
    /// `written` is the parameter's own object, or a form field's encoding.
    pub fn new(name: &str, location: &'static str, written: &Value) -> Result<Self> {
        let styles: &[_] = match location {
            "path" => &["simple", "label", "matrix"],
            "header" => &["simple"],
            "cookie" => &["form"],
            _ => &["form", "spaceDelimited", "pipeDelimited", "deepObject"],
        };
        let style = match text(&written["style"]) {
            _ if members(&written["content"]).any(|(media_type, _)| media_type.contains("json")) => Some("json"),
            style if style.is_empty() || style == styles[0] => None,
            style => {
                let known = styles.iter().copied().find(|known| *known == style);
                Some(known.ok_or_else(|| format!("a {location} parameter cannot have the style `{style}`"))?)
            }
        };
        Ok(Self {
            name: name.into(),
            location,
            argument: None,
            style,
            explode: written["explode"].as_bool(),
            default: None,
        })
    }

    pub fn argument(&self) -> &str {
        self.argument.as_ref().unwrap_or(&self.name)
    }
}

#[derive(Default)]
pub(crate) struct Arguments {
    pub parameters: Vec<Parameter>,
    pub properties: Map<String, Value>,
    pub required: Vec<String>,
    /// The schema of body fields that the description allows and does not name.
    pub others: Option<Value>,
    names: Names,
}

impl Arguments {
    /// Those of the path come first, in its order.
    pub fn of<'a>(translator: &mut Translator<'a>, operation: &Operation<'a>) -> Result<Self> {
        static UNDECLARED: Value = Value::Null;
        let mut declared: IndexMap<_, _> =
            placeholders(operation.path).map(|name| (("path", name), &UNDECLARED)).collect();
        for written in [operation.path_item, operation.object].into_iter().flat_map(|it| items(&it["parameters"])) {
            let written = translator.document.resolve(written)?;
            let name = written["name"].as_str().filter(|name| !name.is_empty()).ok_or("a parameter has no name")?;
            let location = ["path", "query", "header", "cookie"].into_iter().find(|it| written["in"] == *it);
            let location = location.ok_or("a parameter is not in the path, the query, a header or a cookie")?;
            let is_ignored = match location {
                "path" => !declared.contains_key(&(location, name)),
                "header" => FIXED_HEADERS.iter().any(|fixed| fixed.eq_ignore_ascii_case(name)),
                _ => false,
            };
            if !is_ignored {
                declared.insert((location, name), written);
            }
        }

        let mut arguments = Self::default();
        for ((location, name), written) in declared {
            let mut schema = match members(&written["content"]).next().map_or(written, |(_, media)| media).get("schema")
            {
                Some(schema) => translator.translate(schema),
                None => json!({ "type": "string" }),
            };
            if let Some(description) = translator.describe(written) {
                schema["description"] = description;
            }
            if schema["type"] == "integer" && schema["format"] == "int64" {
                allow_digits_as_text(&mut schema);
            }
            let required = location == "path" || written["required"] == true;
            // A default in a header, such as the API's version, is there to be sent.
            let sends_default = (required || location == "header") && has_valid_default(&schema);
            if !sends_default {
                demote_default(&mut schema);
            }
            let default = schema.get("default").cloned();
            let parameter = Parameter { default, ..Parameter::new(name, location, written)? };
            arguments.add(parameter, schema, required && !sends_default);
        }
        Ok(arguments)
    }

    /// A name that is taken gets the parameter's location before it.
    pub fn add(&mut self, mut parameter: Parameter, schema: Value, required: bool) {
        let Parameter { name, location, .. } = &parameter;
        let wanted = if self.names.is_taken(name) { format!("{location}-{name}") } else { name.clone() };
        let argument = self.names.claim(wanted);
        self.required.extend(required.then(|| argument.clone()));
        self.properties.insert(argument.clone(), schema);
        parameter.argument = (argument != *name).then_some(argument);
        // An argument that the table does not list is a field of the body, under its own name.
        let is_plain = parameter.argument.is_none() && parameter.style.is_none() && parameter.explode.is_none();
        if parameter.location != "field" || !is_plain {
            self.parameters.push(parameter);
        }
    }

    /// Callers must not be asked for what the broker attaches.
    pub fn remove_credentials(&mut self, security: &Security) {
        for parameter in self.parameters.extract_if(.., |it| security.attaches(it.location, &it.name)) {
            self.properties.shift_remove(parameter.argument());
            self.required.retain(|name| name != parameter.argument());
        }
    }

    pub fn positional(&self) -> Vec<&str> {
        let required: HashSet<_> = self.required.iter().map(String::as_str).collect();
        let in_path = self.parameters.iter().filter(|parameter| parameter.location == "path");
        in_path.map(Parameter::argument).filter(|name| required.contains(name)).collect()
    }

    pub fn input(&self) -> Value {
        let mut input = json!({ "type": "object", "properties": self.properties });
        if !self.required.is_empty() {
            input["required"] = json!(self.required);
        }
        if let Some(others) = &self.others {
            input["additionalProperties"] = others.clone();
        }
        input
    }
}

/// Text keeps the digits that a JavaScript number would lose. The CLI sends text only where a string has
/// no format or pattern of its own.
fn allow_digits_as_text(schema: &mut Value) {
    schema.as_object_mut().and_then(|schema| schema.shift_remove("format"));
    (schema["type"], schema["allOf"]) = (json!(["integer", "string"]), json!([{ "pattern": "^-?[0-9]+$" }]));
}

fn has_valid_default(schema: &Value) -> bool {
    !schema["default"].is_null() && Schema::new(schema.clone()).validate(&schema["default"]).is_ok()
}

/// Whoever filled a `default` in would make an update overwrite fields that its caller never named.
pub(crate) fn demote_default(schema: &mut Value) {
    let default = schema.as_object_mut().and_then(|schema| schema.shift_remove("default"));
    if let Some(default) = default.filter(|default| !default.is_null()) {
        remark(schema, &format!("(The service's default: {default})"));
    }
}
