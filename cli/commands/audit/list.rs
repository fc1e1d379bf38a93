//! `audit`: the newest records as a table or JSON lines, and `--follow`.

use clap::Args;
use switchboard_caps::{
    Json, Result,
    audit::{Order, Record},
};

use super::{
    caller_name, effect,
    select::{Pages, Selection},
    subject,
};
use crate::{
    daemon::Connection,
    output::{self, LocalTime, Table, elapsed, fit},
};

const DEFAULT_RECORDS: u64 = 50;
const DEFAULT_RECORDS_BEFORE_FOLLOWING: u64 = 10;
/// A caller chooses these cells' text, and must not be able to push the others off the screen.
const MAX_CALLER_WIDTH: usize = 24;
const MAX_SUBJECT_WIDTH: usize = 48;
const MAX_DETAIL_WIDTH: usize = 160;

#[derive(Args)]
#[group(id = "listing")]
pub struct Command {
    #[command(flatten)]
    selection: Selection,
    /// Show at most this many [default: 50, or 10 before following]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
    /// Print oldest first, and keep printing records as they come
    #[arg(long, short, conflicts_with_all = ["until", "on"])]
    follow: bool,
}

enum Printer {
    Json,
    Table(Table, LocalTime),
}

pub async fn run(connection: &Connection, Command { selection, limit, follow }: Command, json: bool) -> Result<()> {
    let filter = selection.filter(connection).await?;
    let mut printer = if json {
        Printer::Json
    } else {
        let table = Table::new(&["ID", "TIME", "OUTCOME", "EFFECT", "WHAT", "CALLER", "TOOK", "DETAIL"]);
        Printer::Table(table, LocalTime::of(connection).await?)
    };
    let mut pages = Pages::new(connection, filter.clone(), Order::NewestFirst, None);
    if follow {
        pages = pages.at_most(limit.unwrap_or(DEFAULT_RECORDS_BEFORE_FOLLOWING));
        let mut newest = Vec::new();
        while let Some(page) = pages.next().await? {
            newest.extend(page);
        }
        newest.reverse();
        printer.print(newest)?;
        pages = Pages::new(connection, filter, Order::Follow, pages.present);
    } else {
        pages = pages.at_most(limit.unwrap_or(DEFAULT_RECORDS));
    }
    let mut printed = 0;
    while output::is_open()
        && let Some(page) = pages.next().await?
    {
        printed += page.len() as u64;
        printer.print(page)?;
    }
    if limit.is_none() && printed == DEFAULT_RECORDS && !json {
        output::notice(format_args!("These are the newest {printed}. For more, give --limit or use `audit export`."));
    }
    Ok(())
}

impl Printer {
    fn print(&mut self, records: Vec<Json>) -> Result<()> {
        match self {
            Self::Json => output::json_lines(records),
            Self::Table(table, local) => {
                for record in records {
                    table.row(row(&record.parse()?, local));
                }
                table.print();
            }
        }
        Ok(())
    }
}

pub fn row(record: &Record, local: &LocalTime) -> [String; 8] {
    let shown = || record.receipt.as_ref().or(record.args.as_ref()).map(ToString::to_string);
    [
        record.id.to_string(),
        local.show(record.time),
        output::word(&record.outcome),
        effect(record).into(),
        fit(&subject(record), MAX_SUBJECT_WIDTH),
        fit(&caller_name(&record.caller), MAX_CALLER_WIDTH),
        record.duration_ms.map(elapsed).unwrap_or_default(),
        fit(&record.reason.clone().or_else(shown).unwrap_or_default(), MAX_DETAIL_WIDTH),
    ]
}
