//! A server's rights, and the changes to its pins, in words.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Server, Tool};
use crate::{Manifest, Right};

pub(crate) fn rights(server: &Server) -> Vec<Right> {
    let mut rights = Vec::new();
    if !server.command.is_empty() {
        let line = server.command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        let folder = server.cwd.as_deref().map_or("your home folder".into(), quoted);
        rights.push(Right::RunServer(format!("`{line}` in {folder}")));
    }
    let variables = server.env.iter().map(|(name, value)| format!("the variable {name}={}", quoted(value)));
    let secrets = server.secret_env.iter().map(|name| format!("the secret `{name}`, as a variable"));
    let headers = server.headers.iter().map(|(name, value)| format!("the header {name}: {value}"));
    let login = server.oauth.iter().map(|login| format!("the login settings {}", json!(login)));
    rights.extend(variables.chain(secrets).chain(headers).chain(login).map(Right::GiveServer));
    rights.extend(server.url.iter().map(|url| Right::UseServer(url.to_string())));
    rights
}

/// A line for each tool that is new or gone, and for each value that differs in another. Nothing is cut
/// short, since the end of a long description is just where an instruction would hide.
pub(crate) fn changed_tools(old: &Manifest, new: &Manifest) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, tool) in new.pins().iter().flat_map(|pins| &pins.tools) {
        match old.pinned_tool(name) {
            None => lines.push(introduced(name, tool)),
            Some(pin) => compare(&format!("Tool {name}:"), "", &json!(pin), &json!(tool), &mut lines),
        }
    }
    let pinned = old.pins().into_iter().flat_map(|pins| pins.tools.keys());
    lines.extend(pinned.filter(|name| new.pinned_tool(name).is_none()).map(|name| format!("Tool {name} is gone")));
    lines
}

fn introduced(name: &str, tool: &Tool) -> String {
    let kind = if tool.is_read_only() { "reads" } else { "writes" };
    format!("New tool {name} ({kind}): {}", json!(tool))
}

fn compare(label: &str, path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after)) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                match (before.get(key), after.get(key)) {
                    (Some(old), Some(new)) => compare(label, &path, old, new, lines),
                    (None, Some(new)) => lines.push(format!("{label} {path} is new: {new}")),
                    (_, None) => lines.push(format!("{label} {path} is gone")),
                }
            }
        }
        _ => lines.push(format!("{label} {path} was {old} and is now {new}")),
    }
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "@%+=:,./_-".contains(c));
    if is_plain { word.into() } else { format!("{word:?}") }
}
