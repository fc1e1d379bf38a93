//! The built-in commands, a module each.

mod agent;
mod approvals;
mod audit;
mod batch;
mod completions;
mod config;
mod daemon;
mod doctor;
mod events;
mod info;
mod install;
mod instance;
mod list;
mod login;
mod logs;
pub mod mcp;
mod pause;
mod plugin;
mod policy;
mod registry;
mod search;
mod secrets;
mod settings;
mod whoami;

use std::{ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};
use switchboard_caps::{Result, operator::PolicyChange};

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

// Deferred, so that running one command does not build the flags of all.
#[derive(Subcommand)]
#[command(defer = true)]
enum BuiltIn {
    /// Find commands across all plugins, best first
    Search(search::Command),
    /// Call a plugin, even one that is named like a built-in command
    Call,
    /// Make a call for each JSON line of standard input
    Batch(batch::Command),
    /// List the installed plugins
    List,
    /// Show where a plugin came from and what it may touch
    Info { plugin: String },
    /// Say whether you are an operator or a mere caller
    Whoami,
    /// Install a plugin by name or from a path, after a preview of what it can do
    Install(install::Command),
    /// Update plugins, asking again if one would gain rights
    Update(install::update::Command),
    /// Use MCP servers as plugins, or serve the plugins over MCP
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Remove a plugin, and keep its data unless --purge
    Uninstall(install::uninstall::Command),
    /// Add and search registries of plugins, or publish one
    #[command(subcommand)]
    Registry(Box<registry::Command>),
    /// Write a plugin: start, run, test and check one, with no daemon
    #[command(subcommand)]
    Plugin(Box<plugin::Command>),
    /// Let a plugin run
    Enable { plugin: String },
    /// Refuse every call to a plugin, and keep its data
    Disable { plugin: String },
    /// Add, remove or list a plugin's instances, such as one for each account
    #[command(subcommand)]
    Instance(instance::Command),
    /// Read or change a plugin's settings
    #[command(subcommand)]
    Config(config::Command),
    /// Store, list or delete a plugin's secrets
    #[command(subcommand)]
    Secrets(secrets::Command),
    /// Log a plugin in to its service with OAuth
    Login(login::Login),
    /// Delete a plugin's OAuth tokens
    Logout(login::Logout),
    /// Restrict what a plugin may do
    ///
    /// A <PLUGIN> is `slack`, `slack@work`, `slack@*` for all its instances, or `*` for every plugin.
    #[command(subcommand)]
    Policy(policy::Command),
    /// List, decide or wait for calls that need approval
    Approvals {
        #[command(subcommand)]
        command: Option<approvals::Command>,
    },
    /// Read the record of every call, refusal and change
    Audit(Box<audit::Command>),
    /// Show what plugins have announced
    Events(events::Command),
    /// Print what a plugin wrote to its console
    Logs { plugin: String },
    /// Read or change the daemon's limits and other settings
    #[command(subcommand)]
    Settings(settings::Command),
    /// Teach an agent to use Switchboard, and show how to confine it
    #[command(subcommand)]
    Agent(agent::Command),
    /// Print the script that completes commands and flags in a shell
    Completions(completions::Command),
    /// Stop everything at once, or one plugin
    Pause { plugin: Option<String> },
    /// End a pause
    Resume { plugin: Option<String> },
    /// Check the set-up, and say how to fix what is wrong
    Doctor,
    /// Start, stop or inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::Command),
}

/// Whether a first word is Switchboard's own. It builds no parser, since every call asks.
pub fn is_built_in(word: &str) -> bool {
    BuiltIn::has_subcommand(word)
}

pub fn run(args: Vec<OsString>) -> ExitCode {
    let Cli { json, command } = match Cli::try_parse_from([&"switchboard".into()].into_iter().chain(&args)) {
        Ok(cli) => cli,
        Err(slip) if slip.use_stderr() && args.iter().any(|word| word == "--json") => {
            return output::fail(&crate::call::line::usage_error(&slip, "--help shows how it is used"), true);
        }
        Err(help_or_slip) => help_or_slip.exit(),
    };
    output::conclude(crate::block_on(dispatch(command, json)), json)
}

async fn dispatch(command: BuiltIn, json: bool) -> Result<()> {
    match command {
        BuiltIn::Search(command) => search::run(command, json).await,
        BuiltIn::Call => unreachable!("a plugin's flags are not for this parser, so `main` keeps `call` from it"),
        BuiltIn::Batch(command) => batch::run(command).await,
        BuiltIn::List => list::run(json).await,
        BuiltIn::Info { plugin } => info::run(plugin, json).await,
        BuiltIn::Whoami => whoami::run(json).await,
        BuiltIn::Install(command) => install::run(command, json).await,
        BuiltIn::Mcp(command) => mcp::run(command, json).await,
        BuiltIn::Update(command) => install::update::run(command, json).await,
        BuiltIn::Uninstall(command) => install::uninstall::run(command, json).await,
        BuiltIn::Registry(command) => registry::run(*command, json).await,
        BuiltIn::Plugin(command) => plugin::run(*command, json).await,
        BuiltIn::Enable { plugin } => {
            mcp::pins::before_enable(&plugin).await?;
            policy::apply(plugin, PolicyChange::Disabled { on: false }, json).await
        }
        BuiltIn::Disable { plugin } => policy::apply(plugin, PolicyChange::Disabled { on: true }, json).await,
        BuiltIn::Instance(command) => instance::run(command, json).await,
        BuiltIn::Config(command) => config::run(command, json).await,
        BuiltIn::Secrets(command) => secrets::run(command, json).await,
        BuiltIn::Login(login) => login::login(login, json).await,
        BuiltIn::Logout(logout) => login::logout(logout).await,
        BuiltIn::Policy(command) => policy::run(command, json).await,
        BuiltIn::Approvals { command } => approvals::run(command, json).await,
        BuiltIn::Audit(command) => audit::run(*command, json).await,
        BuiltIn::Events(command) => events::run(command, json).await,
        BuiltIn::Logs { plugin } => logs::run(plugin, json).await,
        BuiltIn::Settings(command) => settings::run(command, json).await,
        BuiltIn::Agent(command) => agent::run(command, json),
        BuiltIn::Completions(command) => completions::run(command).await,
        BuiltIn::Pause { plugin } => pause::pause(plugin, json).await,
        BuiltIn::Resume { plugin } => pause::resume(plugin, json).await,
        BuiltIn::Doctor => doctor::run(json).await,
        BuiltIn::Daemon(command) => daemon::run(command, json).await,
    }
}
