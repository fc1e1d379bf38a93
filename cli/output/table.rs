//! Aligned columns. Each row stays one line, whatever its cells hold.

use std::{borrow::Cow, io};

use switchboard_caps::text::harmless_line;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";
/// A longer cell pushes its own row's later cells along, and not those of every row.
const MAX_COLUMN_WIDTH: usize = 48;
const MIN_WRAPPED_WIDTH: usize = 20;

pub struct Table {
    rows: Vec<Vec<String>>,
    /// They only grow, so rows that are printed later line up with earlier ones.
    widths: Vec<usize>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Self::headless();
        table.row(headings);
        table
    }

    pub fn headless() -> Self {
        Self { rows: Vec::new(), widths: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let row: Vec<String> = cells.into_iter().map(|cell| harmless_line(cell.as_ref()).into_owned()).collect();
        self.widths.resize(self.widths.len().max(row.len()), 0);
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = cell.width().clamp(*width, MAX_COLUMN_WIDTH);
        }
        self.rows.push(row);
    }

    /// Prints the rows added since the last time. On a terminal they are cut at its edge, where they would wrap.
    pub fn print(&mut self) {
        let width = terminal_width();
        super::write(self.take_lines().iter().map(|line| format!("{}\n", cut(line, width))).collect::<String>());
    }

    /// The whole table, unless a row is too wide for the terminal.
    pub fn if_it_fits(mut self) -> Option<String> {
        let (lines, width) = (self.take_lines(), terminal_width());
        lines.iter().all(|line| line.width() <= width).then(|| lines.join("\n"))
    }

    pub fn take_lines(&mut self) -> Vec<String> {
        let line = |row: Vec<String>| {
            let mut line = String::new();
            for (cell, width) in row.iter().zip(&self.widths) {
                line.extend([cell, &" ".repeat(width.saturating_sub(cell.width())), GAP]);
            }
            line.trim_end().into()
        };
        self.rows.drain(..).map(line).collect()
    }
}

/// Prints labelled values, whole, and leaves out the empty ones.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) {
    let mut table = Table::headless();
    for (label, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        table.row([format!("{label}:"), value]);
    }
    super::line(table.take_lines().join("\n"));
}

/// One harmless line of at most `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    cut(&harmless_line(text), width).into_owned()
}

/// Harmless text, folded at the terminal's edge with `later` as its margin, so that no part of it can pass for a line.
pub fn wrap(first: &str, later: &str, text: &str) -> String {
    let room = terminal_width().saturating_sub(first.width().max(later.width())).max(MIN_WRAPPED_WIDTH);
    let (mut lines, mut used) = (String::from(first), 0);
    for c in harmless_line(text).chars() {
        let width = c.width().unwrap_or(0);
        if used + width > room {
            lines.extend(["\n", later]);
            used = 0;
        }
        lines.push(c);
        used += width;
    }
    lines + "\n"
}

fn cut(line: &str, width: usize) -> Cow<'_, str> {
    if line.width() <= width {
        return line.into();
    }
    let mut used = 0;
    let kept = line.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < width
    });
    kept.chain(['…']).collect()
}

/// Without a terminal there is no edge.
fn terminal_width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}
