//! `registry`: use registries, and make one.

mod added;
mod catalogue;
mod download;
mod location;
mod publish;
mod search;

use std::path::PathBuf;

pub use added::{BUNDLED, Registries};
pub use catalogue::Catalogue;
use clap::Subcommand;
use location::Location;
use serde_json::json;
use switchboard_caps::{Result, settings::Settings, text::harmless_line};
use switchboard_manifests::Name;
use switchboard_registry_tools::{PublicKey, Trust};

use super::install::operator;
use crate::{
    daemon::{ask, context},
    output::{self, Table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Add a registry, and pin its publisher's key
    Add {
        name: Name,
        #[arg(value_name = "URL|DIR")]
        location: Location,
        /// The publisher's public key
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
    /// Show the added registries, and any installed version that one has withdrawn
    List,
    /// Forget a registry. Its plugins stay installed
    Remove { name: String },
    /// Find plugins to install, in the bundled catalogue and the added registries
    Search(search::Command),
    /// Check a registry's signature, its expiry and every package in it
    Verify {
        #[arg(value_name = "URL|DIR")]
        location: Location,
        /// The publisher's public key
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
    #[command(flatten)]
    Publish(publish::Command),
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    match command {
        Command::Add { name, location, key } => {
            let key = PublicKey::read(&key)?;
            let Catalogue { location, index, trust, .. } =
                Registries::of(&operator().await?).add(&name, location, key).await?;
            let (key, versions) = (trust.key, index.entries().len());
            let sentence = format!("Added {name} ({location}), pinned to the key {key}. Versions listed: {versions}.");
            report(json, json!({ "name": name, "location": location, "key": key, "versions": versions }), sentence);
            Ok(())
        }
        Command::List => list(json).await,
        Command::Remove { name } => {
            Registries::of(&operator().await?).remove(&name).await?;
            let sentence = format!("Removed {name}. Its plugins stay installed, and get no updates.");
            report(json, json!({ "name": name, "status": "removed" }), sentence);
            Ok(())
        }
        Command::Search(command) => search::run(command, json).await,
        Command::Verify { location, key } => verify(&location, PublicKey::read(&key)?, json).await,
        Command::Publish(command) => publish::run(command, json),
    }
}

/// One line of the result, in either form.
fn report(json: bool, value: serde_json::Value, sentence: String) {
    output::line(harmless_line(&if json { value.to_string() } else { sentence }));
}

async fn list(json: bool) -> Result<()> {
    let connection = operator().await?;
    let registries = Registries::of(&connection);
    let added = registries.read()?;
    let mut table = Table::new(&["REGISTRY", "LOCATION", "SERIAL", "KEY"]);
    for (name, added::Added { location, trust: Trust { key, serial, .. }, .. }) in &added {
        table.row([name.to_string(), location.to_string(), serial.to_string(), key.to_string()]);
        if json {
            output::json(&json!({ "name": name, "location": location, "key": key, "serial": serial }));
        }
    }
    match (json, added.is_empty()) {
        (true, _) => {}
        (false, true) => output::notice("No registry has been added. The bundled catalogue is always there."),
        (false, false) => output::line(table.take_lines().join("\n")),
    }
    registries.warn_of_withdrawals(&ask(connection.caller().plugins(context())).await?);
    Ok(())
}

async fn verify(location: &Location, key: PublicKey, json: bool) -> Result<()> {
    let (mut trust, limit) = (Trust::in_key(key), Settings::default().package_size);
    let index = location.index(&mut trust).await?;
    for entry in index.entries() {
        location.plugin(entry, &limit).await?;
    }
    let (key, serial, expires, versions) = (trust.key, index.serial(), index.expires(), index.entries().len());
    let value = json!({ "key": key, "serial": serial, "expires": expires, "versions": versions });
    let sentence = format!("Index {serial} is signed by {key} and expires at {expires}. Packages checked: {versions}.");
    report(json, value, sentence);
    Ok(())
}
