//! `plugin`: the author's commands. None of them reaches the daemon or its state.

mod check;
mod from_openapi;
mod generate;
mod new;
mod run;
mod test;

use clap::Subcommand;
use switchboard_caps::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Make a working plugin, with a test and types
    New(new::New),
    /// Run one command of a plugin's folder, behind the real gate with throwaway state
    Run(run::Command),
    /// Run a plugin's *.test.js files, behind the real gate with the providers faked
    Test(test::Command),
    /// Hold a plugin's manifest against its code, and against what its tests show it doing
    Check(check::Command),
    /// Write the types of a plugin's arguments, from its manifest
    Types(new::Types),
    /// Make a plugin from an OpenAPI description, with a command for each operation
    FromOpenapi(from_openapi::Command),
    /// Have a coding agent write a plugin, until it passes its check and its tests
    Generate(generate::Command),
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    match command {
        Command::New(command) => new::new(command, json),
        Command::FromOpenapi(command) => from_openapi::run(command, json),
        Command::Generate(command) => generate::run(command, json).await,
        Command::Run(command) => run::run(command, json).await,
        Command::Types(command) => new::types(command),
        Command::Test(command) => test::run(command, json).await,
        Command::Check(command) => check::run(command, json).await,
    }
}
