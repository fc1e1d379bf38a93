//! Takes `writeOnly` values out of a recorded call, and leaves what its schemas accept, so that it can be replayed.

use serde_json::Value;
use switchboard_caps::{Secret, mask::MASK};
use switchboard_manifests::Schema;

/// What a text is filled with where its schema refuses the mask.
const FILLERS: [&str; 4] = ["*", "x", "X", "1"];

/// Gives the values that it hid.
pub fn hide(schema: &Schema, value: &mut Value) -> Vec<Secret> {
    let given = value.clone();
    let hidden = schema.mask_write_only(value);
    if *value != given && schema.validate(value).is_err() {
        let mut tries = FILLERS.into_iter().map(|filler| fill(value, &given, filler));
        if let Some(fitting) = tries.find(|it| schema.validate(it).is_ok()) {
            *value = fitting;
        }
    }
    hidden.into_iter().map(Secret::new).collect()
}

/// `masked`, with a value of the same type and length as the given one in the place of each mask.
fn fill(masked: &Value, given: &Value, filler: &str) -> Value {
    let inner = |part: Option<&Value>, given| fill(part.unwrap_or(masked), given, filler);
    match given {
        Value::Object(fields) => fields.iter().map(|(key, field)| (key, inner(masked.get(key), field))).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| inner(masked.get(at), item)).collect(),
        _ if masked != MASK => masked.clone(),
        Value::String(text) => filler.repeat(text.chars().count()).into(),
        Value::Number(number) => {
            let digits = number.to_string().bytes().take_while(u8::is_ascii_digit).count();
            "1".repeat(digits).parse::<u64>().unwrap_or(1).into()
        }
        Value::Bool(_) => false.into(),
        Value::Null => Value::Null,
    }
}
