//! The words that can come next on a command line.

use clap::{Arg, CommandFactory};
use switchboard_caps::Result;

use crate::{
    call::{EXPLICIT, Target, flags::Flags, line::leading_flags, options::OWN, signature::choices},
    commands::{self, Cli},
    daemon::{Connection, ask, context},
};

const MAX_COMMANDS: u32 = 5000;

/// `line` runs from the program's name to the cursor.
pub async fn for_line(line: &str) -> Vec<String> {
    let (finished, typing) = line.rsplit_once(' ').unwrap_or_default();
    let words = shlex::split(finished).unwrap_or_default();
    let Some((_program, words)) = words.split_first() else { return Vec::new() };
    let (_, words) = leading_flags(words);
    let mut candidates = match words.first().map(String::as_str) {
        None if !typing.starts_with('-') => {
            [subcommands(&Cli::command()), plugins().await.unwrap_or_default()].concat()
        }
        Some(EXPLICIT) => in_call(leading_flags(&words[1..]).1, typing).await.unwrap_or_default(),
        Some(word) if commands::is_built_in(word) => in_built_in(words, typing).await.unwrap_or_default(),
        _ => in_call(words, typing).await.unwrap_or_default(),
    };
    // A shell puts a candidate on the command line as it is, so only plain words are offered.
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_.@:/+".contains(c));
    candidates.retain(|word| word.starts_with(typing) && is_plain(word));
    candidates
}

async fn in_call(words: &[String], typing: &str) -> Result<Vec<String>> {
    let (plugin, command, rest) = match words {
        [] | [_] if typing.starts_with('-') => return Ok(dashed(OWN.iter().map(|own| own.name))),
        [] => return plugins().await,
        [plugin] => return commands_of(plugin, typing).await,
        [plugin, command, rest @ ..] => (plugin, command, rest),
    };
    let target = Target::find(&Connection::open().await?, plugin, command).await?;
    let flags = Flags::of(&target.command);
    if typing.starts_with('-') {
        let of_properties =
            flags.all.iter().flat_map(|flag| flag.names.first().into_iter().chain(flag.companions.first()));
        return Ok(dashed(of_properties.map(String::as_str).chain(flags.own().map(|own| own.name))));
    }
    let previous = rest.last().and_then(|word| word.strip_prefix("--"));
    let flag = flags.all.iter().find(|flag| flag.names.iter().any(|name| Some(name.as_str()) == previous));
    Ok(flag.map(|flag| [choices(&flag.shape), choices(&flag.shape.item())].concat()).unwrap_or_default())
}

async fn in_built_in(words: &[String], typing: &str) -> Result<Vec<String>> {
    let mut cli = Cli::command();
    cli.build();
    let (mut command, mut positionals, mut awaited) = (&cli, Vec::new(), None::<&Arg>);
    for word in words {
        if awaited.take().is_some() {
            continue;
        } else if let Some(name) = word.strip_prefix("--") {
            awaited =
                command.get_arguments().find(|arg| arg.get_long() == Some(name) && arg.get_action().takes_values());
        } else if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
        } else {
            positionals.push(word);
        }
    }
    if typing.starts_with('-') {
        return Ok(dashed(command.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(Arg::get_long)));
    }
    let Some(arg) = awaited.or_else(|| command.get_positionals().nth(positionals.len())) else {
        return Ok(subcommands(command));
    };
    match (arg.get_id().as_str(), positionals.first()) {
        ("plugin", _) => plugins().await,
        ("command" | "commands", Some(plugin)) => commands_of(plugin, typing).await,
        _ => Ok(arg.get_possible_values().iter().map(|value| value.get_name().into()).collect()),
    }
}

async fn plugins() -> Result<Vec<String>> {
    let plugins = ask(Connection::open().await?.caller().plugins(context())).await?;
    Ok(plugins.iter().map(|plugin| plugin.instance.to_string()).collect())
}

async fn commands_of(plugin: &str, typing: &str) -> Result<Vec<String>> {
    let (connection, words) = (Connection::open().await?, typing.split_whitespace().map(String::from).collect());
    let plugin = ask(connection.caller().plugin(context(), plugin.into(), words, MAX_COMMANDS)).await?;
    Ok(plugin.commands.into_iter().map(|command| command.name).collect())
}

fn subcommands(command: &clap::Command) -> Vec<String> {
    command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .map(|command| command.get_name().into())
        .collect()
}

fn dashed<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.map(|name| format!("--{name}")).collect()
}
