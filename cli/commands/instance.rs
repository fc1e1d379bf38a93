//! `instance`: several copies of a plugin, each with its own worker, policy, secrets, storage and settings.

use clap::{Args, Subcommand};
use switchboard_caps::{Code, Error, Result};
use switchboard_manifests::InstanceId;

use super::list;
use crate::{
    daemon::{Connection, ask, context},
    output,
};

#[derive(Subcommand)]
pub enum Command {
    /// Add an instance, called as <plugin>@<name>. It starts with a copy of the default instance's policy
    Add(Named),
    /// Remove an instance, and delete its policy, secrets, storage and settings
    Remove(Named),
    /// List the instances of one plugin, or of all
    List { plugin: Option<String> },
}

#[derive(Args)]
pub struct Named {
    plugin: String,
    /// It can also be given as <plugin>@<name>
    name: Option<String>,
}

impl Named {
    fn id(self) -> Result<InstanceId> {
        let text = match self.name {
            Some(name) => format!("{}@{name}", self.plugin),
            None if self.plugin.contains('@') => self.plugin,
            None => {
                return Err(Error::new(Code::Usage, "the instance needs a name").hint("give one after the plugin's"));
            }
        };
        text.parse().map_err(invalid)
    }
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    let connection = Connection::as_operator().await?;
    match command {
        Command::Add(named) => {
            let id = named.id()?;
            let name = id.name().parse().map_err(invalid)?;
            ask(connection.operator().add_instance(context(), id.plugin().to_string(), name)).await?;
            output::notice(format_args!("Added {id}. Call it as: switchboard {id} <command>"));
        }
        Command::Remove(named) => {
            let id = named.id()?;
            ask(connection.operator().remove_instance(context(), id.to_string())).await?;
            output::notice(format_args!("Removed {id}, with its policy, secrets, storage and settings."));
        }
        Command::List { plugin } => {
            let mut instances = ask(connection.caller().plugins(context())).await?;
            if let Some(plugin) = plugin {
                let known = ask(connection.caller().plugin(context(), plugin, Vec::new(), 0)).await?.summary.instance;
                instances.retain(|summary| summary.instance.plugin() == known.plugin());
            }
            list::print(&instances, json);
        }
    }
    Ok(())
}

fn invalid(name: impl ToString) -> Error {
    Error::new(Code::Usage, name.to_string())
}
