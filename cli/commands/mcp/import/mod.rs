//! `mcp import`: the servers in other programs' configs become plugins.
//!
//! Invariant: a config is only read, an installed plugin is never changed, and no message quotes a config's values.

mod arguments;
mod config;
mod entry;
mod fields;
mod placeholders;

use std::{collections::HashSet, path::PathBuf};

use clap::Args;
use serde_json::json;
use switchboard_caps::{
    Code, Error, Result,
    text::{clip, harmless_line},
};
use switchboard_manifests::Name;

use self::{config::Entry, entry::Imported};
use super::declaration::{Declaration, usage};
use crate::{
    commands::{
        install::{self, barrier::Consent},
        is_built_in,
    },
    daemon::{Connection, ask, context},
    output::{self, count},
};

/// Leaves room for a number after it.
const MAX_NAME_CHARS: usize = 56;
const MAX_LABEL_BYTES: usize = 100;

#[derive(Args)]
pub struct Command {
    /// A config, in JSON or TOML. Without one: those of each known program, for you and for this folder
    file: Option<PathBuf>,
    /// Import only the server of this name. May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Accept each preview without being asked
    #[arg(short, long)]
    yes: bool,
}

struct Import {
    connection: Connection,
    consent: Consent,
    json: bool,
    /// The servers that have been dealt with, each under the name that it was given.
    seen: Vec<Declaration>,
    taken: HashSet<Name>,
}

pub async fn run(Command { file, only, yes }: Command, json: bool) -> Result<()> {
    let connection = install::operator().await?;
    let (mut entries, mut failures) = (Vec::new(), Vec::new());
    for path in file.clone().map_or_else(config::known, |file| Ok(vec![file]))? {
        match config::read(&path) {
            Ok(found) => entries.extend(found),
            Err(error) => failures.push(error),
        }
    }
    for name in only.iter().filter(|name| entries.iter().all(|entry| entry.name != **name)) {
        let known = entries.iter().map(|entry| entry.name.as_str());
        failures.push(usage(format!("no config has a server named {name:?}")).suggest(name, known, "leave out --only"));
    }
    if entries.is_empty() && failures.is_empty() {
        let place = file.map_or("the configs of the known programs".into(), |file| file.display().to_string());
        return Err(Error::new(Code::NotFound, format!("there is no MCP server in {place}"))
            .hint("name a file that has `mcpServers`, `servers` or `mcp_servers`"));
    }

    let consent = Consent { yes, inherit: false };
    let mut import = Import { connection, consent, json, seen: Vec::new(), taken: HashSet::new() };
    let mut unconfirmed = 0;
    for entry in entries.iter().filter(|entry| only.is_empty() || only.contains(&entry.name)) {
        match import.entry(entry).await {
            Ok(None) => {}
            Ok(Some(reason)) => report_skipped(entry, &reason, json),
            Err(error) if error.code == Code::Cancelled => report_skipped(entry, "you declined it", json),
            Err(error) if error.code == Code::NeedsConfirmation => unconfirmed += 1,
            Err(error) => {
                failures.push(Error { message: format!("{} was not imported: {error}", label(entry)), ..error });
            }
        }
    }
    if unconfirmed > 0 {
        let message = format!("importing {} needs confirmation", count(unconfirmed, "server"));
        let hint = "a person who accepts the previews can repeat the command with --yes, and pick with --only";
        failures.push(Error::new(Code::NeedsConfirmation, message).hint(hint));
    }
    install::conclude(failures, json)
}

impl Import {
    /// Gives the reason, if the entry is left out on purpose.
    async fn entry(&mut self, entry: &Entry) -> Result<Option<String>> {
        if entry.is_disabled() {
            return Ok(Some("it is disabled there".into()));
        }
        if entry.is_switchboard() {
            return Ok(Some("it is Switchboard itself".into()));
        }
        let Imported { mut declaration, mut warnings } = entry::declare(entry, plugin_name(&entry.name))?;
        if let Some(first) = self.seen.iter().find(|seen| seen.is_same(&declaration)) {
            return Ok(Some(format!("it is the same server as {}", first.name)));
        }
        let wanted = declaration.name.clone();
        let is_installed = self.choose_name(&mut declaration).await?;
        self.seen.push(declaration.clone());
        if is_installed {
            return Ok(Some(format!("it is already installed as {}, which is left as it is", declaration.name)));
        }
        if declaration.name != wanted {
            warnings.push(format!("The name {wanted} is taken, so this one is {}", declaration.name));
        }
        if !self.json {
            output::notice(format_args!("\nFrom {}:", label(entry)));
        }
        super::add::add(&self.connection, declaration, warnings, self.consent, self.json).await.map(|()| None)
    }

    /// Gives it the first name that is free or already its own, and says which of the two.
    async fn choose_name(&mut self, declaration: &mut Declaration) -> Result<bool> {
        let (stem, source) = (declaration.name.clone(), declaration.source());
        for number in 1.. {
            let name =
                if number == 1 { stem.clone() } else { format!("{stem}-{number}").parse().expect("it has room") };
            if is_built_in(name.as_str()) || self.taken.contains(&name) {
                continue;
            }
            // What an uninstall kept counts too, since another source would delete it.
            let installation = ask(self.connection.operator().installation(context(), name.clone())).await?;
            if installation.as_ref().is_none_or(|installation| installation.source == source) {
                self.taken.insert(name.clone());
                declaration.name = name;
                return Ok(installation.is_some_and(|installation| installation.current.is_some()));
            }
        }
        unreachable!("numbers do not run out")
    }
}

/// `GitHub MCP` becomes `github-mcp`.
fn plugin_name(given: &str) -> Name {
    let lower = given.to_ascii_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name = format!("{:.MAX_NAME_CHARS$}", words.collect::<Vec<_>>().join("-").trim_start_matches(['_', '-']));
    name.parse().or_else(|_| "mcp-server".parse()).expect("the second is a valid name")
}

fn label(entry: &Entry) -> String {
    format!("{:?} in {}", clip(&entry.name, MAX_LABEL_BYTES), entry.file.display())
}

fn report_skipped(entry: &Entry, reason: &str, json: bool) {
    let file = entry.file.to_string_lossy();
    match json {
        true => output::json(&json!({ "server": entry.name, "file": file, "status": "skipped", "reason": reason })),
        false => output::line(harmless_line(&format!("Skipped {}: {reason}.", label(entry)))),
    }
}
