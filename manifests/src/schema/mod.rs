//! JSON Schemas for a command's arguments and an instance's settings.

mod cost;
pub(crate) mod walk;

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json, value::RawValue};

use crate::{Problems, suggest::unknown};

const MAX_SCHEMA_BYTES: usize = 2 << 20;
const MAX_PROBLEMS: usize = 10;
/// Only a pattern with look-around or back-references backtracks. The others run in linear time.
const MAX_BACKTRACKS: usize = 100_000;

/// A schema that is parsed, and then compiled, when it is first needed.
#[derive(Clone, Debug)]
pub struct Schema {
    text: Option<Box<RawValue>>,
    json: OnceLock<Value>,
    validator: OnceLock<Result<Arc<Validator>, Problems>>,
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { text: None, json: json.into(), validator: OnceLock::new() }
    }

    pub fn json(&self) -> &Value {
        self.json.get_or_init(|| match &self.text {
            // Text that nests too deeply to parse is the schema that accepts nothing.
            Some(text) => serde_json::from_str(text.get()).unwrap_or(Value::Bool(false)),
            None => json!({ "type": "object", "properties": {}, "additionalProperties": false }),
        })
    }

    /// Checks arguments or settings. The messages never quote a value, since it may be a password.
    ///
    /// Unlike plain JSON Schema, this refuses a top-level name that the schema does not list, unless it
    /// lists none or says that it allows others.
    pub fn validate(&self, value: &Value) -> Result<(), Problems> {
        let validator = self.validator.get_or_init(|| self.compile().map(Arc::new)).as_ref().map_err(Clone::clone)?;
        self.refuse_unknown_names(value)?;
        if validator.is_valid(value) {
            return Ok(());
        }
        let mut problems = Problems::default();
        for error in validator.iter_errors(value).take(MAX_PROBLEMS) {
            problems.add(field_of(&error), error.masked().to_string());
        }
        Err(problems)
    }

    /// Checks the schema itself.
    pub fn check(&self) -> Result<(), Problems> {
        if self.text.as_ref().is_some_and(|text| text.get().len() > MAX_SCHEMA_BYTES) {
            return Err(Problems::one("", format!("a schema may have at most {} MiB", MAX_SCHEMA_BYTES >> 20)));
        }
        cost::check(self.json()).map_err(|why| Problems::one("", why))?;
        self.compile().map(drop)
    }

    /// The top-level properties, in order, with those behind `$ref`, `allOf`, `anyOf` and the like.
    pub fn property_names(&self) -> Vec<&str> {
        let parts = walk::possible(self.json(), [self.json()]);
        let names = parts.into_iter().flat_map(walk::properties).map(|(name, _)| name.as_str());
        names.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Gives each top-level property that is left out its `default`.
    pub fn fill_defaults(&self, value: &mut Value) {
        let (root, Some(object)) = (self.json(), value.as_object_mut()) else { return };
        for (name, property) in walk::certain(root, root).into_iter().flat_map(walk::properties) {
            if !object.contains_key(name)
                && let Some(default) = walk::certain(root, property).into_iter().find_map(|part| part.get("default"))
                // Generators write `"default": null` for "optional", even where the type allows no null.
                && !default.is_null()
            {
                object.insert(name.clone(), default.clone());
            }
        }
    }

    /// Replaces with `"***"` every part of a value that the schema may mark `writeOnly`.
    /// Gives the strings and numbers that it hid.
    pub fn mask_write_only(&self, value: &mut Value) -> Vec<String> {
        let mut hidden = Vec::new();
        // Few schemas have the keyword, and this runs for every call.
        let may_have_it = |text: &str| text.contains("writeOnly") || text.contains("\\u00");
        if self.text.as_ref().is_none_or(|text| may_have_it(text.get())) {
            walk::mask(self.json(), &walk::possible(self.json(), [self.json()]), value, &mut hidden);
        }
        hidden
    }

    pub(crate) fn describes_an_object(&self) -> bool {
        let allows_objects = match self.json().get("type") {
            Some(Value::Array(types)) => types.iter().any(|name| name == "object"),
            other => other.is_none_or(|name| name == "object"),
        };
        self.json().is_object() && allows_objects
    }

    fn compile(&self) -> Result<Validator, Problems> {
        let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
        let built = jsonschema::options().offline().with_pattern_options(patterns).build(self.json());
        built.map_err(|error| Problems::one(field_of(&error), format!("not a valid JSON Schema: {error}")))
    }

    fn refuse_unknown_names(&self, value: &Value) -> Result<(), Problems> {
        let parts = walk::possible(self.json(), [self.json()]);
        let lists_names = parts.iter().any(|part| part.get("properties").is_some());
        let allows_others = parts.iter().any(|part| {
            let keywords = ["additionalProperties", "unevaluatedProperties", "patternProperties"];
            keywords.iter().any(|keyword| part.get(keyword).is_some_and(|allowed| allowed != false))
        });
        let Some(object) = value.as_object().filter(|_| lists_names && !allows_others) else { return Ok(()) };
        let is_known = |name: &str| {
            parts.iter().any(|part| {
                part["properties"].get(name).is_some()
                    || part["required"].as_array().is_some_and(|required| required.iter().any(|known| known == name))
            })
        };
        let mut problems = Problems::default();
        for name in object.keys().filter(|name| !is_known(name)).take(MAX_PROBLEMS) {
            problems.add("", unknown("property", name, self.property_names()));
        }
        problems.into_result()
    }
}

fn field_of(error: &ValidationError<'_>) -> String {
    error.instance_path().as_str().trim_start_matches('/').replace('/', ".")
}

/// The schema of a command that takes no arguments.
impl Default for Schema {
    fn default() -> Self {
        Self { text: None, json: OnceLock::new(), validator: OnceLock::new() }
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: Some(Deserialize::deserialize(deserializer)?), ..Self::default() })
    }
}
