//! `registry search`: the plugins that can be installed.

use std::collections::HashMap;

use clap::Args;
use serde::Serialize;
use switchboard_caps::{
    Json, Result,
    text::{clip, listed},
};
use switchboard_manifests::{Manifest, Name, Package, Platform};
use switchboard_registry_tools::Entry;

use super::{BUNDLED, Catalogue, Registries};
use crate::{
    commands::install::{conclude, operator},
    output::{self, Table},
};

const MAX_DESCRIPTION_BYTES: usize = 120;

#[derive(Args)]
pub struct Command {
    /// Each must be in the plugin's name or description. Without any, all plugins
    words: Vec<String>,
    /// Show at most this many
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(Serialize)]
struct Found {
    name: Name,
    version: String,
    registry: String,
    description: String,
    platforms: Vec<Platform>,
}

/// A registry that cannot be read fails the command, after the others' plugins are shown.
pub async fn run(Command { words, limit }: Command, json: bool) -> Result<()> {
    let (mut found, mut failures) = (bundled().collect::<Vec<_>>(), Vec::new());
    for opened in Registries::of(&operator().await?).open_all().await? {
        match opened {
            Ok(catalogue) => found.extend(best_versions(&catalogue)),
            Err(error) => failures.push(error),
        }
    }
    let words: Vec<_> = words.iter().flat_map(|words| words.split_whitespace()).map(str::to_lowercase).collect();
    found.retain(|plugin| {
        let text = format!("{} {}", plugin.name, plugin.description.to_lowercase());
        words.iter().all(|word| text.contains(word))
    });
    found.sort_by_cached_key(|Found { name, .. }| {
        let misses = words.iter().filter(|word| !name.as_str().contains(*word)).count();
        (!words.iter().any(|word| word == name.as_str()), misses, name.clone())
    });
    show(&found[..found.len().min(limit)], json);
    match found.len().saturating_sub(limit) {
        0 if found.is_empty() && !json => output::notice("No plugin matches."),
        0 => {}
        more => output::notice(format_args!("{more} more match: add words, or raise --limit.")),
    }
    conclude(failures, json)
}

fn show(found: &[Found], json: bool) {
    if json {
        return output::json_lines(found.iter().map(Json::of));
    }
    let mut table = Table::new(&["PLUGIN", "VERSION", "REGISTRY", "DESCRIPTION"]);
    for Found { name, version, registry, description, platforms } in found {
        let only =
            if Platform::includes_here(platforms) { String::new() } else { format!("({} only) ", listed(platforms)) };
        table.row([name.as_str(), version, registry, &format!("{only}{}", clip(description, MAX_DESCRIPTION_BYTES))]);
    }
    if !found.is_empty() {
        table.print();
    }
}

fn bundled() -> impl Iterator<Item = Found> {
    switchboard_plugins::names().filter_map(|name| {
        let manifest = Manifest::parse_installed(&switchboard_plugins::package(name)?.files[Package::MANIFEST_FILE]);
        let Manifest { name, version, description, platforms, .. } = manifest.ok()?;
        Some(Found { name, version, registry: BUNDLED.into(), description, platforms })
    })
}

fn best_versions(catalogue: &Catalogue) -> impl Iterator<Item = Found> {
    let mut best: HashMap<&Name, &Entry> = HashMap::new();
    for entry in catalogue.index.entries().iter().filter(|entry| entry.withdrawn.is_none()) {
        let known = best.entry(&entry.name).or_insert(entry);
        if entry.preference() > known.preference() {
            *known = entry;
        }
    }
    best.into_values().map(|entry| Found {
        name: entry.name.clone(),
        version: entry.version.to_string(),
        registry: catalogue.name.to_string(),
        description: entry.description.clone(),
        platforms: entry.platforms.clone(),
    })
}
