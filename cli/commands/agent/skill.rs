//! The skill's file. Its last line is a digest of the rest, which tells an older version from a person's edit.

use std::{fs, path::Path};

use serde::Serialize;
use switchboard_broker::home::{io_error, read_if_present, replace_file};
use switchboard_caps::Result;
use switchboard_manifests::Digest;

const SKILL: &str = include_str!("SKILL.md");
const SEAL: &str = "<!-- Written by `switchboard agent setup`: ";

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Written {
    Created,
    Unchanged,
    Updated,
    /// It has a person's changes, and was left alone.
    Kept,
    Replaced {
        backup: String,
    },
}

pub fn write(path: &Path, force: bool) -> Result<Written> {
    let new = sealed(SKILL);
    let written = match read_if_present(path)? {
        None => Written::Created,
        Some(old) => match String::from_utf8_lossy(&old).replace("\r\n", "\n") {
            text if text == new => return Ok(Written::Unchanged),
            text if text.split_once(SEAL).is_some_and(|(body, _)| sealed(body) == text) => Written::Updated,
            _ if force => Written::Replaced { backup: back_up(path, &old)? },
            _ => return Ok(Written::Kept),
        },
    };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(io_error("create", folder))?;
    replace_file(path, new.as_bytes()).map(|()| written)
}

fn sealed(body: &str) -> String {
    format!("{body}{SEAL}{:.16} -->\n", Digest::of(body.as_bytes()))
}

/// Never over an earlier backup.
fn back_up(path: &Path, content: &[u8]) -> Result<String> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    let backup = names.find(|name| fs::symlink_metadata(name).is_err()).expect("numbers do not run out");
    replace_file(&backup, content).map(|()| backup.display().to_string())
}
