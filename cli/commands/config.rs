//! `config`: an instance's settings, typed by its manifest's schema.

use clap::Subcommand;
use serde_json::Value;
use switchboard_caps::{Code, Error, Json, Result};
use switchboard_manifests::{Config, Manifest};

use super::info::manifest;
use crate::{
    call::{names::spellings, shape::Shape, signature::summary, typed},
    daemon::{Connection, ask, context},
    output::{self, Table, value},
};

#[derive(Subcommand)]
pub enum Command {
    /// Set one. Objects and arrays are JSON
    Set {
        plugin: String,
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Print one, or all with what they are for
    #[command(alias = "list")]
    Get { plugin: String, key: Option<String> },
    /// Put one back to its default
    Unset { plugin: String, key: String },
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    let (Command::Set { plugin, .. } | Command::Get { plugin, .. } | Command::Unset { plugin, .. }) = &command;
    let connection = Connection::as_operator().await?;
    let current: Config = ask(connection.operator().config(context(), plugin.clone())).await?.parse()?;
    let manifest = manifest(&connection, plugin).await?;
    let shape = Shape::of(manifest.config.as_ref().map_or(&Value::Null, |schema| schema.json()));
    let set = async |key: &str, value| {
        ask(connection.operator().set_config(context(), plugin.clone(), key.into(), value)).await
    };
    match &command {
        Command::Set { key, value, .. } => {
            let (key, value) = typed_setting(&manifest, key, value)?;
            let grant = manifest.config_grants(key, &value.parse()?);
            set(key, Some(value)).await?;
            output::notice(format_args!("{plugin}: {key} is set."));
            grant.iter().flatten().for_each(|grant| output::notice(format_args!("{grant}.")));
        }
        Command::Unset { key, .. } => {
            let key = exact_key(&manifest, key);
            set(key, None).await?;
            output::notice(format_args!("{plugin}: {key} is unset."));
        }
        Command::Get { key: Some(key), .. } => {
            let key = exact_key(&manifest, key);
            let value = current.get(key).ok_or_else(|| absent(plugin, key, &shape))?.to_string();
            output::write(if json { value + "\n" } else { value::lines_for_terminal(&value::plain(&value)) });
        }
        Command::Get { key: None, .. } if json => output::json(&current),
        Command::Get { key: None, .. } => print_all(&shape, &current),
    }
    Ok(())
}

/// A setting's key and value as they were typed, in the name and type that the manifest gives it.
pub fn typed_setting<'a>(manifest: &'a Manifest, key: &'a str, value: &str) -> Result<(&'a str, Json)> {
    let key = exact_key(manifest, key);
    let shape = manifest.config.as_ref().and_then(|schema| Shape::of(schema.json()).property(key));
    match shape {
        Some(shape) => Ok((key, Json::of(&typed::value(key, &shape, &[value.to_owned()])?))),
        None => Ok((key, Json::of(&value))),
    }
}

/// A key may be spelt as its flag would be.
fn exact_key<'a>(manifest: &'a Manifest, typed: &'a str) -> &'a str {
    let keys = manifest.config.as_ref().map(|schema| schema.property_names()).unwrap_or_default();
    let spelt = keys.iter().zip(spellings(&keys)).find(|(_, names)| names.iter().any(|name| name == typed));
    spelt.map_or(typed, |(key, _)| key)
}

fn absent(plugin: &str, key: &str, shape: &Shape) -> Error {
    if shape.property(key).is_some() {
        let hint = format!("set it with `switchboard config set {plugin} {key} <value>`");
        return Error::new(Code::NotFound, format!("{key} is not set")).hint(hint);
    }
    let (known, otherwise) =
        (shape.properties().map(|(key, _)| key), format!("`switchboard config get {plugin}` lists them"));
    Error::new(Code::Usage, format!("{plugin} has no setting named {key:?}")).suggest(key, known, &otherwise)
}

fn print_all(shape: &Shape, current: &Config) {
    let unset = shape.properties().map(|(key, _)| key).filter(|key| !current.contains_key(*key));
    let mut table = Table::new(&["KEY", "VALUE", "DESCRIPTION"]);
    for key in current.keys().map(String::as_str).chain(unset) {
        let value = current.get(key).map_or("(not set)".into(), |value| value::plain(&value.to_string()).into_owned());
        let description = shape.property(key).and_then(|shape| shape.annotation("description")?.as_str());
        table.row([key, &value, &summary(description.unwrap_or_default())]);
    }
    table.print();
}
