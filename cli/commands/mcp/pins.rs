//! Pins a server's tools at the first `enable`, and pins them anew at `update`.
//!
//! The pins are part of the installed manifest, so its digest in the audit log says which tools were accepted.

use serde_json::json;
use switchboard_caps::{
    Code, Error, Json, Result,
    control::PluginSummary,
    operator::{Install, Installation, Version},
};
use switchboard_manifests::{Capability, InstanceId, Manifest, Name, Package, mcp::Pins};
use switchboard_mcp::Manage;
use switchboard_registry_tools::Plugin;

use crate::{
    commands::install::barrier::{self, Ask, Consent, Offer},
    daemon::{Connection, ask, context},
    output::{self, count},
};

/// Pins each server that `target` covers and that has no pins yet. Enabling it is the consent to that.
pub async fn before_enable(target: &str) -> Result<()> {
    let connection = Connection::as_operator().await?;
    let covers = |instance: &InstanceId| {
        let all = target == "*" || target.strip_suffix("@*") == Some(instance.plugin().as_str());
        all || target.parse::<InstanceId>().is_ok_and(|named| named == *instance)
    };
    for instance in with_servers(&connection).await?.map(|plugin| plugin.instance).filter(covers) {
        let (version, plugin) = installed(&connection, instance.plugin()).await?;
        if plugin.manifest().pins().is_some() {
            continue;
        }
        let pins = survey(&connection, &instance).await.map_err(|error| match &error.hint {
            Some(hint) => Error { hint: Some(format!("{hint}; then enable it again")), ..error },
            None => error,
        })?;
        let package = pinned(&plugin, &pins, std::env::var("PATH").ok())?.package().clone();
        let install =
            Install { package, source: version.source, replaces: Some(version.digest), inherit: false, repin: true };
        ask(connection.operator().install(context(), install)).await?;
        let reads = pins.tools.values().filter(|tool| tool.is_read_only()).count();
        let tools = count(pins.tools.len() as u64, "tool");
        output::notice(format_args!("Pinned {tools}, {reads} of them read-only: see `switchboard {instance} --help`."));
    }
    Ok(())
}

/// Shows how a plugin's server now differs from its pins, and asks the operator to accept that.
pub async fn update(connection: &Connection, name: &Name, consent: Consent, json: bool) -> Result<()> {
    let instances: Vec<_> = with_servers(connection).await?.filter(|plugin| plugin.instance.plugin() == name).collect();
    let mut live: Option<Pins> = None;
    // Instances share their plugin's commands, but each one's account may see other tools.
    for PluginSummary { instance, .. } in instances.iter().filter(|plugin| plugin.enabled) {
        let found = survey(connection, instance).await?;
        let all = live.get_or_insert_with(|| found.clone());
        for (command, tool) in found.tools {
            all.tools.entry(command).or_insert(tool);
        }
    }
    let Some(live) = live else {
        if !instances.is_empty() {
            output::notice(format_args!("{name} is disabled, so its server was not asked for its tools."));
        }
        return Ok(());
    };
    let (version, plugin) = installed(connection, name).await?;
    if plugin.manifest().pins() != Some(&live) {
        let offer = Offer::new(pinned(&plugin, &live, std::env::var("PATH").ok())?, version.source);
        return barrier::admit(connection, offer, consent, Ask::Repin, json).await;
    }
    match json {
        true => output::json(&json!({ "plugin": name, "version": plugin.manifest().version, "status": "unchanged" })),
        false => output::line(format_args!("The tools of {name} are as they were pinned.")),
    }
    Ok(())
}

/// Gives an offer that has no pins those of the version that it replaces, so that no install accepts a changed tool.
pub fn carry_over(offer: Offer, installation: Option<&Installation>) -> Result<Offer> {
    let is_unpinned = offer.plugin.manifest().mcp.as_ref().is_some_and(|server| server.pins.is_none());
    let current = installation.and_then(|installation| installation.current.as_ref());
    let current = current.filter(|current| is_unpinned && current.source == offer.source);
    let old = current.and_then(|current| Manifest::parse_installed(current.manifest.as_bytes()).ok()?.mcp);
    let Some((pins, path)) = old.and_then(|mut old| Some((old.pins?, old.env.remove("PATH")))) else {
        return Ok(offer);
    };
    Ok(Offer { plugin: pinned(&offer.plugin, &pins, path)?, ..offer })
}

/// Adds what an unknown command may mean for a plugin whose commands are a server's tools.
pub async fn explain_unknown(connection: &Connection, instance: &str, error: Error) -> Error {
    let Ok(plugin) = ask(connection.caller().plugin(context(), instance.into(), Vec::new(), 0)).await else {
        return error;
    };
    let PluginSummary { instance, capabilities, enabled, commands, .. } = plugin.summary;
    if !capabilities.contains(&Capability::Mcp) {
        return error;
    }
    if !enabled && commands == 0 {
        let disabled = Error::new(Code::Disabled, format!("{instance} is disabled, and has no commands until enabled"));
        return disabled.hint(format!("an operator can run `switchboard enable {instance}`"));
    }
    let held = format!("a new tool is held until an operator runs `switchboard update {}`", instance.plugin());
    let hint = error.hint.as_ref().map_or(held.clone(), |hint| format!("{hint} ({held})"));
    error.hint(hint)
}

async fn with_servers(connection: &Connection) -> Result<impl Iterator<Item = PluginSummary>> {
    let plugins = ask(connection.caller().plugins(context())).await?;
    Ok(plugins.into_iter().filter(|plugin| plugin.capabilities.contains(&Capability::Mcp)))
}

async fn installed(connection: &Connection, name: &Name) -> Result<(Version, Plugin)> {
    let installation = ask(connection.operator().installation(context(), name.clone())).await?;
    let version = installation.and_then(|installation| installation.current);
    let version = version.ok_or_else(|| Error::new(Code::UnknownPlugin, format!("{name} is not installed")))?;
    let package = ask(connection.operator().package(context(), name.clone(), version.digest.clone())).await?;
    Ok((version, Plugin::new(package)?))
}

async fn survey(connection: &Connection, instance: &InstanceId) -> Result<Pins> {
    let request = Json::of(&Manage::Survey);
    ask(connection.operator().manage(
        context(),
        "mcp list tools".into(),
        instance.to_string(),
        Capability::Mcp,
        request,
    ))
    .await?
    .parse()
}

/// The plugin with these pins, and with `path` as its local server's PATH unless it names one.
fn pinned(plugin: &Plugin, pins: &Pins, path: Option<String>) -> Result<Plugin> {
    let mut manifest = plugin.manifest().clone();
    if manifest.entry_file().is_none() {
        manifest.commands = switchboard_mcp::commands(pins);
    }
    if let Some(server) = &mut manifest.mcp {
        server.pins = Some(pins.clone());
        if let Some(path) = path.filter(|_| server.url.is_none()) {
            server.env.entry("PATH".into()).or_insert(path);
        }
    }
    let mut package = plugin.package().clone();
    package.files.insert(Package::MANIFEST_FILE.into(), Json::of(&manifest).0.into());
    Plugin::new(package)
}
