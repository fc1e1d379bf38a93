//! The files in a plugin's `types` folder, which editors and `tsc` read. Its argument types come from its manifest.

use std::{collections::BTreeMap, path::Path};

use heck::ToUpperCamelCase;
use itertools::Itertools;
use serde_json::Value;
use switchboard_caps::{Json, Result};
use switchboard_manifests::{Manifest, Schema};
use switchboard_registry_tools::read_at_most;

use crate::{
    Folder, saving,
    scaffold::{self, Files},
};

pub const COMMANDS: &str = "types/commands.d.ts";
/// The same for every plugin.
const SHARED: [(&str, &str); 3] = [
    ("types/host.d.ts", include_str!("../../../worker/types/host.d.ts")),
    ("types/test.d.ts", include_str!("../types/test.d.ts")),
    ("types/manifest.schema.json", include_str!("../types/manifest.schema.json")),
];
const ANYTHING: &str = "unknown";

pub fn files(manifest: &Manifest) -> Files {
    SHARED.into_iter().map(|(path, text)| (path, text.into())).chain([(COMMANDS, commands(manifest))]).collect()
}

/// Writes the argument types, and renews the other files where the folder has them.
pub fn renew(dir: &Path, manifest: &Manifest) -> Result<Vec<&'static str>> {
    write(dir, manifest, |path| path == COMMANDS || dir.join(path).exists())
}

pub fn write_all(dir: &Path, manifest: &Manifest) -> Result<Vec<&'static str>> {
    write(dir, manifest, |_| true)
}

fn write(dir: &Path, manifest: &Manifest, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<&'static str>> {
    let wanted: Files = files(manifest).into_iter().filter(|(path, _)| is_wanted(path)).collect();
    scaffold::write(dir, &wanted)?;
    Ok(wanted.into_keys().collect())
}

/// Whether the folder has argument types, and they are not those of its manifest.
pub(crate) fn are_behind(folder: &Folder) -> Result<bool> {
    let (path, fresh) = (folder.path().join(COMMANDS), commands(folder.manifest()));
    saving::refuse_links(folder.path(), &path)?;
    // With room for a byte order mark and CRLF.
    let Some(saved) = read_at_most(&path, 2 * fresh.len() as u64)? else { return Ok(false) };
    Ok(String::from_utf8_lossy(&saved).trim_start_matches('\u{feff}').lines().ne(fresh.lines()))
}

fn commands(manifest: &Manifest) -> String {
    let mut aliases = Vec::new();
    let mut type_of = |schema: &Schema, indent| {
        Translator { root: schema.json(), named: BTreeMap::new(), aliases: &mut aliases }
            .translate(schema.json(), indent)
    };
    let args: String = (manifest.commands.iter())
        .map(|(name, it)| format!("{}  {}: {};\n", comment(&it.description, "  "), key(name), type_of(&it.input, "  ")))
        .collect();
    let config = manifest.config.as_ref().map_or_else(|| "Record<string, never>".into(), |it| type_of(it, ""));
    let aliases: String = aliases.iter().map(|(name, definition)| format!("\ntype {name} = {definition};\n")).collect();
    format!(
        "// Made from manifest.json by `switchboard plugin types`.

import type {{ Host as AnyHost }} from \"switchboard\";

/** Each command's arguments. */
export interface Args {{
{args}}}

/** The instance's settings. */
export type Config = {config};

export interface Host extends AnyHost {{
  readonly config: Config;
}}

/** The default export. */
export interface Plugin {{
  commands: {{ [Name in keyof Args]: (args: Args[Name], host: Host) => unknown }};
}}
{aliases}"
    )
}

/// Turns one JSON Schema into TypeScript. What a type cannot say, such as a pattern, it leaves out.
struct Translator<'a> {
    root: &'a Value,
    /// The alias for each `$ref`.
    named: BTreeMap<&'a str, String>,
    aliases: &'a mut Vec<(String, String)>,
}

impl<'a> Translator<'a> {
    fn translate(&mut self, schema: &'a Value, indent: &str) -> String {
        if schema == false {
            return "never".into();
        }
        let mut parts = vec![self.own_type(schema, indent)];
        parts.extend(schema["$ref"].as_str().map(|reference| self.alias(reference)));
        parts.extend(list(&schema["allOf"]).iter().map(|part| self.translate(part, indent)));
        for choices in ["anyOf", "oneOf"].map(|keyword| list(&schema[keyword])).into_iter().filter(|it| !it.is_empty())
        {
            parts.push(choices.iter().map(|choice| self.translate(choice, indent)).unique().join(" | "));
        }
        parts.retain(|part| part != ANYTHING);
        match &parts[..] {
            [] => ANYTHING.into(),
            [only] => only.clone(),
            _ => parts.iter().map(|part| format!("({part})")).join(" & "),
        }
    }

    fn own_type(&mut self, schema: &'a Value, indent: &str) -> String {
        let constants = schema.get("const").map_or(list(&schema["enum"]), std::slice::from_ref);
        if !constants.is_empty() {
            return constants.iter().join(" | ");
        }
        let kinds = match &schema["type"] {
            Value::Null if schema.get("properties").is_some() => vec!["object"],
            Value::Null if schema.get("items").is_some() => vec!["array"],
            Value::Null => return ANYTHING.into(),
            Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect(),
            kind => kind.as_str().into_iter().collect(),
        };
        let types = kinds.into_iter().map(|kind| match kind {
            "object" => self.object(schema, indent),
            "array" if schema.get("prefixItems").is_some() => "unknown[]".into(),
            "array" => match self.translate(&schema["items"], indent) {
                item if item.chars().all(char::is_alphanumeric) => format!("{item}[]"),
                item => format!("Array<{item}>"),
            },
            "string" if schema["format"] == "binary" => "File".into(),
            "integer" => "number".into(),
            other => other.into(),
        });
        types.unique().join(" | ")
    }

    fn object(&mut self, schema: &'a Value, indent: &str) -> String {
        let others = &schema["additionalProperties"];
        let Some(properties) = schema["properties"].as_object().filter(|it| !it.is_empty()) else {
            let has_patterns = schema.get("patternProperties").is_some();
            return format!(
                "Record<string, {}>",
                self.translate(if has_patterns { &Value::Null } else { others }, indent)
            );
        };
        let inner = format!("{indent}  ");
        let mut text = "{\n".to_owned();
        for (name, property) in properties {
            let optional = if list(&schema["required"]).iter().any(|required| required == name) { "" } else { "?" };
            text += &comment(property["description"].as_str().unwrap_or_default(), &inner);
            text += &format!("{inner}{}{optional}: {};\n", key(name), self.translate(property, &inner));
        }
        if !(others.is_null() || others == false) || schema.get("patternProperties").is_some() {
            text += &format!("{inner}[other: string]: unknown;\n");
        }
        format!("{text}{indent}}}")
    }

    /// A reference gets a name, so that a schema may refer to itself.
    fn alias(&mut self, reference: &'a str) -> String {
        if let Some(name) = self.named.get(reference) {
            return name.clone();
        }
        let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)) else {
            return ANYTHING.into();
        };
        let mut word = reference.rsplit('/').next().unwrap_or_default().to_upper_camel_case();
        word.retain(|c| c.is_ascii_alphanumeric());
        let place = self.aliases.len();
        let name = format!("Part{place}{word}");
        self.named.insert(reference, name.clone());
        self.aliases.push((name.clone(), String::new()));
        self.aliases[place].1 = self.translate(target, "");
        name
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn key(name: &str) -> String {
    let is_word =
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word { name.into() } else { Json::of(&name).0 }
}

fn comment(text: &str, indent: &str) -> String {
    let line = text.lines().next().unwrap_or_default().replace("*/", "*\\/");
    if line.is_empty() { line } else { format!("{indent}/** {line} */\n") }
}
