//! The built-in commands, a module each.

mod daemon;
mod login;

use std::{ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};
use switchboard_caps::Result;

use crate::output;

/// Gives agents tools without giving away the machine.
#[derive(Parser)]
#[command(name = "switchboard", version)]
pub struct Cli {
    /// Print JSON, errors included
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: BuiltIn,
}

#[derive(Subcommand)]
enum BuiltIn {
    /// Log a plugin in to its service with OAuth
    Login(login::Login),
    /// Delete a plugin's OAuth tokens
    Logout(login::Logout),
    /// Start, stop or inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::Command),
}

/// Whether a first word is Switchboard's own. It builds no parser, since every call asks.
pub fn is_built_in(word: &str) -> bool {
    BuiltIn::has_subcommand(word)
}

pub fn run(args: Vec<OsString>) -> ExitCode {
    let Cli { json, command } = Cli::parse_from([OsString::from("switchboard")].into_iter().chain(args));
    match crate::block_on(dispatch(command, json)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => output::fail(&error, json),
    }
}

async fn dispatch(command: BuiltIn, json: bool) -> Result<()> {
    match command {
        BuiltIn::Login(login) => login::login(login, json).await,
        BuiltIn::Logout(logout) => login::logout(logout).await,
        BuiltIn::Daemon(command) => daemon::run(command, json).await,
    }
}
