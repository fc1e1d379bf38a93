//! Installing and removing plugins and instances, and what becomes of their data.

use serde_json::Value;
use switchboard_caps::{
    Code, Error, Json, Result,
    operator::{Install, Kept, Source, Version},
};
use switchboard_manifests::{InstanceId, Manifest, Name, Package};

use super::{Config, Installed, Instance, Plugins};
use crate::{Kernel, gate};

const MAX_INSTANCES: usize = 1000;
const MAX_CONFIG_BYTES: usize = 64 << 10;

impl Plugins {
    /// Installs the plugin that a new state directory starts with.
    pub fn seed(&self, package: &Package) -> Result<()> {
        let name = Manifest::parse_installed(manifest_text(package).as_bytes()).map_err(invalid)?.name;
        let mut installed = Installed::empty(&name, Source::Bundled);
        installed.current = Some(self.store_version(package, Source::Bundled)?);
        self.save(&name, installed)
    }

    fn store_version(&self, package: &Package, source: Source) -> Result<Version> {
        Ok(Version { digest: self.store_package(package)?, source, manifest: manifest_text(package) })
    }

    fn require(&self, name: &Name) -> Result<Installed> {
        self.installed(name)?.ok_or_else(|| Error::new(Code::UnknownPlugin, format!("{name} is not installed")))
    }
}

impl Installed {
    fn empty(name: &Name, source: Source) -> Self {
        let instances = [(InstanceId::default_of(name.clone()), Config::new())].into();
        Self { source, current: None, previous: None, instances, set_aside: Vec::new(), moves: Vec::new() }
    }
}

impl Kernel {
    /// Says whether the plugin is now enabled.
    pub(crate) async fn install(&self, manifest: &Manifest, install: Install) -> Result<bool> {
        let Install { package, source, replaces, inherit, repin } = install;
        let name = &manifest.name;
        self.settings().package_size.check("the package", package.size())?;
        manifest.check_platform().map_err(|why| Error::new(Code::WrongPlatform, why.to_string()))?;
        self.policies()?;
        self.finish_moves(name).await?;

        let before = self.plugins.installed(name)?;
        if before.as_ref().and_then(|it| it.current.as_ref()).map(|it| &it.digest) != replaces.as_ref() {
            return Err(Error::new(Code::Conflict, format!("{name} has changed since the preview")).hint("try again"));
        }
        let old_manifest = self.plugins.instances_of(name).first().map(|it| it.manifest.clone());
        let mut installed = before.unwrap_or_else(|| Installed::empty(name, source.clone()));
        if installed.source == source || inherit {
            self.restrict_for(manifest, old_manifest.as_deref(), &installed)?;
        } else {
            installed.change_source(name, &source, &*self.policies()?);
        }
        let ids: Vec<_> = installed.instances.keys().cloned().collect();
        let version = self.plugins.store_version(&package, source.clone())?;
        if let Some(old) = installed.current.replace(version).filter(|old| !repin && old.digest != package.digest()) {
            installed.previous = Some(old);
        }
        self.plugins.save(name, Installed { source, ..installed })?;
        self.finish_moves(name).await?;
        // Secrets that have come back from being set aside were not there to be marked before.
        self.secrets.mark_attached(&ids, &manifest.attached_secrets())?;
        for id in &ids {
            self.supervisor.retire(id);
            self.wiring.providers.values().for_each(|provider| provider.updated(id, manifest));
        }
        Ok(gate::is_enabled(&self.policies()?.of(&InstanceId::default_of(name.clone())), manifest))
    }

    /// What must hold before a manifest gets this data. It only restricts, so it does no harm if the install fails.
    fn restrict_for(&self, new: &Manifest, old: Option<&Manifest>, installed: &Installed) -> Result<()> {
        self.secrets.mark_attached(installed.instances.keys(), &new.attached_secrets())?;
        let is_new = |capability| old.is_none_or(|old| !old.capabilities.contains(capability));
        if new.capabilities.iter().any(|it| it.is_host() && is_new(it)) {
            self.update_policies(|policies| {
                for id in installed.instances.keys() {
                    policies.instances.entry(id.clone()).or_default().enabled = Some(false);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(crate) async fn uninstall(&self, typed: &str, purge: bool) -> Result<Kept> {
        let left_over = typed.parse::<Name>().ok().filter(|name| purge && self.plugins.names().contains(name));
        let name = match left_over {
            Some(name) => name,
            None => only_default(&*self.plugins.find(typed)?)?,
        };
        let mut installed = self.plugins.installed(&name).or_else(|_| self.reconstruct(&name).map(Some))?;
        let installed = installed.get_or_insert_with(|| Installed::empty(&name, Source::Bundled));
        let ids = installed.holders();
        let mut kept =
            Kept { settings: installed.instances.values().map(|it| it.len() as u32).sum(), ..Kept::default() };
        for id in &ids {
            kept.secrets += self.secrets.keys(id)?.len() as u32;
            kept.storage_bytes += self.storage.size(id)?;
        }
        (installed.current, installed.previous) = (None, None);
        if purge {
            self.policies()?;
            installed.set_aside.clear();
            ids.iter().for_each(|id| installed.delete(id.clone()));
        }
        self.plugins.save(&name, installed.clone())?;
        ids.iter().try_for_each(|id| self.shut_down_instance(id))?;
        self.finish_moves(&name).await.map(|()| kept)
    }

    /// Stands in for a damaged record, so that what lies under its name can still be purged.
    fn reconstruct(&self, name: &Name) -> Result<Installed> {
        let mut installed = Installed::empty(name, Source::Bundled);
        let ids = self.policies()?.instances.keys().cloned().chain(self.secrets.instances()?).collect::<Vec<_>>();
        installed.instances.extend(ids.into_iter().filter(|id| id.plugin() == name).map(|id| (id, Config::new())));
        Ok(installed)
    }

    pub(crate) async fn add_instance(&self, plugin: &str, name: Name) -> Result<()> {
        let default = self.plugins.find(plugin)?;
        let plugin = &only_default(&default)?;
        let id = InstanceId::new(plugin.clone(), name);
        let mut installed = self.plugins.require(plugin)?;
        if installed.instances.insert(id.clone(), Config::new()).is_some() {
            return Err(Error::new(Code::Usage, format!("{id} already exists")));
        }
        if installed.instances.len() > MAX_INSTANCES {
            return Err(Error::new(Code::Limit, format!("a plugin is limited to {MAX_INSTANCES} instances")));
        }
        self.purge(&id).await?;
        // The policy comes first, so that the instance never exists without it.
        self.update_policies(|policies| {
            let copy = policies.instances.get(&default.id).cloned().unwrap_or_default();
            policies.instances.insert(id, copy);
            Ok(())
        })?;
        self.plugins.save(plugin, installed)
    }

    pub(crate) async fn remove_instance(&self, instance: &Instance) -> Result<()> {
        let (id, plugin) = (&instance.id, instance.id.plugin());
        if id.is_default() {
            return Err(Error::new(Code::Usage, "the default instance cannot be removed")
                .hint(format!("`switchboard uninstall {plugin}` removes the plugin")));
        }
        self.policies()?;
        let mut installed = self.plugins.require(plugin)?;
        installed.delete(id.clone());
        self.plugins.save(plugin, installed)?;
        self.finish_moves(plugin).await
    }

    pub(crate) fn set_config(&self, instance: &Instance, key: &str, value: Option<Value>) -> Result<()> {
        let (id, schema) = (&instance.id, instance.manifest.config.as_ref());
        let mut installed = self.plugins.require(id.plugin())?;
        let config = installed.instances.entry(id.clone()).or_default();
        let known: Vec<_> = schema.into_iter().flat_map(|it| it.property_names()).map(|it| it.to_string()).collect();
        if !known.iter().any(|it| it == key) && (value.is_some() || !config.contains_key(key)) {
            let error = Error::new(Code::Usage, format!("{id} has no setting named {key:?}"));
            return Err(error.suggest(key, known.iter().map(String::as_str), &format!("see `switchboard info {id}`")));
        }
        match value {
            None => drop(config.shift_remove(key)),
            Some(value) => {
                let refuse = |why: String| Error::new(Code::Usage, format!("invalid setting: {why}"));
                instance.manifest.config_grants(key, &value).map_err(|why| refuse(why.to_string()))?;
                config.insert(key.to_owned(), value);
                // Other settings may still be missing: they are set one at a time.
                let problems = schema.and_then(|it| it.validate(&Value::Object(config.clone())).err());
                let about_key =
                    |field: &str| field.strip_prefix(key).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']));
                if let Some(problem) = problems.into_iter().flat_map(|it| it.0).find(|it| about_key(&it.field)) {
                    return Err(refuse(problem.to_string()));
                }
            }
        }
        if Json::of(config).0.len() > MAX_CONFIG_BYTES {
            return Err(Error::new(
                Code::Limit,
                format!("an instance's settings are limited to {MAX_CONFIG_BYTES} bytes"),
            ));
        }
        self.plugins.save(id.plugin(), installed)?;
        self.release(id);
        Ok(())
    }
}

fn only_default(instance: &Instance) -> Result<Name> {
    let plugin = instance.id.plugin();
    let error = || Error::new(Code::Usage, format!("name the plugin, {plugin}, and not one of its instances"));
    instance.id.is_default().then(|| plugin.clone()).ok_or_else(error)
}

fn manifest_text(package: &Package) -> String {
    package.files.get(Package::MANIFEST_FILE).map(|bytes| String::from_utf8_lossy(bytes).into()).unwrap_or_default()
}

pub fn invalid(problems: switchboard_manifests::Problems) -> Error {
    Error::new(Code::InvalidManifest, problems.to_string())
}
