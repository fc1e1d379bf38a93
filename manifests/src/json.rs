//! JSON files as people save them, read so that no two programs could understand them differently.

use std::{collections::HashSet, fmt};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::Problems;

/// Accepts a byte-order mark, refuses a repeated key, and names the line of a fault.
pub fn parse(bytes: &[u8]) -> Result<Value, Problems> {
    let text = text(bytes)?;
    serde_json::from_str::<Unambiguous>(text).and_then(|_| serde_json::from_str(text)).map_err(syntax)
}

/// A file's text, without its byte-order mark.
pub fn text(bytes: &[u8]) -> Result<&str, Problems> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        Problems::one("", format!("line {line} is not UTF-8 text: save the file as UTF-8"))
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

pub(crate) fn syntax(error: serde_json::Error) -> Problems {
    Problems::one("", format!("not valid JSON: {error}"))
}

/// Any JSON value in which no object has a key twice.
struct Unambiguous;

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Unambiguous {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            // serde_json reads an object with such a key as the JSON inside its string.
            if key.starts_with("$serde_json::") {
                return Err(A::Error::custom(format!("the key {key:?} is reserved")));
            }
            if let Some(key) = seen.replace(key) {
                return Err(A::Error::custom(format!("the key {key:?} is given twice")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}
