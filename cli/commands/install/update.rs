//! `update`: a plugin's newest version from its own source, or the version before.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use clap::Args;
use serde_json::json;
use switchboard_caps::{
    Code, Error, Result,
    operator::{self, Source},
    settings::Limit,
};
use switchboard_manifests::{InstanceId, Manifest, Name};
use switchboard_registry_tools::{Plugin, Version};

use super::{
    barrier::{self, Ask, Consent, Offer},
    find,
};
use crate::{
    commands::{
        mcp::pins,
        registry::{Catalogue, Registries},
    },
    daemon::{Connection, ask, context},
    output,
};

#[derive(Args)]
pub struct Command {
    /// Without it, every plugin
    plugin: Option<InstanceId>,
    /// Return to the version that was installed before this one
    #[arg(long, requires = "plugin")]
    rollback: bool,
    /// Accept new rights without being asked
    #[arg(short, long)]
    yes: bool,
}

struct Updater<'a> {
    connection: &'a Connection,
    command: &'a Command,
    limit: Limit,
    json: bool,
    /// Each registry's index is fetched once.
    catalogues: HashMap<String, Result<Catalogue>>,
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    let connection = super::operator().await?;
    let plugins = ask(connection.caller().plugins(context())).await?;
    let installed: BTreeSet<_> = plugins.iter().map(|summary| summary.instance.plugin()).collect();
    let limit = ask(connection.caller().limits(context())).await?.package_size;
    let mut updater = Updater { connection: &connection, command: &command, limit, json, catalogues: HashMap::new() };
    if let Some(name) = command.plugin.as_ref().map(InstanceId::plugin) {
        return updater.update(name).await.map_err(|error| match error.code {
            Code::UnknownPlugin if !installed.contains(name) => error.suggest(
                name.as_str(),
                installed.iter().map(|name| name.as_str()),
                "`switchboard list` shows the installed plugins",
            ),
            _ => error,
        });
    }
    // One plugin's trouble must not hold back the others' updates.
    let mut failures = Vec::new();
    for name in installed {
        if let Err(error) = updater.update(name).await {
            failures.push(Error { message: format!("{name}: {error}"), ..error });
        }
    }
    super::conclude(failures, json)
}

impl Updater<'_> {
    async fn update(&mut self, name: &Name) -> Result<()> {
        self.update_package(name).await?;
        if self.command.rollback {
            return Ok(());
        }
        pins::update(self.connection, name, Consent { yes: self.command.yes, inherit: false }, self.json).await
    }

    async fn update_package(&mut self, name: &Name) -> Result<()> {
        let installation = ask(self.connection.operator().installation(context(), name.clone())).await?;
        let versions = installation.and_then(|installation| Some((installation.current?, installation.previous)));
        let (current, previous) =
            versions.ok_or_else(|| Error::new(Code::UnknownPlugin, format!("{name} is not installed")))?;
        let offer = match &current.source {
            _ if self.command.rollback => Some(self.previous(name, previous).await?),
            Source::Bundled => Some(find::bundled(name)?),
            Source::Path(path) if self.command.plugin.is_none() && !Path::new(path).exists() => {
                output::notice(format_args!("{name} stays as it is: {path} is gone."));
                None
            }
            Source::Path(path) => Some(find::at_path(Path::new(path), &self.limit)?),
            Source::Registry { name: registry, .. } => self.newer(registry, name, &current).await?,
            Source::Generated(_) => None,
        };
        let Some(offer) = offer else { return Ok(()) };
        if offer.plugin.manifest().name != *name {
            let message = format!("{} now holds {}, and not {name}", offer.source, offer.plugin.manifest().name);
            return Err(Error::new(Code::Conflict, message).hint("`switchboard install` takes it as a new plugin"));
        }
        // The version before is from another source only if this one inherited its data, which goes back with it.
        let consent = Consent { inherit: self.command.rollback, yes: self.command.yes };
        barrier::admit(self.connection, offer, consent, Ask::IfWider, self.json).await
    }

    async fn previous(&self, name: &Name, previous: Option<operator::Version>) -> Result<Offer> {
        let previous = previous.ok_or_else(|| {
            Error::new(Code::Usage, format!("{name} has no earlier version to return to"))
                .hint(format!("a registry may have one: `switchboard install {name} --version <V>`"))
        })?;
        let package = ask(self.connection.operator().package(context(), name.clone(), previous.digest)).await?;
        let mut offer = Offer::new(Plugin::new(package)?, previous.source);
        let withdrawal =
            Registries::of(self.connection).withdrawal(&offer.source, name, &offer.plugin.manifest().version)?;
        offer.warnings.extend(withdrawal);
        Ok(offer)
    }

    /// Never an older version: a registry cannot take a plugin back to one with a known fault.
    async fn newer(&mut self, registry: &str, name: &Name, current: &operator::Version) -> Result<Option<Offer>> {
        let registries = Registries::of(self.connection);
        if !self.catalogues.contains_key(registry) {
            self.catalogues.insert(registry.into(), registries.open(registry).await);
        }
        let catalogue = self.catalogues[registry].as_ref().map_err(Clone::clone)?;
        if catalogue.source() != current.source {
            let message = format!("{name} came from {}, and that name now stands for another place", current.source);
            let hint = format!("to change its source: switchboard install {name} --registry {registry} --inherit");
            return Err(Error::new(Code::Conflict, message).hint(hint));
        }
        let installed = Manifest::parse_installed(current.manifest.as_bytes()).map(|manifest| manifest.version);
        let installed = installed.ok().and_then(|version| version.parse().ok()).unwrap_or(Version::new(0, 0, 0));
        let withdrawal = registries.withdrawal(&current.source, name, &installed.to_string())?;
        withdrawal.iter().for_each(|withdrawal| output::notice(format_args!("warning: {withdrawal}")));
        if let Some(entry) = catalogue.update_of(name, &installed) {
            return catalogue.offer(entry, &self.limit).await.map(Some);
        }
        if self.json {
            let status = if withdrawal.is_some() { "withdrawn" } else { "unchanged" };
            output::json(&json!({ "plugin": name, "version": installed, "status": status }));
        } else if withdrawal.is_some() {
            output::line(format_args!(
                "{name} has no newer version. You can disable it, or run: switchboard update {name} --rollback"
            ));
        } else {
            output::line(format_args!("{name} {installed} is up to date."));
        }
        Ok(None)
    }
}
