//! An added registry with its verified index, and the choice of a version from it.

use switchboard_caps::{
    Code, Error, Result,
    operator::Source,
    settings::Limit,
    text::{clip, listed},
};
use switchboard_manifests::{Name, Platform};
use switchboard_registry_tools::{Entry, Index, Trust, Version};

use super::Location;
use crate::commands::install::barrier::Offer;

pub struct Catalogue {
    pub name: Name,
    pub location: Location,
    pub trust: Trust,
    pub index: Index,
}

impl Catalogue {
    pub fn source(&self) -> Source {
        Source::Registry { name: self.name.to_string(), location: self.location.to_string() }
    }

    /// The version asked for, or else the best. A withdrawn one is refused.
    pub fn choose(&self, plugin: &Name, version: Option<&Version>) -> Result<&Entry> {
        const MOST_LISTED: usize = 10;
        let alternatives = || {
            let mut live: Vec<_> = self.index.versions(plugin).filter(|entry| entry.withdrawn.is_none()).collect();
            live.sort_by(|a, b| b.version.cmp(&a.version));
            match live.is_empty() {
                true => "it has no other version".into(),
                false => format!("it has {}", listed(live.iter().take(MOST_LISTED).map(|entry| &entry.version))),
            }
        };
        let matching =
            self.index.versions(plugin).filter(|entry| version.is_none_or(|wanted| entry.version == *wanted));
        let error = match matching.max_by_key(|entry| entry.preference()) {
            Some(entry @ Entry { withdrawn: None, .. }) => return Ok(entry),
            Some(Entry { version, withdrawn: Some(reason), .. }) => {
                let (registry, reason) = (&self.name, clip(reason, 300));
                Error::new(Code::Denied, format!("{plugin} {version} was withdrawn from {registry}: {reason:?}"))
            }
            None => Error::new(Code::UnknownPlugin, format!("{} has no such version of {plugin}", self.source())),
        };
        Err(error.hint(alternatives()))
    }

    /// The newest version after `installed` that runs here. A pre-release follows only a pre-release.
    pub fn update_of(&self, plugin: &Name, installed: &Version) -> Option<&Entry> {
        let usable = |entry: &&Entry| {
            entry.withdrawn.is_none()
                && entry.version.cmp_precedence(installed).is_gt()
                && Platform::includes_here(&entry.platforms)
                && (entry.version.pre.is_empty() || !installed.pre.is_empty())
        };
        self.index.versions(plugin).filter(usable).max_by_key(|entry| entry.preference())
    }

    pub async fn offer(&self, entry: &Entry, limit: &Limit) -> Result<Offer> {
        Ok(Offer::new(self.location.plugin(entry, limit).await?, self.source()))
    }
}
