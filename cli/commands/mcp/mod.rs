//! `mcp`: MCP servers as plugins, and plugins as an MCP server.

pub mod add;
pub mod credential;
mod declaration;
mod import;
pub mod pins;
mod serve;

use clap::Subcommand;
use switchboard_caps::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Make a plugin whose commands are an MCP server's tools
    Add(Box<add::Command>),
    /// Add the servers of Claude Code, Claude Desktop, Codex, Cursor and VS Code
    Import(import::Command),
    /// Offer the enabled commands to an MCP client, over standard input and output
    Serve(serve::Command),
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    match command {
        Command::Add(command) => add::run(*command, json).await,
        Command::Import(command) => import::run(command, json).await,
        Command::Serve(command) => serve::run(command).await,
    }
}
