//! Calling a plugin: a command line becomes arguments, and a reply becomes output.
//!
//! Invariant: an ordinary call makes two requests, `command` and `call`, and builds no parser for the built-ins.

mod arguments;
mod exact;
mod excerpt;
pub mod flags;
pub mod folder;
pub mod help;
pub mod input;
mod jq;
pub mod line;
mod media;
pub mod names;
pub mod options;
mod pages;
pub mod print;
pub mod signature;
mod target;
pub mod typed;
pub mod watch;

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    mem::ManuallyDrop,
    process::ExitCode,
};

use clap::CommandFactory;
use switchboard_caps::{
    Code, Error, Json, Payload, Result,
    control::{Reply, Standing},
};
pub use switchboard_manifests::shape;
pub use target::Target;

use self::{flags::Flags, input::Inputs, options::Options, print::Printer};
use crate::{
    commands::{self, Cli},
    daemon::Connection,
    output,
};

/// The built-in after which a plugin's name is never taken for another built-in.
pub const EXPLICIT: &str = "call";

/// Runs a command line that does not start with a built-in other than `call`.
pub fn run(args: Vec<OsString>) -> ExitCode {
    // A slip can stop the parsing before it reaches `--json`, and its error must still be JSON.
    let mentions_json = args.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let words = match args.into_iter().map(OsString::into_string).collect::<Result<Vec<_>, _>>() {
        Ok(words) => words,
        Err(word) => return output::fail(&Error::new(Code::Usage, format!("{word:?} is not UTF-8")), mentions_json),
    };
    let (leading, rest) = line::leading_flags(&words);
    let (mut leading, mut rest) = (leading.to_vec(), rest.to_vec());
    match rest.first().map(String::as_str) {
        None if leading == ["--version"] || leading == ["-V"] => return commands::run(vec!["--version".into()]),
        Some("help") => {
            return run(rest.into_iter().skip(1).chain(leading).chain(["--help".into()]).map(Into::into).collect());
        }
        Some(EXPLICIT) => {
            let (flags, names) = line::leading_flags(&rest[1..]);
            leading.extend_from_slice(flags);
            rest = names.to_vec();
        }
        Some(word) if commands::is_built_in(word) => {
            return commands::run(rest.into_iter().chain(leading).map(Into::into).collect());
        }
        _ => {}
    }
    let mut options = Options { json: mentions_json, ..Options::default() };
    // The process is about to end, which frees the runtime sooner than dropping it would.
    let runtime = ManuallyDrop::new(crate::runtime());
    let outcome = line::own_flags(&mut options, &leading).and_then(|()| runtime.block_on(route(options, &rest)));
    output::conclude(outcome, mentions_json)
}

/// `words` start at the plugin's name.
async fn route(mut options: Options, words: &[String]) -> Result<()> {
    let Some((instance, words)) = words.split_first() else {
        if options.help && options.json {
            return help::overview_as_json().await;
        }
        return show_help(&options, help::overview().await, "a plugin or a built-in command");
    };
    let connection = Connection::open().await?;
    let (between, words) = line::leading_flags(words);
    let narrows = between.iter().any(|word| word == "--help" || word == "-h");
    let outcome = match words.split_first().filter(|_| !narrows) {
        Some((command, words)) => {
            command_line(&connection, options, instance, command, &[between, words].concat()).await
        }
        None => {
            let (flags, words): (Vec<_>, Vec<_>) = words.iter().cloned().partition(|word| word.starts_with('-'));
            line::own_flags(&mut options, &[between, &flags].concat())?;
            if options.help && options.json {
                help::plugin_as_json(&connection, instance, &words).await
            } else {
                help::plugin(&connection, instance, &words, None)
                    .await
                    .and_then(|help| show_help(&options, help, "a command"))
            }
        }
    };
    outcome.map_err(|error| suggest_built_in(error, instance))
}

/// Calls a command with the words that followed its name, and prints the result.
pub async fn command_line(
    connection: &Connection,
    mut options: Options,
    instance: &str,
    command: &str,
    words: &[String],
) -> Result<()> {
    let found = Target::find(connection, instance, command).await?;
    let target = &Target { prefix: options.prefix.take().unwrap_or(found.prefix), ..found };
    let flags = Flags::of(&target.command);
    let see_help = format!("`{} {command} --help` lists its flags", target.prefix);
    let given = flags.parse(&mut options, words, &see_help)?;
    if options.help {
        match options.json {
            true => output::json(&help::command_as_json(target)),
            false => output::line(help::command(target, &flags)),
        }
        return Ok(());
    }

    options.call.prefers_text = !options.json && options.jq.is_none() && !options.all;
    let invocation = Invocation { connection, inputs: Inputs::new(connection), target, options: &options };
    let printer = Printer::new(&options)?;
    let arguments = arguments::gather(&invocation.inputs, &flags, given, options.args.as_deref()).await?;
    if options.all {
        pages::check(&invocation, &flags)?;
        return pages::print_all(&invocation, arguments, printer).await;
    }
    let args = invocation.inputs.payload(target, Json::of(&arguments)).await?;
    drop(arguments);
    let reply = invocation.send(args).await?;
    if options.call.dry_run && target.command.write && !options.json {
        output::notice("This was a dry run: nothing was changed.");
    }
    printer.reply(reply)
}

/// A command line that is ready to be sent, once or for each page.
struct Invocation<'a> {
    connection: &'a Connection,
    inputs: Inputs<'a>,
    target: &'a Target,
    options: &'a Options,
}

impl Invocation<'_> {
    async fn send(&self, args: Payload) -> Result<Reply> {
        let Self { connection, target, options, .. } = self;
        if options.call.wait.is_some() && target.standing == Standing::Ask && io::stderr().is_terminal() {
            output::notice("This waits until an operator runs `switchboard approvals approve`.");
        }
        let warning = || target.writes(&options.call).then(|| target.cut_off("you interrupted it"));
        let reply =
            watch::watch(connection, target.call(connection, args, options.call.clone()), warning, options.json).await;
        reply.map_err(|error| match error {
            Error { code: Code::InvalidArguments, .. } if !has_own_hint(&error) => {
                error.hint(format!("usage: {}", help::usage(target)))
            }
            error => error,
        })
    }
}

/// Whether the hint says more than to look at the help.
fn has_own_hint(error: &Error) -> bool {
    error.hint.as_ref().is_some_and(|hint| !hint.contains("--help"))
}

/// Help that nobody asked for goes with an error, so that a script with an empty variable fails.
pub fn show_help(options: &Options, help: String, missing: &str) -> Result<()> {
    if options.help {
        output::line(help);
        return Ok(());
    }
    if !options.json {
        output::notice(help + "\n");
    }
    Err(Error::new(Code::Usage, format!("name {missing}")).hint("--help lists them"))
}

/// The daemon suggests only plugins.
fn suggest_built_in(error: Error, typed: &str) -> Error {
    let is_answered = error.hint.as_ref().is_some_and(|hint| hint.contains("did you mean") || hint.contains("install"));
    if error.code != Code::UnknownPlugin {
        return error;
    }
    let cli = Cli::command();
    match switchboard_manifests::nearest(typed, cli.get_subcommands().map(clap::Command::get_name)) {
        Some(name) if is_answered => {
            let hint = format!("{} (or the built-in `{name}`?)", error.hint.as_deref().unwrap_or_default());
            error.hint(hint)
        }
        Some(name) => error.hint(format!("did you mean `{name}`?")),
        None => error,
    }
}
