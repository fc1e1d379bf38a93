//! Finds the one plugin that a name or a path stands for.

use std::{collections::BTreeSet, path::Path};

use switchboard_caps::{Code, Error, Result, operator::Source, settings::Limit, text::listed};
use switchboard_manifests::{Name, Package};
use switchboard_registry_tools::{Plugin, Version};

use super::barrier::Offer;
use crate::{
    commands::registry::{BUNDLED, Catalogue, Registries},
    daemon::Connection,
    output,
};

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub version: Option<&'a Version>,
    pub registry: Option<&'a str>,
    pub limit: &'a Limit,
}

enum Place<'a> {
    Bundled,
    Registry(&'a Catalogue),
    /// A plugin's folder of that name, in the working directory.
    Folder,
}

pub async fn offer(connection: &Connection, target: &str, wanted: Wanted<'_>) -> Result<Offer> {
    match target.parse() {
        Ok(name) => named(connection, &name, wanted).await,
        Err(_) if wanted.registry.is_none() && (target.contains(['/', '.']) || Path::new(target).exists()) => {
            at_path(Path::new(target), wanted.limit)
        }
        Err(error) => Err(Error::new(Code::Usage, error.to_string())),
    }
}

pub fn at_path(path: &Path, limit: &Limit) -> Result<Offer> {
    let plugin = Plugin::read(path, limit)?;
    let path = path.canonicalize().map_err(switchboard_broker::home::io_error("find", path))?;
    Ok(Offer::new(plugin, Source::Path(path.to_string_lossy().into_owned())))
}

pub fn bundled(name: &Name) -> Result<Offer> {
    let package = switchboard_plugins::package(name.as_str());
    let missing = || Error::new(Code::UnknownPlugin, format!("the bundled catalogue has no plugin named {name}"));
    Ok(Offer::new(Plugin::new(package.ok_or_else(missing)?)?, Source::Bundled))
}

async fn named(connection: &Connection, name: &Name, wanted: Wanted<'_>) -> Result<Offer> {
    let is_bundled = switchboard_plugins::names().any(|bundled| bundled == name.as_str());
    let registries = Registries::of(connection);
    let catalogues = match wanted.registry {
        Some(BUNDLED) => return bundled(name),
        Some(registry) => vec![registries.open(registry).await?],
        None => all_catalogues(&registries, is_bundled).await?,
    };
    let mut places: Vec<_> = catalogues
        .iter()
        .filter(|catalogue| catalogue.index.versions(name).next().is_some())
        .map(Place::Registry)
        .collect();
    if wanted.registry.is_none() {
        places.extend(is_bundled.then_some(Place::Bundled));
        places.extend(Path::new(name.as_str()).join(Package::MANIFEST_FILE).is_file().then_some(Place::Folder));
    }
    match places[..] {
        [Place::Bundled] => bundled(name),
        [Place::Folder] => at_path(Path::new(name.as_str()), wanted.limit),
        [Place::Registry(catalogue)] => catalogue.offer(catalogue.choose(name, wanted.version)?, wanted.limit).await,
        [] => {
            let listed = catalogues.iter().flat_map(|catalogue| catalogue.index.entries());
            let mut known: BTreeSet<_> = listed.map(|entry| entry.name.as_str()).collect();
            switchboard_plugins::names().for_each(|name| _ = known.insert(name));
            known.remove(name.as_str());
            let place = wanted.registry.map_or("no registry has a".into(), |registry| format!("{registry} has no"));
            let error = Error::new(Code::UnknownPlugin, format!("{place} plugin named {name}"));
            Err(error.suggest(name.as_str(), known, "`switchboard registry search` lists what can be installed"))
        }
        _ => Err(ambiguous(name, &places)),
    }
}

/// Blocking one registry must not let another answer for its plugins. The bundled ones need no registry.
async fn all_catalogues(registries: &Registries<'_>, is_bundled: bool) -> Result<Vec<Catalogue>> {
    let mut catalogues = Vec::new();
    for opened in registries.open_all().await? {
        match opened {
            Ok(catalogue) => catalogues.push(catalogue),
            Err(error) if is_bundled => output::notice(format_args!("warning: {error}")),
            Err(error) => {
                let hint = error.hint.as_ref().map(|hint| format!("{hint}. ")).unwrap_or_default();
                return Err(error.hint(format!("{hint}To look in one registry only, add --registry <name>")));
            }
        }
    }
    Ok(catalogues)
}

fn ambiguous(name: &Name, places: &[Place]) -> Error {
    let (sources, choices): (Vec<_>, Vec<_>) = places
        .iter()
        .map(|place| match place {
            Place::Bundled => (Source::Bundled.to_string(), format!("{name} --registry {BUNDLED}")),
            Place::Registry(catalogue) => {
                (catalogue.source().to_string(), format!("{name} --registry {}", catalogue.name))
            }
            Place::Folder => (format!("the folder ./{name}"), format!("./{name}")),
        })
        .unzip();
    let choices: String = choices.iter().map(|choice| format!("\n  switchboard install {choice}")).collect();
    Error::new(Code::Usage, format!("{name} is offered by {}", listed(sources))).hint(format!("choose one:{choices}"))
}
