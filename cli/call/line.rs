//! Cuts a command line at the plugin's and the command's names, and runs clap on the pieces.

use clap::{ArgMatches, error::ContextKind};
use switchboard_caps::{Code, Error, Result};

use super::options::{OWN, Options, Own};

/// Splits off the leading flags that are Switchboard's, up to the first name.
pub fn leading_flags(words: &[String]) -> (&[String], &[String]) {
    let mut end = 0;
    while let Some(word) = words.get(end).filter(|word| word.starts_with('-')) {
        let takes_value = word.strip_prefix("--").and_then(Own::named).is_some_and(|own| own.value.is_some());
        end += 1 + usize::from(takes_value);
    }
    words.split_at(end.min(words.len()))
}

/// Reads words that hold only Switchboard's own flags.
pub fn own_flags(options: &mut Options, words: &[String]) -> Result<()> {
    if !words.is_empty() {
        let parser = parser().args(OWN.iter().map(Own::arg));
        let hint = "a command's flags go after its name; `switchboard --help` lists the others";
        options.update(&parse(parser, words, hint)?);
    }
    Ok(())
}

pub fn parser() -> clap::Command {
    clap::Command::new("switchboard").no_binary_name(true).disable_help_flag(true)
}

pub fn parse(parser: clap::Command, words: &[String], hint: &str) -> Result<ArgMatches> {
    parser.try_get_matches_from(words).map_err(|error| usage_error(&error, hint))
}

/// clap's report as our one kind of error. `otherwise` is the hint when clap has no suggestion.
pub fn usage_error(error: &clap::Error, otherwise: &str) -> Error {
    let report = error.to_string();
    let message = report.split("\n\n").next().unwrap_or_default().trim().trim_start_matches("error: ");
    let hint = error
        .get(ContextKind::SuggestedArg)
        .or(error.get(ContextKind::SuggestedSubcommand))
        .map(|name| format!("did you mean `{name}`?"));
    Error::new(Code::Usage, message).hint(hint.unwrap_or_else(|| otherwise.into()))
}
