//! JSON on the wire.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Code, Error, Result, settings::Settings};

/// JSON text. Coming from a peer, it is only a claim until [`Json::check`] or [`Json::parse`] accepts it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub String);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).expect("our types have only string keys"))
    }

    pub fn null() -> Self {
        Self("null".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(not_json)
    }

    /// Accepts one JSON value within the limits, without building it. `what` names it in a refusal.
    pub fn check(&self, what: &str, settings: &Settings) -> Result<()> {
        self.check_limits(what, settings)?;
        self.parse::<serde::de::IgnoredAny>().map(drop)
    }

    /// Refuses text that is too long or nests too deeply.
    pub fn check_limits(&self, what: &str, settings: &Settings) -> Result<()> {
        settings.json_size.check(what, self.0.len() as u64)?;
        settings.json_depth.check(&format!("the nesting of {what}"), depth(self.0.as_bytes()))
    }
}

fn not_json(error: serde_json::Error) -> Error {
    Error::new(Code::InvalidArguments, format!("not valid JSON: {error}"))
}

/// The deepest nesting of brackets outside strings.
fn depth(json: &[u8]) -> u64 {
    let (mut open, mut deepest, mut at) = (0u64, 0, 0);
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b'[' | b'{' => {
                open += 1;
                deepest = deepest.max(open);
            }
            b']' | b'}' => open = open.saturating_sub(1),
            b'"' => at = end_of_string(json, at),
            _ => {}
        }
    }
    deepest
}

fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use super::depth;

    #[test]
    fn brackets_count_only_outside_strings() {
        assert_eq!(depth(br#"[{"a":[1]},[]]"#), 3);
        assert_eq!(depth(br#"["[[\"[[", "\\", []]"#), 2);
        assert_eq!(depth(br#""\"#), 0);
    }
}
