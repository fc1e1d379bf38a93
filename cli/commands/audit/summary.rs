//! `audit summary`: who did what over a stretch of time, on one screen.

use std::{cmp::Reverse, collections::HashMap};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;
use switchboard_caps::{
    Result,
    audit::{Kind, Order, Outcome, Record},
    text::listed,
};

use super::{
    caller_name,
    select::{Pages, Selection},
    subject,
};
use crate::{
    daemon::Connection,
    output::{self, LocalTime, Table, count, fit},
};

const DEFAULT_PERIOD: SignedDuration = SignedDuration::from_hours(24);
const TOP_CALLERS: usize = 3;
const TOP_COMMANDS: usize = 6;
const LATEST_OF_EACH: usize = 4;
/// Callers choose their labels and their slips, so further names are counted together.
const MAX_NAMES: usize = 10_000;
const MAX_NAME_WIDTH: usize = 48;

#[derive(Default, Serialize)]
struct Counts {
    calls: u64,
    /// Write commands that succeeded.
    writes: u64,
    failed: u64,
    denied: u64,
    pending: u64,
    unknown: u64,
}

/// How many there were, and the newest few.
#[derive(Default, Serialize)]
struct Latest {
    count: u64,
    latest: Vec<Record>,
}

#[derive(Default)]
struct Summary {
    total: Counts,
    callers: HashMap<String, Counts>,
    commands: HashMap<String, Counts>,
    writes: Latest,
    problems: Latest,
    changes: Latest,
}

pub async fn run(connection: &Connection, selection: Selection, json: bool) -> Result<()> {
    let mut filter = selection.filter(connection).await?;
    let until = filter.until.unwrap_or_else(Timestamp::now);
    let since = *filter.since.get_or_insert(until.checked_sub(DEFAULT_PERIOD).unwrap_or(Timestamp::MIN));
    let mut summary = Summary::default();
    Pages::new(connection, filter, Order::NewestFirst, None).for_each(|record| summary.add(record)).await?;

    let Summary { total, callers, commands, writes, problems, changes } = summary;
    let (callers, commands) = (busiest_first(callers), busiest_first(commands));
    if json {
        let named = |all: &[(String, Counts)]| {
            json!(all.iter().map(|(name, counts)| (name, counts)).collect::<indexmap::IndexMap<_, _>>())
        };
        output::json(&json!({
            "since": since, "until": until, "total": total, "callers": named(&callers), "commands": named(&commands),
            "writes": writes, "problems": problems, "changes": changes,
        }));
        return Ok(());
    }
    let local = LocalTime::of(connection).await?;
    output::line(format_args!("From {} to {}: {}", local.show(since), local.show(until), total.in_words()));
    print_counts("CALLER", &callers, TOP_CALLERS);
    print_counts("COMMAND", &commands, TOP_COMMANDS);
    writes.print("Writes", &local);
    problems.print("Refused, failed or unknown", &local);
    changes.print("Operator's changes", &local);
    Ok(())
}

impl Summary {
    fn add(&mut self, record: Record) {
        if record.kind == Kind::Call {
            self.total.add(&record);
            for (all, name) in
                [(&mut self.callers, caller_name(&record.caller)), (&mut self.commands, subject(&record))]
            {
                let name = if all.len() < MAX_NAMES || all.contains_key(&name) { name } else { "(others)".into() };
                all.entry(name).or_default().add(&record);
            }
        }
        match (record.kind, record.outcome) {
            (_, Outcome::Failed | Outcome::Denied | Outcome::Unknown) => self.problems.add(record),
            (Kind::Admin, _) => self.changes.add(record),
            (Kind::Call, Outcome::Ok) if record.write && !record.dry_run => self.writes.add(record),
            _ => {}
        }
    }
}

impl Counts {
    fn add(&mut self, record: &Record) {
        let is = |outcome| u64::from(record.outcome == outcome);
        self.calls += 1;
        self.writes += u64::from(record.write && !record.dry_run) * is(Outcome::Ok);
        self.failed += is(Outcome::Failed);
        self.denied += is(Outcome::Denied);
        self.pending += is(Outcome::Pending);
        self.unknown += is(Outcome::Unknown);
    }

    fn in_words(&self) -> String {
        let outcomes =
            [(self.failed, "failed"), (self.denied, "denied"), (self.pending, "pending"), (self.unknown, "unknown")];
        let outcomes =
            outcomes.into_iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}"));
        listed([count(self.calls, "call"), count(self.writes, "write")].into_iter().chain(outcomes))
    }
}

impl Latest {
    fn add(&mut self, record: Record) {
        self.count += 1;
        if self.latest.len() < LATEST_OF_EACH {
            self.latest.push(record);
        }
    }

    fn print(&self, title: &str, local: &LocalTime) {
        match self.count {
            0 => return,
            all if all == self.latest.len() as u64 => output::line(format_args!("\n{title}:")),
            all => output::line(format_args!("\n{title}, the latest {LATEST_OF_EACH} of {all}:")),
        }
        let mut table = Table::headless();
        self.latest.iter().for_each(|record| table.row(super::list::row(record, local)));
        table.print();
    }
}

fn busiest_first(counts: HashMap<String, Counts>) -> Vec<(String, Counts)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_cached_key(|(name, counts)| (Reverse(counts.calls), name.clone()));
    counts
}

fn print_counts(heading: &str, all: &[(String, Counts)], shown: usize) {
    if all.is_empty() {
        return;
    }
    let mut table = Table::new(&[heading, "CALLS", "WRITES", "FAILED", "DENIED"]);
    for (name, Counts { calls, writes, failed, denied, .. }) in all.iter().take(shown) {
        table.row([fit(name, MAX_NAME_WIDTH)].into_iter().chain([calls, writes, failed, denied].map(u64::to_string)));
    }
    if all.len() > shown {
        table.row([format!("and {} more", all.len() - shown)]);
    }
    output::line("");
    table.print();
}
