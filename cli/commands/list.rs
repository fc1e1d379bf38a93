//! `list`: the installed plugins.

use serde::Serialize;
use switchboard_caps::{Result, control::PluginSummary, text::listed};

use super::registry::Registries;
use crate::{
    call::signature::summary,
    daemon::{Connection, ask, context},
    output::{self, Table},
};

#[derive(Serialize)]
pub struct Listed<'a> {
    name: &'a str,
    #[serde(flatten)]
    summary: &'a PluginSummary,
}

impl<'a> From<&'a PluginSummary> for Listed<'a> {
    fn from(summary: &'a PluginSummary) -> Self {
        Self { name: summary.instance.plugin().as_str(), summary }
    }
}

pub async fn run(json: bool) -> Result<()> {
    let connection = Connection::open().await?;
    let plugins = ask(connection.caller().plugins(context())).await?;
    print(&plugins, json);
    Registries::of(&connection).warn_of_withdrawals(&plugins);
    Ok(())
}

pub fn print(plugins: &[PluginSummary], json: bool) {
    if json {
        return plugins.iter().for_each(|plugin| output::json(&Listed::from(plugin)));
    }
    let mut table = Table::new(&["PLUGIN", "VERSION", "STATE", "COMMANDS", "CAPABILITIES", "DESCRIPTION"]);
    for plugin in plugins {
        table.row([
            plugin.instance.to_string(),
            plugin.version.clone(),
            state(plugin.enabled).into(),
            plugin.commands.to_string(),
            listed(&plugin.capabilities),
            summary(&plugin.description),
        ]);
    }
    table.print();
}

pub fn state(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}
