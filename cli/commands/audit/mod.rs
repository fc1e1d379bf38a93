//! `audit`: reading the record of every call, refusal and change.

mod export;
mod list;
mod select;
mod show;
mod summary;
mod usage;
mod when;

use clap::{Args, Subcommand};
use switchboard_caps::{
    Result,
    audit::{Caller, Kind, Record},
};

use self::select::Selection;
use crate::{
    daemon::{Connection, ask, context},
    output::{self, count},
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Command {
    #[command(subcommand)]
    view: Option<View>,
    #[command(flatten)]
    list: list::Command,
}

#[derive(Subcommand)]
enum View {
    /// List records, newest first. `audit` alone does the same
    List(list::Command),
    /// Show one record as a tree, from its caller to each host call and all that it caused
    Show { id: u64 },
    /// Sum up a stretch of time on one screen. By default, the last 24 hours
    Summary(Selection),
    /// Check the hash chain, and print its head
    Verify {
        /// A head that an earlier check printed. The log must still lead through it
        #[arg(long)]
        head: Option<String>,
    },
    /// Show what each plugin was granted beside what it used, and how to tighten its policy
    Usage(usage::Command),
    /// Write all records, oldest first, as JSON lines or CSV
    Export(export::Command),
}

pub async fn run(Command { view, list }: Command, json: bool) -> Result<()> {
    let connection = &Connection::as_operator().await?;
    match view.unwrap_or(View::List(list)) {
        View::List(command) => list::run(connection, command, json).await,
        View::Show { id } => show::run(connection, id, json).await,
        View::Summary(selection) => summary::run(connection, selection, json).await,
        View::Verify { head } => verify(connection, head, json).await,
        View::Usage(command) => usage::run(connection, command, json).await,
        View::Export(command) => export::run(connection, command).await,
    }
}

async fn verify(connection: &Connection, head: Option<String>, json: bool) -> Result<()> {
    let head = head.map(|head| head.trim().to_owned());
    let also = if head.is_some() { ", and it leads through the head that you gave" } else { "" };
    let verified = ask(connection.operator().verify_audit(context(), head)).await?;
    if json {
        output::json(&verified);
    } else {
        output::line(format_args!("The chain is whole over {}{also}.", count(verified.entries, "link")));
        output::line(format_args!("Head: {}", verified.head));
    }
    Ok(())
}

/// A caller in a word or two. A process's label is only a claim, so it never stands alone.
pub fn caller_name(Caller { program, pid, label, .. }: &Caller) -> String {
    pid.and(label.as_ref()).map_or_else(|| program.clone(), |label| format!("{program} ({label})"))
}

pub fn describe_caller(Caller { program, uid, pid, parent, cwd, label }: &Caller) -> String {
    let details = [
        cwd.as_ref().map(|cwd| format!("in {cwd}")),
        parent.as_ref().filter(|parent| *parent != program).map(|parent| format!("through {parent}")),
        pid.map(|pid| format!("pid {pid}")),
        uid.map(|uid| format!("uid {uid}")),
        label.as_ref().map(|label| format!("{} {label:?}", if pid.is_some() { "says it is" } else { "named" })),
    ];
    [program.clone()].into_iter().chain(details.into_iter().flatten()).collect::<Vec<_>>().join(", ")
}

/// The record's instance, as it is typed.
fn instance(record: &Record) -> Option<String> {
    let plugin = record.plugin.as_deref()?;
    Some(match record.instance.as_deref() {
        Some(name) if name != "default" => format!("{plugin}@{name}"),
        _ => plugin.into(),
    })
}

/// What a record is about, such as `echo say` or `admin: policy echo`.
fn subject(record: &Record) -> String {
    let (instance, command) = (instance(record).unwrap_or_default(), record.command.as_deref().unwrap_or_default());
    match record.kind {
        Kind::Call => format!("{instance} {command}"),
        kind => format!("{}: {command} {instance}", output::word(&kind)),
    }
    .trim()
    .into()
}

/// `write`, `dry run` or nothing.
fn effect(record: &Record) -> &'static str {
    match record {
        Record { dry_run: true, .. } => "dry run",
        Record { write: true, .. } => "write",
        _ => "",
    }
}
