//! An entry's fields. serde's errors would quote the value at fault, which may be a token.

use std::path::Path;

use serde_json::Value;
use switchboard_caps::Result;

use super::config;
use crate::commands::mcp::declaration::usage;

/// The first of several spellings that the entry has. Each is a path with dots.
pub fn text(entry: &Value, spellings: &[&str]) -> Result<Option<String>> {
    let find = |name: &str| name.split('.').try_fold(entry, |value, key| value.get(key)).filter(|it| !it.is_null());
    let found = spellings.iter().find_map(|name| Some(scalar(find(name)?, name)));
    Ok(found.transpose()?.filter(|text| !text.trim().is_empty()))
}

pub fn list(value: &Value, field: &str) -> Result<Vec<String>> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.iter().map(|item| scalar(item, field)).collect(),
        _ => Err(usage(format!("`{field}` must be a list"))),
    }
}

/// Leaves out what is `null`, which is how VS Code unsets a variable.
pub fn pairs(entry: &Value, field: &str) -> Result<Vec<(String, String)>> {
    match &entry[field] {
        Value::Null => Ok(Vec::new()),
        Value::Object(pairs) => {
            let given = pairs.iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| Ok((name.clone(), scalar(value, &format!("{field}.{name}"))?))).collect()
        }
        _ => Err(usage(format!("`{field}` must be an object of names and values"))),
    }
}

/// A decimal is refused, since its digits may not be those that were typed.
fn scalar(value: &Value, field: &str) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(usage(format!("`{field}` must hold text, in quotes"))),
    }
}

/// The `NAME=value` lines of an `envFile`. Nothing in a value is expanded, so a `$` in a password stays one.
pub fn env_file(path: &Path) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    for (number, line) in (1..).zip(config::text(path)?.lines().map(str::trim)) {
        if !line.is_empty() && !line.starts_with('#') {
            let unclear = || usage(format!("line {number} of {} is not NAME=value on one line", path.display()));
            pairs.push(assignment(line).ok_or_else(unclear)?);
        }
    }
    Ok(pairs)
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let value = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let (inside, rest) = value.trim_start()[1..].split_once(quote)?;
            (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(())?;
            if quote == '"' { inside.replace("\\n", "\n") } else { inside.into() }
        }
        _ => value.split(" #").next()?.trim().into(),
    };
    Some((name.trim().into(), value))
}
