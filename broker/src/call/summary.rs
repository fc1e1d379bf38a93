//! What the audit log keeps of a call's arguments and result: masked first, then cut to size.

use std::collections::HashMap;

use serde_json::{Map, Value, value::RawValue};
use switchboard_caps::{Json, mask::Mask};
use switchboard_manifests::Command;

const BUDGET_BYTES: usize = 4 << 10;
const MAX_STRING_BYTES: usize = 1 << 10;
/// What a value costs besides its text.
const OVERHEAD_BYTES: usize = 4;

pub fn receipt(command: &Command, result: &Json, mask: &Mask) -> Option<Value> {
    command.receipt.first()?;
    let fields: HashMap<String, &RawValue> = serde_json::from_str(result.as_str()).ok()?;
    let field = |name: &String| Some((name.clone(), serde_json::from_str(fields.get(name)?.get()).ok()?));
    Some(capped(&Value::Object(command.receipt.iter().filter_map(field).collect()), mask))
}

pub fn capped(value: &Value, mask: &Mask) -> Value {
    Budget { left: BUDGET_BYTES, mask }.value(value)
}

struct Budget<'a> {
    left: usize,
    mask: &'a Mask,
}

impl Budget<'_> {
    fn value(&mut self, value: &Value) -> Value {
        self.left = self.left.saturating_sub(OVERHEAD_BYTES);
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => {
                let mut kept: Vec<_> =
                    items.iter().map_while(|item| (self.left > 0).then(|| self.value(item))).collect();
                kept.extend(more(items.len() - kept.len()));
                kept.into()
            }
            Value::Object(fields) => {
                let field = |(key, value): (&String, _)| (self.left > 0).then(|| (self.text(key), self.value(value)));
                let kept: Vec<_> = fields.iter().map_while(field).collect();
                let rest = more(fields.len() - kept.len()).map(|more| ("…".to_owned(), more));
                Value::Object(Map::from_iter(kept.into_iter().chain(rest)))
            }
            Value::Number(number) if self.mask.finds(number.to_string().as_bytes()) => {
                switchboard_caps::mask::MASK.into()
            }
            _ => value.clone(),
        }
    }

    fn text(&mut self, text: &str) -> String {
        let text = self.mask.clip(text, MAX_STRING_BYTES);
        self.left = self.left.saturating_sub(text.len());
        text
    }
}

fn more(count: usize) -> Option<Value> {
    (count > 0).then(|| format!("… {count} more").into())
}
