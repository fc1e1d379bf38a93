//! A server's command line, which is shown in full and so can hold no secret.

use std::collections::BTreeMap;

use switchboard_caps::{Error, Result};
use switchboard_manifests::is_key;

use super::placeholders::{Text, is_blank};
use crate::commands::mcp::{
    credential::{is_credential, is_in_argument, is_loader},
    declaration::usage,
};

/// A command line with no credential in it.
pub struct Cleaned {
    pub command: Vec<String>,
    /// The variables that a container takes its credentials from.
    pub secrets: BTreeMap<String, Option<String>>,
}

pub fn clean(program: String, arguments: Vec<Text>) -> Result<Cleaned> {
    let is_container = ["docker", "podman"].iter().any(|name| program.rsplit('/').next() == Some(name));
    let (mut command, mut secrets, mut flag) = (vec![program], BTreeMap::new(), String::new());
    for (index, argument) in arguments.iter().enumerate() {
        let (text, has_secret) = (argument.template(), argument.secrets().next().is_some());
        // A container gets `-e NAME` from the environment, so that one need not be an argument at all.
        if is_container
            && (flag == "-e" || flag == "--env")
            && let Some((name, value)) = text.split_once('=').filter(|(name, _)| is_key(name) && !is_loader(name))
            && (has_secret || (is_credential(name, value) && !value.starts_with("${")))
        {
            let value = argument.whole().map(|whole| whole[name.len() + 1..].to_owned());
            secrets.insert(name.to_owned(), value.filter(|value| !is_blank(value)));
            command.push(name.into());
        } else if let Some((key, _)) = argument.secrets().find(|(_, value)| value.is_none()) {
            return Err(refusal(index, &format!("needs {key}, which has no value")));
        } else if has_secret || is_in_argument(&flag, &text) {
            return Err(refusal(index, "seems to hold a credential"));
        } else {
            command.push(text.clone());
        }
        flag = text;
    }
    Ok(Cleaned { command, secrets })
}

fn refusal(index: usize, problem: &str) -> Error {
    usage(format!("its argument {} {problem}, and a secret is never put in a server's arguments", index + 1)).hint(
        "most servers can read it from a variable: use `switchboard mcp add <name> --secret-env NAME -- <command>`, \
         or write the argument out there if it is no secret",
    )
}
