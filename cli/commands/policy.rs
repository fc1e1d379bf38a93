//! `policy`, `enable` and `disable`: what each instance may do.

use std::collections::BTreeMap;

use clap::Subcommand;
use serde_json::{Map, Value};
use switchboard_caps::{
    Json, Result,
    control::Standing,
    operator::{PolicyChange, PolicyChanged},
    policy::{ALL_COMMANDS, Explanation, Policy, Rate},
    text::listed,
};

use super::list::state;
use crate::{
    daemon::{Connection, ask, context},
    output::{self, Table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Show the restrictions on one plugin, or on all
    Show { plugin: Option<String> },
    /// Refuse one command
    Disable { plugin: String, command: String },
    /// Allow a disabled command again
    Enable { plugin: String, command: String },
    /// Refuse every write
    Readonly {
        plugin: String,
        /// Lift this restriction
        #[arg(long)]
        off: bool,
    },
    /// Refuse all but these commands, including any that an update adds
    Only {
        plugin: String,
        #[arg(required_unless_present = "off")]
        commands: Vec<String>,
        /// Lift this restriction
        #[arg(long)]
        off: bool,
    },
    /// Take away a capability, or one request of it such as mail.send
    CapDisable { plugin: String, capability: String },
    /// Give back a capability, or one request of it
    CapEnable { plugin: String, capability: String },
    /// Hold a command for approval; without one, every write
    Ask {
        plugin: String,
        command: Option<String>,
        /// Lift this restriction
        #[arg(long)]
        off: bool,
    },
    /// Limit the rate of a command, or of all of a plugin's calls together
    #[command(override_usage = "switchboard policy limit <PLUGIN> [COMMAND] <RATE|--off>")]
    Limit {
        plugin: String,
        /// Left out, the limit is for all calls together
        #[arg(required_unless_present = "off")]
        command: Option<String>,
        /// Such as 10/hour or 3/30s
        rate: Option<String>,
        /// Lift this restriction
        #[arg(long)]
        off: bool,
    },
    /// Say what would happen to a call, and why
    Explain { plugin: String, command: String },
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    use PolicyChange::*;
    let (plugin, change) = match command {
        Command::Show { plugin } => return show(plugin, json).await,
        Command::Explain { plugin, command } => return explain(plugin, command, json).await,
        Command::Disable { plugin, command } => (plugin, CommandDisabled { command, on: true }),
        Command::Enable { plugin, command } => (plugin, CommandDisabled { command, on: false }),
        Command::Readonly { plugin, off } => (plugin, ReadOnly { on: !off }),
        Command::Only { plugin, commands, off } => (plugin, Only { commands: (!off).then_some(commands) }),
        Command::CapDisable { plugin, capability } => (plugin, CapabilityDisabled { capability, on: true }),
        Command::CapEnable { plugin, capability } => (plugin, CapabilityDisabled { capability, on: false }),
        Command::Ask { plugin, command, off } => (plugin, Ask { command, on: !off }),
        // No command's name has a `/`, and every rate does.
        Command::Limit { plugin, command, off: true, .. } => {
            (plugin, Limit { command: command.filter(|word| !word.contains('/')), rate: None })
        }
        Command::Limit { plugin, command: rate, rate: None, .. } => (plugin, Limit { command: None, rate }),
        Command::Limit { plugin, command, rate, .. } => (plugin, Limit { command, rate }),
    };
    apply(plugin, change, json).await
}

/// Makes a change, and says what it covered, left out and cut off.
pub async fn apply(target: String, change: PolicyChange, json: bool) -> Result<()> {
    let connection = Connection::as_operator().await?;
    let changed = ask(connection.operator().change_policy(context(), target, change.clone())).await?;
    show_change(&change, &changed, json);
    Ok(())
}

pub fn show_change(change: &PolicyChange, outcome: &PolicyChanged, json: bool) {
    if json {
        return output::json(outcome);
    }
    if outcome.changed.is_empty() {
        output::notice("Nothing changed.");
    } else {
        output::notice(format_args!("{}: {}.", listed(&outcome.changed), describe(change)));
    }
    show_effects(outcome);
}

pub fn show_effects(PolicyChanged { left_out, cut_off, warning, .. }: &PolicyChanged) {
    if let Some(other) = left_out.first() {
        let plugin = other.plugin();
        output::notice(format_args!("This leaves out {}. '{plugin}@*' names every instance.", listed(left_out)));
    }
    cut_off.iter().for_each(|write| output::notice(format_args!("Cut off, and may or may not be done: {write}")));
    warning.iter().for_each(|warning| output::notice(format_args!("warning: {warning}")));
}

fn describe(change: &PolicyChange) -> String {
    use PolicyChange::*;
    let no_longer = |on: &bool| if *on { "" } else { "no longer " };
    match change {
        Disabled { on } => state(!on).into(),
        Paused { on } => format!("{}paused", no_longer(on)),
        CommandDisabled { command, on } => format!("`{command}` is {}disabled", no_longer(on)),
        ReadOnly { on } => format!("{}read-only", no_longer(on)),
        Only { commands: Some(commands) } => format!("only {} can run", listed(commands)),
        Only { commands: None } => "no longer held to a list of commands".into(),
        CapabilityDisabled { capability, on } => format!("{capability} is {}disabled", no_longer(on)),
        Ask { command: Some(command), on } => format!("`{command}` {}needs approval", no_longer(on)),
        Ask { command: None, on } => format!("writes {}need approval", no_longer(on)),
        Limit { command, rate } => {
            let subject = command.as_ref().map_or("all calls together are".into(), |command| format!("`{command}` is"));
            rate.as_ref().map_or(format!("{subject} no longer limited"), |rate| format!("{subject} limited to {rate}"))
        }
    }
}

async fn show(plugin: Option<String>, json: bool) -> Result<()> {
    let connection = Connection::as_operator().await?;
    let shown = ask(connection.operator().policy(context(), plugin.unwrap_or_else(|| "*".into()))).await?;
    if json {
        output::json_lines(shown);
        return Ok(());
    }
    let mut table = Table::new(&["PLUGIN", "STATE", "RESTRICTIONS"]);
    for shown in shown {
        let (instance, policy) = read(&shown)?;
        let state = if policy.paused { "paused" } else { state(policy.enabled != Some(false)) };
        let mut restrictions = restrictions(&policy).into_iter();
        table.row([instance, state.into(), restrictions.next().unwrap_or_else(|| "none".into())]);
        restrictions.for_each(|restriction| table.row(["", "", &restriction]));
    }
    output::line(table.take_lines().join("\n"));
    Ok(())
}

/// One answer of `Operator::policy`: an instance and its policy.
pub fn read(shown: &Json) -> Result<(String, Policy)> {
    let mut fields: Map<String, Value> = shown.parse()?;
    Ok((Json::of(&fields.remove("instance")).parse()?, Json::of(&fields).parse()?))
}

fn restrictions(policy: &Policy) -> Vec<String> {
    let labelled = |label: &str, list: String| (!list.is_empty()).then(|| format!("{label}: {list}"));
    let asked = policy.ask_writes.then_some("every write").into_iter().chain(policy.ask.iter().map(String::as_str));
    let restrictions = [
        policy.read_only.then(|| "read-only".into()),
        policy.only.as_ref().map(|commands| format!("only: {}", listed(commands))),
        labelled("disabled commands", listed(&policy.disabled_commands)),
        labelled("disabled capabilities", listed(&policy.disabled_capabilities)),
        labelled("ask", listed(asked)),
        labelled("limits", rates(&policy.limits)),
    ];
    restrictions.into_iter().flatten().collect()
}

fn rates(limits: &BTreeMap<String, Rate>) -> String {
    listed(limits.iter().map(|(command, rate)| match command.as_str() {
        ALL_COMMANDS => format!("{rate} for all calls"),
        command => format!("{rate} for {command}"),
    }))
}

async fn explain(plugin: String, command: String, json: bool) -> Result<()> {
    let answer = ask(Connection::as_operator().await?.operator().explain(context(), plugin, command)).await?;
    if json {
        output::json_lines([answer]);
        return Ok(());
    }
    let Explanation { instance, command, write, standing, rule, reason, hint, granted, cut, limits } =
        answer.parse()?;
    let verdict = match standing {
        Standing::Allowed => "allowed: it would run",
        Standing::Ask => "ask: it would wait for approval",
        Standing::Disabled => "denied: it would be refused",
    };
    output::fields([
        ("Command", format!("{instance} {command} ({})", if write { "write" } else { "read" })),
        ("Verdict", verdict.into()),
        ("Rule", rule),
        ("Because", reason.unwrap_or_default()),
        ("Next step", hint.unwrap_or_default()),
        ("Would get", listed(granted)),
        ("Taken away", listed(cut)),
        ("Limits", rates(&limits)),
    ]);
    Ok(())
}
