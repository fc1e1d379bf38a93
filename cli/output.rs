//! What the CLI prints.

use std::{io::Write, process::ExitCode};

use switchboard_caps::{Error, text::harmless_text};

/// Prints a line of the result. A closed pipe is not an error.
pub fn line(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Tells the person something that is not part of the result.
pub fn notice(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{}", harmless_text(&text.to_string()));
}

/// Prints an error, and gives its exit status.
pub fn fail(error: &Error, json: bool) -> ExitCode {
    if json {
        notice(serde_json::json!({ "error": error.to_json() }));
    } else {
        notice(format_args!("error: {error}"));
        error.hint.iter().for_each(|hint| notice(format_args!("hint: {hint}")));
    }
    error.code.exit_status().into()
}
