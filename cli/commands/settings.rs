//! `settings`: the daemon's own settings, most of them limits.

use clap::Subcommand;
use serde_json::json;
use switchboard_caps::{Result, settings::Settings};

use crate::{
    daemon::{Connection, ask, context},
    output::{self, Table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Change one, such as `call-timeout 2m` or `worker-memory 512MiB`
    Set { key: String, value: String },
    /// Print one, or all
    #[command(alias = "list")]
    Get { key: Option<String> },
    /// Put one back to its default
    Unset { key: String },
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    let (key, value) = match command {
        Command::Set { key, value } => (key, Some(value)),
        Command::Unset { key } => (key, None),
        Command::Get { key } => return get(key, json).await,
    };
    let connection = Connection::as_operator().await?;
    ask(connection.operator().set_setting(context(), key.clone(), value)).await?;
    let now = ask(connection.caller().limits(context())).await?.get(&key)?;
    output::notice(format_args!("{key} is now {now}."));
    Ok(())
}

async fn get(key: Option<String>, json: bool) -> Result<()> {
    let settings = ask(Connection::open().await?.caller().limits(context())).await?;
    let entries = match key {
        Some(key) if !json => return settings.get(&key).map(output::line),
        Some(key) => vec![(key.clone(), settings.get(&key)?)],
        None => settings.entries(),
    };
    let (defaults, mut table) = (Settings::default(), Table::new(&["KEY", "VALUE", "DEFAULT"]));
    for (key, value) in entries {
        let default = defaults.get(&key)?;
        match json {
            true => output::json(&json!({ "key": key, "value": value, "default": default })),
            false => table.row([key, value, default]),
        }
    }
    if !json {
        table.print();
    }
    Ok(())
}
