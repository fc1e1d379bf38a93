//! What the CLI prints: results on standard output, and all else on standard error.

mod blocking;
pub mod prompt;
mod table;
mod time;
pub mod value;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    process::ExitCode,
    sync::OnceLock,
};

pub use blocking::Blocking;
use serde::Serialize;
use switchboard_caps::{
    Code, Error, Json, Result,
    text::{harmless_line, harmless_text},
};
pub use table::{Table, fields, fit, wrap};
pub use time::{LocalTime, elapsed};

/// Why standard output stopped taking bytes. Nothing is written after a gap.
static BROKEN: OnceLock<io::Error> = OnceLock::new();

/// Writes part of the result, exactly and at once.
pub fn write(bytes: impl AsRef<[u8]>) {
    if is_open()
        && let Err(error) = Blocking(io::stdout()).write_all(bytes.as_ref())
    {
        BROKEN.get_or_init(|| error);
    }
}

/// Prints a line of the result. A closed pipe is not an error.
pub fn line(text: impl Display) {
    write(format!("{text}\n"));
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) {
    json_lines([Json::of(value)]);
}

/// Prints JSON lines that are also safe on a terminal.
pub fn json_lines(lines: impl IntoIterator<Item = Json>) {
    let mut text = String::new();
    for json in lines {
        text.extend([&harmless_line(json.as_str()), "\n"]);
    }
    write(text);
}

/// False once nobody reads the result, so that a stream can stop.
pub fn is_open() -> bool {
    BROKEN.get().is_none()
}

pub fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

/// Tells the person something that is not part of the result.
pub fn notice(text: impl Display) {
    to_stderr(&format!("{}\n", harmless_text(&text.to_string())));
}

/// Writes to standard error as it is: for our own prompts and cursor movements.
pub fn to_stderr(text: &str) {
    let _ = Blocking(io::stderr()).write_all(text.as_bytes());
}

/// The exit status of a command. One whose output was lost, as on a full disk, has failed.
pub fn conclude(outcome: Result<()>, json: bool) -> ExitCode {
    match (outcome, BROKEN.get()) {
        (Err(error), _) => fail(&error, json),
        (Ok(()), Some(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(&Error::new(Code::Failed, format!("the command ran, but its output was lost: {error}")), json)
        }
        (Ok(()), _) => ExitCode::SUCCESS,
    }
}

/// Prints an error, and gives its exit status.
pub fn fail(error: &Error, json: bool) -> ExitCode {
    if json {
        notice(serde_json::json!({ "error": error.to_json() }));
    } else {
        // Later lines are indented, so that a plugin's message cannot pass for a hint of ours.
        let labelled = |label: &str, text: &str| notice(format_args!("{label}: {}", text.replace('\n', "\n  ")));
        labelled("error", &error.message);
        error.hint.iter().for_each(|hint| labelled("hint", hint));
        error.retry_after.iter().for_each(|seconds| labelled("note", &format!("try again in {seconds} s")));
        for writes in error.writes_done.iter().map(|&writes| count(writes.into(), "write")) {
            labelled("note", &format!("{writes} had already been done"));
        }
    }
    error.code.exit_status().into()
}

/// `1 call`, `2 calls`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The word by which a variant of an enum goes in JSON.
pub fn word(variant: &impl Serialize) -> String {
    Json::of(variant).0.trim_matches('"').into()
}
