//! `audit export`: the whole log, streamed as JSON lines or CSV.

use clap::{Args, ValueEnum};
use serde_json::Value;
use switchboard_caps::{Json, Result, audit::Order, text::harmless_line};

use super::select::{Pages, Selection};
use crate::{daemon::Connection, output};

/// Each column's heading, and its place in a record.
const COLUMNS: [(&str, &str); 22] = [
    ("id", "/id"),
    ("time", "/time"),
    ("kind", "/kind"),
    ("plugin", "/plugin"),
    ("instance", "/instance"),
    ("command", "/command"),
    ("outcome", "/outcome"),
    ("code", "/code"),
    ("reason", "/reason"),
    ("durationMs", "/durationMs"),
    ("write", "/write"),
    ("dryRun", "/dryRun"),
    ("caller", "/caller/program"),
    ("label", "/caller/label"),
    ("pid", "/caller/pid"),
    ("cwd", "/caller/cwd"),
    ("cause", "/cause"),
    ("rule", "/rule"),
    ("digest", "/digest"),
    ("args", "/args"),
    ("receipt", "/receipt"),
    ("steps", "/steps"),
];

#[derive(Args)]
pub struct Command {
    #[arg(long, value_enum, default_value_t = Format::Jsonl)]
    format: Format,
    /// The same as --format csv
    #[arg(long, conflicts_with = "format")]
    csv: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    #[value(alias = "json")]
    Jsonl,
    Csv,
}

pub async fn run(connection: &Connection, Command { format, csv, selection }: Command) -> Result<()> {
    let mut pages = Pages::new(connection, selection.filter(connection).await?, Order::OldestFirst, None);
    let mut headings = Some(COLUMNS.map(|(heading, _)| heading.into()));
    while output::is_open()
        && let Some(page) = pages.next().await?
    {
        if csv || format == Format::Csv {
            write_csv(headings.take().map(Ok).into_iter().chain(page.iter().map(row)))?;
        } else {
            output::json_lines(page);
        }
    }
    Ok(())
}

fn write_csv(rows: impl Iterator<Item = Result<[String; COLUMNS.len()]>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row?).expect("rows of one length go to memory");
    }
    output::write(writer.into_inner().expect("memory takes any write"));
    Ok(())
}

fn row(record: &Json) -> Result<[String; COLUMNS.len()]> {
    let record: Value = record.parse()?;
    Ok(COLUMNS.map(|(_, pointer)| match record.pointer(pointer) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => inert(text),
        Some(other) => inert(&other.to_string()),
    }))
}

/// A spreadsheet runs a cell that starts like a formula, and in many locales it starts a new cell at each `;`.
fn inert(text: &str) -> String {
    let starts_formula = |piece: &str| piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    let text = harmless_line(text);
    text.split_inclusive(';').flat_map(|piece| [if starts_formula(piece) { "'" } else { "" }, piece]).collect()
}
