//! The registries that the operator added, with what was last seen of each, in `registries.json`.

use std::{collections::BTreeMap, fs::File};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use switchboard_broker::home::{io_error, read_json, write_json};
use switchboard_caps::{Code, Error, Json, Result, control::PluginSummary, operator::Source, text::clip};
use switchboard_manifests::Name;
use switchboard_registry_tools::{Index, PublicKey, Trust};

use super::{Catalogue, Location};
use crate::{
    daemon::{Connection, ask, context},
    output,
};

/// The name by which the catalogue in the executable is chosen.
pub const BUNDLED: &str = "bundled";
const FILE: &str = "registries.json";
const LOCK_FILE: &str = "registries.lock";
const MAX_REASON_BYTES: usize = 300;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Added {
    pub location: Location,
    pub trust: Trust,
    /// Reasons, by `name version`. They are kept so that a withdrawal can be reported offline.
    withdrawn: BTreeMap<String, String>,
}

type All = BTreeMap<Name, Added>;

pub struct Registries<'a>(&'a Connection);

impl<'a> Registries<'a> {
    pub fn of(connection: &'a Connection) -> Self {
        Self(connection)
    }

    pub(super) fn read(&self) -> Result<All> {
        Ok(read_json(&self.0.home().file(FILE))?.unwrap_or_default())
    }

    /// Adds a registry whose index the key verifies. Adding it again changes nothing.
    pub(super) async fn add(&self, name: &Name, location: Location, key: PublicKey) -> Result<Catalogue> {
        let taken = || {
            Error::new(Code::Conflict, format!("the name {name} is taken"))
                .hint(format!("choose another, or first run: switchboard registry remove {name}"))
        };
        if name.as_str() == BUNDLED {
            return Err(taken().hint("it stands for the catalogue in the executable: choose another"));
        }
        let mut trust = Trust::in_key(key);
        let index = location.index(&mut trust).await?;
        match self.read()?.remove(name) {
            Some(known) if known.location == location && known.trust.key == trust.key => {
                return self.refresh(name.clone(), known).await;
            }
            Some(_) => return Err(taken()),
            None => {}
        }
        self.note("registry add", json!({ "name": name, "location": location, "key": trust.key })).await?;
        let added = Added { location: location.clone(), trust: trust.clone(), withdrawn: withdrawals(&index) };
        self.change(|all| all.insert(name.clone(), added).map_or(Ok(()), |_| Err(taken())))?;
        Ok(Catalogue { name: name.clone(), location, trust, index })
    }

    pub(super) async fn remove(&self, name: &str) -> Result<()> {
        self.named(name)?;
        self.note("registry remove", json!({ "name": name })).await?;
        self.change(|all| {
            all.remove(name);
            Ok(())
        })
    }

    /// Fetches and verifies a registry's index.
    pub async fn open(&self, name: &str) -> Result<Catalogue> {
        let (name, added) = self.named(name)?;
        self.refresh(name, added).await
    }

    pub async fn open_all(&self) -> Result<Vec<Result<Catalogue>>> {
        Ok(join_all(self.read()?.into_iter().map(|(name, added)| self.refresh(name, added))).await)
    }

    /// Says that a version was withdrawn, if the last index seen from its source said so.
    pub fn withdrawal(&self, source: &Source, plugin: &Name, version: &str) -> Result<Option<String>> {
        let Source::Registry { name, .. } = source else { return Ok(None) };
        let reason = self
            .read()?
            .remove(name.as_str())
            .and_then(|mut added| added.withdrawn.remove(&format!("{plugin} {version}")));
        Ok(reason.map(|reason| format!("{plugin} {version} was withdrawn from {name}: {reason:?}")))
    }

    /// A mere caller cannot read the file, and is told nothing.
    pub fn warn_of_withdrawals(&self, installed: &[PluginSummary]) {
        for PluginSummary { instance, source, version, .. } in
            installed.iter().filter(|summary| summary.instance.is_default())
        {
            if let Ok(Some(withdrawal)) = self.withdrawal(source, instance.plugin(), version) {
                output::notice(format_args!("warning: {withdrawal}; run `switchboard update {instance}`"));
            }
        }
    }

    fn named(&self, name: &str) -> Result<(Name, Added)> {
        let mut all = self.read()?;
        all.remove_entry(name).ok_or_else(|| {
            let error = Error::new(Code::Usage, format!("no registry named {name:?} has been added"));
            error.suggest(name, all.keys().map(Name::as_str), "`switchboard registry list` shows those that have")
        })
    }

    async fn refresh(&self, name: Name, known: Added) -> Result<Catalogue> {
        let (location, mut trust) = (known.location.clone(), known.trust.clone());
        let index = location.index(&mut trust).await;
        let index = index.map_err(|error| Error { message: format!("the registry {name}: {error}"), ..error })?;
        if trust.key != known.trust.key {
            self.note("registry key rotated", json!({ "name": name, "from": known.trust.key, "to": trust.key }))
                .await?;
            output::notice(format_args!("The registry {name} has handed over to a new key: {}", trust.key));
        }
        let seen = Added { location: location.clone(), trust: trust.clone(), withdrawn: withdrawals(&index) };
        if seen != known {
            self.change(|all| {
                // Another command may have seen a later index meanwhile.
                let is_behind = |stored: &Added| stored.trust.id == trust.id && stored.trust.serial <= trust.serial;
                if let Some(stored) = all.get_mut(&name).filter(|stored| **stored == known || is_behind(stored)) {
                    *stored = seen;
                }
                Ok(())
            })?;
        }
        Ok(Catalogue { name, location, trust, index })
    }

    fn change(&self, change: impl FnOnce(&mut All) -> Result<()>) -> Result<()> {
        let path = self.0.home().file(LOCK_FILE);
        let _lock = File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(io_error("lock", &path))?;
        let mut all = self.read()?;
        change(&mut all)?;
        write_json(&self.0.home().file(FILE), &all)
    }

    async fn note(&self, change: &str, details: Value) -> Result<()> {
        ask(self.0.operator().note(context(), change.into(), Json::of(&details))).await
    }
}

fn withdrawals(index: &Index) -> BTreeMap<String, String> {
    let withdrawn = index.entries().iter().filter_map(|entry| Some((entry, entry.withdrawn.as_ref()?)));
    withdrawn
        .map(|(entry, reason)| (format!("{} {}", entry.name, entry.version), clip(reason, MAX_REASON_BYTES).into()))
        .collect()
}
