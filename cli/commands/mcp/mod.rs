//! `mcp`: MCP servers as plugins.

pub mod add;
pub mod declaration;
pub mod pins;

use clap::Subcommand;
use switchboard_caps::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Make a plugin whose commands are an MCP server's tools
    Add(Box<add::Command>),
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    match command {
        Command::Add(command) => add::run(*command, json).await,
    }
}
