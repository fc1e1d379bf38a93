//! `approvals`: calls that wait for the operator.
//!
//! Invariant: a decision is sent only after a person at a terminal has seen the call's exact arguments.

use std::{path::PathBuf, time::Duration};

use clap::Subcommand;
use switchboard_caps::{
    Code, Error, Result,
    approval::{Approval, State},
    operator::Decision,
    text::revealed_line,
};

use super::audit::{caller_name, describe_caller};
use crate::{
    call::{
        options::{Options, duration},
        print::Printer,
    },
    daemon::{Connection, ask, context},
    output::{self, LocalTime, Table, prompt, value},
};

/// The list shows this much of each request's arguments. Deciding shows them all.
const MAX_LISTED_WIDTH: usize = 200;

#[derive(Subcommand)]
pub enum Command {
    /// List the requests: all for an operator, and their own for a caller
    List,
    /// Show a request, and run it once if you agree. Without an id, each waiting one in turn
    Approve {
        id: Option<String>,
        /// Also let the same caller repeat this command, with any arguments, for this long
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        lasting: Option<Duration>,
    },
    /// Show a request, and refuse it if you agree. Without an id, each waiting one in turn
    Deny {
        id: Option<String>,
        /// What to tell the caller
        #[arg(long, allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Wait for a request to be decided, and print its call's result
    Wait {
        id: String,
        /// Exit 4 if nobody has decided by then
        #[arg(long, alias = "wait", value_name = "TIME", value_parser = duration, default_value = "10m")]
        timeout: Duration,
        /// Pass the result through a jq filter
        #[arg(long, value_name = "FILTER")]
        jq: Option<String>,
        /// Print at most N characters, and save a longer result in a file
        #[arg(long, value_name = "N")]
        max_chars: Option<usize>,
        /// Save the result's files here, and not in a new private folder
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Withdraw a request, or end an approval that was given for a time
    Cancel { id: String },
}

pub async fn run(command: Option<Command>, json: bool) -> Result<()> {
    match command.unwrap_or(Command::List) {
        Command::List => list(&connect().await?, json).await,
        Command::Approve { id, lasting } => decide(id, Decision::Approve { lasting }).await,
        Command::Deny { id, reason } => decide(id, Decision::Deny { reason }).await,
        Command::Wait { id, timeout, jq, max_chars, output } => {
            let printer = Printer::new(&Options { json, jq, max_chars, output, ..Options::default() })?;
            printer.reply(ask(connect().await?.caller().await_approval(context(), id, timeout)).await?)
        }
        Command::Cancel { id } => {
            ask(connect().await?.caller().cancel_approval(context(), id.clone())).await?;
            output::notice(format_args!("Request {id} is withdrawn."));
            Ok(())
        }
    }
}

async fn connect() -> Result<Connection> {
    Connection::open().await.inspect(|connection| drop(connection.prove_operator()))
}

async fn list(connection: &Connection, json: bool) -> Result<()> {
    let requests = ask(connection.caller().approvals(context())).await?;
    if json {
        output::json_lines(requests);
        return Ok(());
    }
    let local = LocalTime::of(connection).await?;
    let mut table = Table::new(&["ID", "STATE", "ASKED", "CALLER", "CALL", "ARGUMENTS"]);
    for request in requests {
        let Approval { id, state, requested, caller, instance, command, args, standing_until, .. } = request.parse()?;
        let standing = standing_until.filter(|until| *until > jiff::Timestamp::now());
        let state = standing.map_or(output::word(&state), |until| format!("approved until {}", local.show(until)));
        let (call, args) = (format!("{instance} {command}"), output::fit(&args.to_string(), MAX_LISTED_WIDTH));
        table.row([id, state, local.show(requested), caller_name(&caller), call, args]);
    }
    table.print();
    Ok(())
}

async fn decide(id: Option<String>, decision: Decision) -> Result<()> {
    let connection = Connection::as_operator().await?;
    let send = async |id| ask(connection.operator().decide_approval(context(), id, decision.clone())).await;
    if !connection.prove_operator()? {
        // The daemon refuses this, and puts the attempt on the record.
        return send(id.unwrap_or_default()).await;
    }
    if !prompt::is_attended() {
        return Err(Error::new(
            Code::NeedsConfirmation,
            "a request is decided by a person at a terminal, never from a pipe",
        )
        .hint("ask a person to run this command in a terminal"));
    }
    let local = LocalTime::of(&connection).await?;
    let mut decided = 0;
    for request in waiting(&connection, id.as_deref()).await? {
        show(&request, &local);
        if prompt::confirm(&question(&request, &decision)) {
            send(request.id).await?;
            output::notice(if matches!(decision, Decision::Approve { .. }) { "Approved." } else { "Denied." });
            decided += 1;
        }
    }
    if decided == 0 { Err(Error::new(Code::Cancelled, "nothing was decided")) } else { Ok(()) }
}

async fn waiting(connection: &Connection, id: Option<&str>) -> Result<Vec<Approval>> {
    let mut waiting = Vec::new();
    for json in ask(connection.caller().approvals(context())).await? {
        let request: Approval = json.parse()?;
        if request.state == State::Pending && id.is_none_or(|id| id == request.id) {
            waiting.push(request);
        }
    }
    if waiting.is_empty() {
        let which = id.map(|id| format!(" with the id {id:?}")).unwrap_or_default();
        let error = Error::new(Code::NotFound, format!("no request{which} is waiting"));
        return Err(error.hint("`switchboard approvals list` shows what has been asked"));
    }
    Ok(waiting)
}

/// The caller wrote the arguments, so they come first, and our own words stand next to the question.
fn show(request: &Approval, local: &LocalTime) {
    output::to_stderr(&format!("\nArguments:\n{}", value::indented(&request.args.to_string())));
    let effect = match (request.dry_run, request.write) {
        (true, _) => "dry run",
        (false, true) => "write",
        (false, false) => "read",
    };
    let mut lines: Vec<_> = request
        .files
        .iter()
        .map(|file| format!("File:    {:?}, {} bytes, SHA-256 {}", file.name, file.size, file.sha256))
        .collect();
    lines.extend([
        format!("Caller:  {}", describe_caller(&request.caller)),
        format!("Asked:   {}, expires {}", local.show(request.requested), local.show(request.expires)),
        format!("Call:    {} {} ({})", request.instance, request.command, effect),
    ]);
    lines.iter().for_each(|line| output::notice(revealed_line(line)));
}

fn question(Approval { id, instance, command, .. }: &Approval, decision: &Decision) -> String {
    match decision {
        Decision::Approve { lasting: None } => format!("Approve request {id}, and run `{instance} {command}` once?"),
        Decision::Approve { lasting: Some(time) } => format!(
            "Approve request {id}, and let this caller run `{instance} {command}` with any arguments for {}?",
            humantime::format_duration(*time)
        ),
        Decision::Deny { .. } => format!("Deny request {id}?"),
    }
}
