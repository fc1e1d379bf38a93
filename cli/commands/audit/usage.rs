//! `audit usage`: what each instance may do beside what it did, and the policy that would close the gap.

use std::collections::{BTreeMap, HashMap};

use clap::Args;
use serde::Serialize;
use switchboard_caps::{
    Code, Result,
    audit::{Filter, Kind, Order, Outcome, Record},
    policy::Policy,
    text::listed,
};
use switchboard_manifests::{Capability, Manifest};

use super::select::{Pages, Period};
use crate::{
    commands::{info::manifest, policy},
    daemon::{Connection, ask, context},
    output::{self, count, wrap},
};

/// A plugin chooses the subdomains that it reaches, so their number needs a bound.
const MAX_HOSTS: usize = 1000;
const MAX_NAMES_SHOWN: usize = 12;

#[derive(Args)]
pub struct Command {
    /// One plugin, or <plugin>@<instance>. Without it, all
    plugin: Option<String>,
    #[command(flatten)]
    period: Period,
}

type Counts = BTreeMap<String, u64>;

#[derive(Default)]
struct Used {
    commands: Counts,
    capabilities: Counts,
    hosts: Counts,
}

#[derive(Serialize)]
struct Comparison {
    granted: Vec<String>,
    used: Counts,
    unused: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    instance: String,
    calls: u64,
    commands: Comparison,
    capabilities: Comparison,
    hosts: Comparison,
    /// Command lines. None of them widens anything.
    tighten: Vec<String>,
}

pub async fn run(connection: &Connection, Command { plugin, period }: Command, json: bool) -> Result<()> {
    let target = match &plugin {
        Some(instance) if instance.contains('@') => instance.clone(),
        Some(plugin) => format!("{plugin}@*"),
        None => "*".into(),
    };
    let policies = ask(connection.operator().policy(context(), target)).await?;
    let mut used: HashMap<String, Used> = HashMap::new();
    for shown in &policies {
        used.insert(policy::read(shown)?.0, Used::default());
    }
    let plugin = plugin.map(|plugin| plugin.trim_end_matches("@*").into());
    let filter = Filter { plugin, ..period.filter(connection).await? };
    let count_in = |record: Record| {
        if let Some(used) = super::instance(&record).and_then(|instance| used.get_mut(&instance)) {
            used.add(record);
        }
    };
    Pages::new(connection, filter, Order::NewestFirst, None).for_each(count_in).await?;

    for shown in &policies {
        let (instance, policy) = policy::read(shown)?;
        let (manifest, used) = (manifest(connection, &instance).await?, used.remove(&instance).unwrap_or_default());
        let report = Report::new(instance, &manifest, &policy, used);
        if json { output::json(&report) } else { report.print() }
    }
    Ok(())
}

impl Used {
    /// What never ran was not used.
    fn add(&mut self, record: Record) {
        let tally = |counts: &mut Counts, name: &str, times| *counts.entry(name.into()).or_default() += times;
        match (record.kind, record.outcome, &record.command) {
            (_, Outcome::Denied, _) => {}
            _ if matches!(record.code, Some(Code::InvalidArguments | Code::NeedsApproval | Code::UnknownCommand)) => {}
            (Kind::Call, _, Some(command)) => tally(&mut self.commands, command, 1),
            // A read is counted below, as a host call. A credential that the broker attaches is not one.
            (Kind::Secret, _, Some(verb)) if verb == "use" => {
                tally(&mut self.capabilities, Capability::Secrets.name(), 1)
            }
            _ => {}
        }
        for step in record.steps.iter().filter(|step| step.outcome != Outcome::Denied) {
            let (capability, times) = (step.request.split('.').next().unwrap_or_default(), step.count.unwrap_or(1));
            tally(&mut self.capabilities, capability, times);
            if let Some(host) = host_of(&step.target).filter(|_| capability == Capability::Fetch.name())
                && (self.hosts.len() < MAX_HOSTS || self.hosts.contains_key(host))
            {
                tally(&mut self.hosts, host, times);
            }
        }
    }
}

/// The host, with its port if it has one, in a target such as `GET api.example/path`.
fn host_of(target: &str) -> Option<&str> {
    let place = target.split(' ').nth(1)?;
    place.split_once("://").map_or(place, |(_, rest)| rest).split('/').next()
}

impl Report {
    fn new(instance: String, manifest: &Manifest, policy: &Policy, used: Used) -> Self {
        let is_allowed = |name: &String, write: bool| {
            let is_left_out = policy.only.as_ref().is_some_and(|only| !only.contains(name));
            !(is_left_out || policy.disabled_commands.contains(name) || write && policy.read_only)
        };
        let allowed = manifest.commands.iter().filter(|(name, command)| is_allowed(name, command.write));
        let commands = Comparison::new(allowed.map(|(name, _)| name), used.commands, |name, used| name == used);

        let is_cut = |capability| {
            policy.disabled_capabilities.iter().any(|cut| cut.capability == capability && cut.request.is_none())
        };
        let granted = manifest.capabilities.iter().filter(|capability| !is_cut(**capability));
        let capabilities = Comparison::new(granted, used.capabilities, |name, used| name == used);

        let hosts = Comparison::new(&manifest.network, used.hosts, |entry, used| {
            let covers = |host: &str| host == entry || host.strip_suffix(entry).is_some_and(|sub| sub.ends_with('.'));
            entry.starts_with('{') || covers(used) || used.rsplit_once(':').is_some_and(|(host, _port)| covers(host))
        });
        let calls = commands.used.values().sum();
        let mut report = Self { instance, calls, commands, capabilities, hosts, tighten: Vec::new() };
        if policy.enabled != Some(false) {
            report.tighten = report.tightening(manifest);
        }
        report
    }

    fn tightening(&self, manifest: &Manifest) -> Vec<String> {
        let Self { instance, commands, capabilities, .. } = self;
        let kept: Vec<_> = commands.granted.iter().filter(|name| commands.used.contains_key(*name)).cloned().collect();
        if kept.is_empty() {
            return vec![format!("switchboard disable {instance}")];
        }
        let writes = |names: &[String]| names.iter().any(|name| manifest.commands[name].write);
        let mut lines = Vec::new();
        if writes(&commands.granted) && !writes(&kept) {
            lines.push(format!("switchboard policy readonly {instance}"));
        }
        if !commands.unused.is_empty() {
            lines.push(format!("switchboard policy only {instance} {}", kept.join(" ")));
        }
        // A provider that answers the commands itself needs its capabilities without making host calls.
        for capability in capabilities.unused.iter().filter(|_| manifest.entry_file().is_some()) {
            lines.push(format!("switchboard policy cap-disable {instance} {capability}"));
        }
        lines
    }

    fn print(&self) {
        let mut text = format!("{}: {}\n", self.instance, count(self.calls, "call"));
        for (title, comparison) in
            [("Commands", &self.commands), ("Capabilities", &self.capabilities), ("Hosts", &self.hosts)]
        {
            let used = comparison.used.iter().map(|(name, times)| format!("{name} ({times})")).collect();
            for (label, names) in [("used", &used), ("unused", &comparison.unused)] {
                if !names.is_empty() {
                    text += &wrap(&format!("  {:<22}", format!("{title} {label}:")), &" ".repeat(24), &some_of(names));
                }
            }
        }
        if !self.tighten.is_empty() {
            text += &format!("  To tighten it:\n    {}\n", self.tighten.join("\n    "));
        }
        output::line(text);
    }
}

impl Comparison {
    fn new(granted: impl IntoIterator<Item = impl ToString>, used: Counts, covers: fn(&str, &str) -> bool) -> Self {
        let granted: Vec<_> = granted.into_iter().map(|name| name.to_string()).collect();
        let unused = granted.iter().filter(|name| !used.keys().any(|used| covers(name, used))).cloned().collect();
        Self { granted, used, unused }
    }
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMES_SHOWN) {
        Some((shown, more @ [_, ..])) => format!("{} and {} more", shown.join(", "), more.len()),
        _ => listed(names),
    }
}
