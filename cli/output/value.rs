//! A JSON value as a pipe or a terminal gets it.

use std::borrow::Cow;

use indexmap::IndexSet;
use jaq_json::{Val, read::parse_single, write};
use switchboard_caps::text::harmless_text;

use super::Table;

/// Beyond this many, a table is harder to read than JSON.
const MAX_COLUMNS: usize = 12;

/// The text of a JSON string. `None` for any other value, which is then not even read.
pub fn text(json: &str) -> Option<String> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok())?
}

/// A string's own text, or else the JSON.
pub fn plain(json: &str) -> Cow<'_, str> {
    text(json).map_or(json.into(), Cow::from)
}

/// Text, a table for a list of flat objects, or else indented JSON.
pub fn for_terminal(json: &str) -> String {
    if let Some(text) = text(json) {
        return lines_for_terminal(&text);
    }
    let table = parse_single(json.as_bytes()).ok().and_then(|value| table(&value));
    table.map_or_else(|| indented(json), |table| table + "\n")
}

/// Harmless text that ends its last line.
pub fn lines_for_terminal(text: &str) -> String {
    let end = if text.ends_with('\n') { "" } else { "\n" };
    format!("{}{end}", harmless_text(&text.replace("\r\n", "\n")))
}

/// Harmless, indented JSON, with every number as it was written.
pub fn indented(json: &str) -> String {
    let Ok(value) = parse_single(json.as_bytes()) else { return lines_for_terminal(json) };
    let style = write::Pp { indent: Some("  ".into()), sep_space: true, ..Default::default() };
    let mut bytes = Vec::new();
    write::write(&mut bytes, &style, 0, &value).expect("memory takes any write");
    lines_for_terminal(&String::from_utf8_lossy(&bytes))
}

fn table(value: &Val) -> Option<String> {
    let Val::Arr(items) = value else { return None };
    let rows = items.iter().map(|item| if let Val::Obj(row) = item { Some(row) } else { None });
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    let is_flat = rows.iter().flat_map(|row| row.values()).all(|cell| !matches!(cell, Val::Arr(_) | Val::Obj(_)));
    let columns: IndexSet<&Val> = rows.iter().flat_map(|row| row.keys()).collect();
    if !is_flat || !(1..=MAX_COLUMNS).contains(&columns.len()) {
        return None;
    }
    let cell = |value: &Val| plain(&value.to_string()).into_owned();
    let mut table = Table::headless();
    table.row(columns.iter().map(|column| cell(column)));
    for row in rows {
        table.row(columns.iter().map(|column| row.get(*column).map(cell).unwrap_or_default()));
    }
    table.if_it_fits()
}
