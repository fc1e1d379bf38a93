//! Text with places for secrets and settings, such as `Bearer {token}`.

use std::{fmt, str::FromStr};

use serde_json::Value;

use crate::{Config, secret::is_key, serde_as_text};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Text(String),
    /// `{key}`
    Secret(String),
    /// `{config.key}`
    Config(String),
}

/// The key in `config.key`.
pub(crate) fn config_key(placeholder: &str) -> Option<&str> {
    placeholder.strip_prefix("config.").filter(|key| is_key(key))
}

impl Template {
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Secret(key) = part { Some(key.as_str()) } else { None })
    }

    pub fn config_keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Config(key) = part { Some(key.as_str()) } else { None })
    }

    /// Fills in every place, in one pass. The error is the key of the first that has no value.
    pub fn render<'s>(&self, config: &Config, secret: impl Fn(&str) -> Option<&'s str>) -> Result<String, &str> {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Secret(key) => text.push_str(secret(key).ok_or(key.as_str())?),
                Part::Config(key) => match config.get(key).ok_or(key.as_str())? {
                    Value::String(value) => text.push_str(value),
                    value => text.push_str(&value.to_string()),
                },
            }
        }
        Ok(text)
    }
}

impl FromStr for Template {
    type Err = &'static str;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        const BRACES: &str = "braces must hold a secret's key, as in `Bearer {token}`, or `config.key`";
        if text.contains(char::is_control) {
            return Err("remove the line break or other control character");
        }
        let mut parts = Vec::new();
        while let Some(open) = text.find(['{', '}']) {
            let inside = text[open..].strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let (placeholder, rest) = inside.ok_or(BRACES)?;
            parts.push(Part::Text(text[..open].into()));
            parts.push(match config_key(placeholder) {
                Some(key) => Part::Config(key.into()),
                None if is_key(placeholder) => Part::Secret(placeholder.into()),
                None => return Err(BRACES),
            });
            text = rest;
        }
        parts.push(Part::Text(text.into()));
        Ok(Self(parts))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(text),
            Part::Secret(key) => write!(f, "{{{key}}}"),
            Part::Config(key) => write!(f, "{{config.{key}}}"),
        })
    }
}

serde_as_text!(Template);
