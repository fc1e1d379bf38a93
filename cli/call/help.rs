//! Help at three levels: all plugins, one plugin, one command. None of it runs plugin code.

use clap::{Arg, ArgAction, CommandFactory};
use serde_json::{Value, json};
use switchboard_caps::{
    Result,
    control::{PluginDetail, PluginSummary},
    text::harmless_text,
};

use super::{
    Target,
    flags::{Flag, Flags},
    line,
    options::{OWN, Own},
    shape::Shape,
    signature::{self, choices, placeholder, signature, summary},
};
use crate::{
    commands::Cli,
    daemon::{Connection, ask, context},
    output::{self, Table, fit},
};

/// A plugin's help is read whole by an agent, so a large one shows this many commands and how to find the rest.
const MAX_COMMANDS: u32 = 60;
const MAX_NESTED_KEYS: usize = 20;

pub async fn overview() -> String {
    let plugins = match list_plugins().await {
        Ok(plugins) => columns(plugins.iter().map(|plugin| {
            let state = if plugin.enabled { "" } else { "(disabled) " };
            [plugin.instance.to_string(), format!("{state}{}", summary(&plugin.description))]
        })),
        Err(error) => format!("  They cannot be listed: {}", fit(&error.message, usize::MAX)),
    };
    let cli = Cli::command();
    let built_ins = columns(built_ins(&cli));
    let own = columns(OWN.iter().map(|own| [format!("--{} {}", own.name, own.value.unwrap_or("")), own.help.into()]));
    format!(
        "{}\n\n\
         Usage: switchboard <plugin>[@<instance>] <command> [positional…] [--flag value…]\n       \
         switchboard <plugin> [<command>] --help\n\n\
         Plugins:\n{plugins}\n\nBuilt-in commands:\n{built_ins}\n\nFlags for any call:\n{own}",
        about(&cli),
    )
}

pub async fn overview_as_json() -> Result<()> {
    let built_ins: Vec<_> =
        built_ins(&Cli::command()).map(|[name, about]| json!({ "name": name, "description": about })).collect();
    output::json(&json!({ "plugins": list_plugins().await?, "builtIns": built_ins }));
    Ok(())
}

fn built_ins(cli: &clap::Command) -> impl Iterator<Item = [String; 2]> {
    cli.get_subcommands()
        .filter(|command| !command.is_hide_set())
        .map(|command| [command.get_name().into(), about(command)])
}

fn about(command: &clap::Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

async fn list_plugins() -> Result<Vec<PluginSummary>> {
    ask(Connection::open().await?.caller().plugins(context())).await
}

/// Lists the commands whose name or description has all of `words`. Only `plugin run` gives a `prefix`.
pub async fn plugin(connection: &Connection, instance: &str, words: &[String], prefix: Option<&str>) -> Result<String> {
    let PluginDetail { summary, matching, commands } =
        ask(connection.caller().plugin(context(), instance.into(), words.into(), MAX_COMMANDS)).await?;
    let PluginSummary { instance, version, description, enabled, .. } = summary;
    let mut help = vec![harmless_text(&format!("{instance} {version}: {}", description.trim())).into_owned()];
    if !enabled {
        help.push(match prefix {
            Some(_) => "It runs only with --enable.".into(),
            None => format!("It is disabled. An operator can run: switchboard enable {instance}"),
        });
    }
    let prefix = prefix.map_or_else(|| format!("switchboard {instance}"), String::from);
    help.push(format!("\nUsage: {prefix} <command> [positional…] [--flag value…]\n\nCommands:"));
    let shown = commands.len();
    for command in commands {
        help.push(signature::entry("  ", &Target::of(command)?));
    }
    if shown == 0 {
        help.push(if words.is_empty() { "  None." } else { "  None has all of those words." }.into());
    }
    if shown < matching as usize {
        help.push(format!("\nThese are {shown} of {matching}. To narrow the list: {prefix} --help <words>"));
    }
    help.push(format!("\nFor a command's flags: {prefix} <command> --help"));
    Ok(help.join("\n"))
}

pub async fn plugin_as_json(connection: &Connection, instance: &str, words: &[String]) -> Result<()> {
    let plugin = ask(connection.caller().plugin(context(), instance.into(), words.into(), u32::MAX)).await?;
    for command in plugin.commands {
        output::json(&command_as_json(&Target::of(command)?));
    }
    Ok(())
}

pub fn command_as_json(target: &Target) -> Value {
    let command = &target.command;
    json!({
        "plugin": target.instance,
        "command": target.name,
        "description": command.description,
        "write": command.write,
        "standing": target.standing,
        "usage": usage(target),
        "input": command.input,
        "output": command.output,
        "positional": command.positional,
        "examples": command.examples,
    })
}

pub fn usage(target: &Target) -> String {
    format!("{} {}", target.prefix, signature(target))
}

pub fn command(target: &Target, flags: &Flags) -> String {
    let Target { prefix, name, command, .. } = target;
    let mut help = vec![command.description.trim().into(), format!("Usage: {}", usage(target))];
    let marks = signature::marks(target);
    help.push(format!("Marked: {}", if marks.is_empty() { "read" } else { &marks }));

    let is_paged = flags.all.iter().any(|flag| flag.property == "cursor");
    let own = flags.own().filter(|own| own.name != "all" || is_paged);
    let mut parser = line::parser()
        .args(flags.all.iter().map(described))
        .args(own.map(Own::arg).map(|arg| arg.short(None).help_heading("Switchboard's flags")))
        .help_template("{all-args}");
    let indented = parser.render_help().to_string().replace("\n      ", "\n  ");
    help.push(indented.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"));
    let mut texts = flags.all.iter().filter(|flag| !flag.shape.kinds.is_switch());
    if let Some(name) = texts.find_map(|flag| flag.companions.first()) {
        help.push(format!("Any text can come from a file or standard input, as in --{name} <PATH|->."));
    }

    if !command.examples.is_empty() {
        let examples = command.examples.iter().map(|words| format!("\n  {prefix} {name} {words}"));
        help.push(format!("Examples:{}", examples.collect::<String>()));
    }
    harmless_text(help.join("\n\n").replace("\r\n", "\n").trim_start()).into_owned()
}

/// Companions get no line of their own, which would double the help's length.
fn described(flag: &Flag) -> Arg {
    let arg = Arg::new(flag.label()).long(flag.names[0].clone()).help(explain(flag)).help_heading("Flags");
    if flag.shape.kinds.is_switch() { arg.action(ArgAction::SetTrue) } else { arg.value_name(placeholder(&flag.shape)) }
}

fn explain(flag: &Flag) -> String {
    let Flag { shape, required, .. } = flag;
    let item = shape.kinds.is_list().then(|| shape.item());
    let one = item.as_ref().unwrap_or(shape);
    let text = |keyword| shape.annotation(keyword).and_then(Value::as_str);
    let choices = choices(one);
    let is_listed = placeholder(shape) == choices.join("|");
    let notes = [
        required.then(|| "required".into()),
        flag.companions.first().filter(|_| shape.kinds.is_switch()).map(|name| format!("or --{name}")),
        flag.repeats().then(|| "can be repeated".into()),
        (!choices.is_empty() && !is_listed).then(|| format!("values: {}", choices.join(", "))),
        text("format").filter(|_| !shape.kinds.file).map(|format| format!("format: {format}")),
        shape.annotation("minimum").map(|minimum| format!("at least {minimum}")),
        shape.annotation("maximum").map(|maximum| format!("at most {maximum}")),
        shape.annotation("default").filter(|default| !default.is_null()).map(|default| format!("default: {default}")),
        keys(one),
    ];
    let description = text("description").or(text("title")).map(|text| text.trim().to_owned());
    let notes = notes.into_iter().flatten().map(|note| format!("[{note}]"));
    description.into_iter().chain(notes).collect::<Vec<_>>().join(" ")
}

/// The keys of an object, so that most callers need not read the schema.
fn keys(shape: &Shape) -> Option<String> {
    let key = |(name, value): (&str, Shape)| {
        let optional = if shape.requires(name) { "" } else { "?" };
        let kind = placeholder(&value);
        if value.kinds.is_list() { format!("{name}{optional}: [{kind}]") } else { format!("{name}{optional}: {kind}") }
    };
    let mut properties = shape.properties();
    let mut keys: Vec<_> = properties.by_ref().take(MAX_NESTED_KEYS).map(key).collect();
    keys.extend(properties.next().map(|_| "…".into()));
    (!keys.is_empty()).then(|| format!("keys: {}", keys.join(", ")))
}

fn columns(rows: impl Iterator<Item = [String; 2]>) -> String {
    let mut table = Table::headless();
    rows.for_each(|[name, about]| table.row(["".into(), name, about]));
    table.take_lines().join("\n")
}
