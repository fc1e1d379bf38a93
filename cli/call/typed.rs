//! Typed words into JSON. The schema picks the type, and numbers stay text so that no digit changes.

use serde_json::value::{RawValue, to_raw_value};
use switchboard_caps::{Code, Error, Result, text::clip};

use super::shape::{Kinds, Shape};

pub type Raw = Box<RawValue>;

/// The value of a property that was given these words, one for each time that its flag came.
pub fn value(label: &str, shape: &Shape, words: &[String]) -> Result<Raw> {
    match words {
        [word] if !shape.kinds.array => single(label, shape.kinds, word),
        [word] => {
            let item = shape.item().kinds;
            if let Some(array) = whole_array(item, word) {
                return Ok(array);
            }
            let alone = single(label, Kinds { array: false, ..shape.kinds }, word);
            alone.or_else(|_| Ok(raw(&[single(label, item, word)?])))
        }
        _ if shape.kinds.array => {
            let item = shape.item().kinds;
            Ok(raw(&words.iter().map(|word| single(label, item, word)).collect::<Result<Vec<_>>>()?))
        }
        _ => Err(Error::new(Code::Usage, format!("{label} takes one value, and was given {}", words.len()))),
    }
}

pub fn raw(value: &impl serde::Serialize) -> Raw {
    to_raw_value(value).expect("strings, and collections of JSON, are JSON")
}

/// A JSON array stands for all the items, unless its own items are of the wrong kind, as in the text `[1]`.
fn whole_array(item: Kinds, word: &str) -> Option<Raw> {
    let items: Vec<&RawValue> = serde_json::from_str(word).ok()?;
    items.iter().all(|value| item.allows(value.get())).then(|| raw(&items))
}

fn single(label: &str, kinds: Kinds, word: &str) -> Result<Raw> {
    // Where any text will do, a scalar is text whatever it looks like.
    let scalars = !kinds.text && !kinds.file;
    let others = Kinds {
        object: kinds.object,
        array: kinds.array,
        integer: scalars && kinds.number(),
        boolean: scalars && kinds.boolean,
        null: kinds.null && !kinds.string(),
        ..Kinds::default()
    };
    let parsed = serde_json::from_str::<Raw>(word);
    match parsed {
        Ok(json) if others.allows(json.get()) => Ok(json),
        _ if kinds.string() => Ok(raw(&word)),
        _ if let Some(number) = loose_number(word).filter(|_| kinds.number()) => Ok(number),
        Err(error) if kinds.object || kinds.array => {
            Err(Error::new(Code::InvalidArguments, format!("{label} takes {}: {error}", expected(kinds))))
        }
        _ => {
            let message = format!("{label} takes {}, not {:?}", expected(kinds), clip(word, 60));
            Err(Error::new(Code::InvalidArguments, message))
        }
    }
}

/// Numbers as people write them and JSON does not: `+5`, `007`, `.5`.
fn loose_number(word: &str) -> Option<Raw> {
    let word = word.trim();
    let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let sign = if word.starts_with('-') { "-" } else { "" };
    let digits = digits.trim_start_matches('0');
    let zero = if digits.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    RawValue::from_string(format!("{sign}{zero}{digits}")).ok()
}

fn expected(kinds: Kinds) -> String {
    let names = [
        (kinds.integer && !kinds.decimal, "an integer"),
        (kinds.decimal, "a number"),
        (kinds.boolean, "true or false"),
        (kinds.object, "a JSON object"),
        (kinds.array, "a JSON array"),
    ];
    names.into_iter().filter_map(|(allowed, name)| allowed.then_some(name)).collect::<Vec<_>>().join(" or ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// JavaScript would round these, so no plugin could show them to an end-to-end test.
    #[test]
    fn no_digit_of_a_number_changes() {
        for (schema, word, sent) in [
            (json!({ "type": "integer" }), "123456789012345678901234567890", "123456789012345678901234567890"),
            (json!({ "type": "integer" }), "+009007199254740993", "9007199254740993"),
            (json!({ "type": "number" }), "1234.5600", "1234.5600"),
            (json!({ "type": "number" }), "-0.10000000000000000001", "-0.10000000000000000001"),
            (json!({ "type": "array" }), "[1.10, 18446744073709551617]", "[1.10,18446744073709551617]"),
            (json!({ "type": "object" }), r#"{"a":1e-400}"#, r#"{"a":1e-400}"#),
        ] {
            assert_eq!(value("--x", &Shape::of(&schema), &[word.into()]).unwrap().get(), sent);
        }
    }

    #[test]
    fn what_only_looks_like_a_number_is_refused() {
        for word in ["", ".", "-", "1,000", "0x10", "1_000", "NaN", "--1", "1 2"] {
            assert!(value("--x", &Shape::of(&json!({ "type": "number" })), &[word.into()]).is_err(), "{word}");
        }
    }
}
