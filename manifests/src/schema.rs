//! JSON Schemas for a command's arguments and an instance's settings.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Problem, Problems};

const MAX_PROBLEMS: usize = 10;

/// A schema whose validator is built on first use.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Value,
    #[serde(skip)]
    validator: OnceLock<Result<Arc<jsonschema::Validator>, Problems>>,
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json, validator: OnceLock::new() }
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Checks a value. The messages never quote it, since it may be a password.
    pub fn validate(&self, value: &Value) -> Result<(), Problems> {
        let validator = self.validator.get_or_init(|| {
            let options = jsonschema::options().offline();
            options.build(&self.json).map(Arc::new).map_err(|error| Problems::one("", error.to_string()))
        });
        let validator = validator.as_ref().map_err(Clone::clone)?;
        if validator.is_valid(value) {
            return Ok(());
        }
        let problems = validator.iter_errors(value).take(MAX_PROBLEMS).map(|error| Problem {
            field: error.instance_path().as_str().trim_start_matches('/').replace('/', "."),
            message: error.masked().to_string(),
        });
        Err(Problems(problems.collect()))
    }
}

/// The schema of a command that takes no arguments.
impl Default for Schema {
    fn default() -> Self {
        Self::new(json!({ "type": "object", "properties": {}, "additionalProperties": false }))
    }
}
