//! `${…}` in a config's values, as Claude Code, Cursor and VS Code write it.

use std::collections::BTreeSet;

use switchboard_caps::Result;
use switchboard_manifests::is_key;

use super::config::Entry;
use crate::commands::{
    agent::user_home,
    mcp::{credential::is_credential, declaration::usage},
};

/// A value, in which secrets are kept apart from what may be shown.
#[derive(Clone, Default)]
pub struct Text(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Plain(String),
    /// Without a value, the operator sets it after the import.
    Secret {
        key: String,
        value: Option<String>,
    },
}

pub struct Placeholders<'a> {
    entry: &'a Entry,
    /// The variables that were taken from this shell, which the preview names.
    pub taken: BTreeSet<String>,
}

impl Text {
    pub fn plain(text: impl Into<String>) -> Self {
        Self(vec![Piece::Plain(text.into())])
    }

    /// `None` while a secret in it has no value.
    pub fn whole(&self) -> Option<String> {
        let values = self.0.iter().map(|piece| match piece {
            Piece::Plain(text) => Some(text.as_str()),
            Piece::Secret { value, .. } => value.as_deref(),
        });
        values.collect()
    }

    pub fn secrets(&self) -> impl Iterator<Item = (&String, &Option<String>)> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Plain(_) => None,
            Piece::Secret { key, value } => Some((key, value)),
        })
    }

    /// With `{key}` for each secret.
    pub fn template(&self) -> String {
        let parts = self.0.iter().map(|piece| match piece {
            Piece::Plain(text) => text.clone(),
            Piece::Secret { key, .. } => format!("{{{key}}}"),
        });
        parts.collect()
    }

    /// For a field that cannot hold a secret.
    pub fn known(&self, field: &str) -> Result<String> {
        let Some((key, value)) = self.secrets().next() else { return Ok(self.template()) };
        let problem = if value.is_some() { "looks like a credential" } else { "has no value" };
        Err(usage(format!("`{field}` needs {key}, which {problem}")).hint("write it out in a copy of the config"))
    }

    pub fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (_, Piece::Plain(more)) if more.is_empty() => {}
            (Some(Piece::Plain(text)), Piece::Plain(more)) => text.push_str(&more),
            (_, piece) => self.0.push(piece),
        }
    }
}

impl<'a> Placeholders<'a> {
    pub fn new(entry: &'a Entry) -> Self {
        Self { entry, taken: BTreeSet::new() }
    }

    /// As the config's own program would.
    pub fn expand(&mut self, text: &str) -> Result<Text> {
        if self.entry.has_placeholders { self.expand_all(text, |_| true) } else { Ok(Text::plain(text)) }
    }

    /// A value that is only a placeholder is meant as one, even where its program would not expand it.
    pub fn expand_variable(&mut self, text: &str) -> Result<Text> {
        let is_only_one = text.starts_with("${") && text.find('}') == Some(text.len() - 1);
        if is_only_one { self.expand_all(text, |_| true) } else { self.expand(text) }
    }

    /// Leaves those that name a variable of the entry's own, which a launcher such as `mcp-remote` expands itself.
    pub fn expand_argument(&mut self, text: &str) -> Result<Text> {
        let entry = self.entry;
        let is_own = |name: &str| entry.value["env"][name].as_str().is_some_and(|own| own != format!("${{{name}}}"));
        self.expand_all(text, |inside| entry.has_placeholders && !is_own(inside))
    }

    /// A variable of this shell, or a secret to be set if there is none.
    pub fn variable(&mut self, name: &str) -> Piece {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty());
        self.taken.extend(value.is_some().then(|| name.to_owned()));
        match value {
            Some(value) if !is_credential(name, &value) => Piece::Plain(value),
            value => Piece::Secret { key: key_for(name), value },
        }
    }

    fn expand_all(&mut self, mut text: &str, is_ours: impl Fn(&str) -> bool) -> Result<Text> {
        let mut expanded = Text::default();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = rest.split_once('}')
        {
            let piece = if is_ours(inside) { self.resolve(inside)? } else { None };
            expanded.push(Piece::Plain(before.into()));
            expanded.push(piece.unwrap_or_else(|| Piece::Plain(format!("${{{inside}}}"))));
            text = after;
        }
        expanded.push(Piece::Plain(text.into()));
        Ok(expanded)
    }

    /// `None` for what is no placeholder, such as a shell's `${1}`.
    fn resolve(&mut self, inside: &str) -> Result<Option<Piece>> {
        let workspace = &self.entry.workspace;
        let is_variable = |name: &str| is_key(name) && !name.starts_with(|c: char| c.is_ascii_digit());
        let plain = |text: &dyn AsRef<std::ffi::OsStr>| Piece::Plain(text.as_ref().to_string_lossy().into());
        Ok(Some(match (inside, inside.split_once(':')) {
            _ if inside.contains("${") => return Err(usage("it has one placeholder inside another")),
            ("workspaceFolder" | "workspaceRoot" | "cwd" | "CLAUDE_PROJECT_DIR", _) => plain(workspace),
            ("workspaceFolderBasename", _) => plain(&workspace.file_name().unwrap_or_default()),
            ("userHome", _) => plain(&user_home()?),
            ("pathSeparator" | "/", _) => plain(&"/"),
            (_, Some(("env", name))) if is_variable(name) => self.variable(name),
            (_, Some(("input", id))) => self.input(id),
            (_, Some((kind @ ("command" | "config" | "workspaceFolder"), _))) => {
                return Err(usage(format!("only its editor knows the value of ${{{kind}:…}}"))
                    .hint("write it out in a copy of the config"));
            }
            (_, Some((name, default))) if is_variable(name) && default.starts_with('-') => match self.variable(name) {
                Piece::Secret { value: None, .. } => known(name, &default[1..]),
                set => set,
            },
            (name, None) if is_variable(name) => self.variable(name),
            _ => return Ok(None),
        }))
    }

    /// VS Code keeps the answers to its prompts to itself, so only a default is known.
    fn input(&self, id: &str) -> Piece {
        let input = self.entry.inputs.as_array().into_iter().flatten().find(|input| input["id"] == id);
        match input.and_then(|input| Some((input["default"].as_str()?, input["password"] == true))) {
            None | Some(("", true)) => Piece::Secret { key: key_for(id), value: None },
            Some((default, true)) => Piece::Secret { key: key_for(id), value: Some(default.into()) },
            Some((default, false)) => known(id, default),
        }
    }
}

/// Whether a credential is only the mark that a README leaves for one, such as `<TOKEN>` or `your-api-key`.
pub fn is_blank(value: &str) -> bool {
    let value = value.trim().trim_start_matches("Bearer ").to_lowercase();
    (value.starts_with('<') && value.ends_with('>')) || value.starts_with("your_") || value.starts_with("your-")
}

fn known(name: &str, value: &str) -> Piece {
    match is_credential(name, value) {
        true => Piece::Secret { key: key_for(name), value: Some(value.into()) },
        false => Piece::Plain(value.into()),
    }
}

/// A name for a secret.
pub fn key_for(name: &str) -> String {
    let key: String = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let key = key.trim_start_matches('_').to_ascii_uppercase();
    if key.starts_with(|c: char| c.is_ascii_alphabetic()) { key } else { format!("KEY_{key}") }
}
