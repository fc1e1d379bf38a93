//! `daemon`: start, stop and inspect the daemon.

use clap::Subcommand;
use switchboard_caps::{Code, Error, Json, Result, control::Status};

use crate::{
    daemon::{self, Connection, Service, ask, context},
    output,
};

#[derive(Subcommand)]
pub enum Command {
    /// Start it in the background. Any call does this when needed
    Start,
    /// Stop it, once its running calls have ended
    Stop,
    /// Show its process, version and workers. Exits 6 if it is not running
    Status,
    /// Run it in the foreground, logging to standard error
    Run,
    /// Have launchd or systemd start it at login
    Install,
    /// Undo `daemon install`
    Uninstall,
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    match command {
        Command::Start => show(&Connection::open().await?, json).await,
        Command::Run => daemon::run_in_foreground().await,
        Command::Install => {
            let service = Service::locate()?;
            let start = service.install()?;
            output::notice(format_args!("Wrote {}. To start it now, and at each login:", service.file.display()));
            output::line(format_args!("switchboard daemon stop && {start}"));
            Ok(())
        }
        Command::Uninstall => {
            let service = Service::locate()?;
            let Some(stop) = service.uninstall()? else {
                output::notice("The daemon is not installed as a service.");
                return Ok(());
            };
            output::notice(format_args!("Removed {}. To stop it now:", service.file.display()));
            output::line(stop);
            Ok(())
        }
        Command::Stop => {
            let was_running = daemon::stop().await?;
            output::notice(if was_running { "The daemon has stopped." } else { "The daemon is not running." });
            Ok(())
        }
        Command::Status => {
            let connection = Connection::if_running().await?.ok_or_else(|| {
                Error::new(Code::Unreachable, "the daemon is not running")
                    .hint("any call starts it, as does `switchboard daemon start`")
            })?;
            show(&connection, json).await
        }
    }
}

async fn show(connection: &Connection, json: bool) -> Result<()> {
    let status = ask(connection.caller().status(context())).await?;
    if json {
        output::line(Json::of(&status).as_str());
        return Ok(());
    }
    let Status { pid, version, uptime_seconds, workers, secrets_backend, warnings, faults, paused, .. } = status;
    let uptime = jiff::SignedDuration::from_secs(uptime_seconds as i64);
    output::line(format_args!("Switchboard {version} is running as process {pid}, for {uptime:#}."));
    output::line(format_args!("Secrets: {secrets_backend}"));
    for worker in workers {
        output::line(format_args!("Worker:  {} (process {})", worker.instance, worker.pid));
    }
    if paused {
        output::line("Everything is paused.");
    }
    faults.iter().for_each(|fault| output::line(format_args!("Fault:   {fault}")));
    warnings.iter().for_each(|warning| output::line(format_args!("Warning: {warning}")));
    Ok(())
}
