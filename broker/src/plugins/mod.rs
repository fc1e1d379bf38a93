//! The installed plugins and their instances.
//!
//! `plugins/<name>.json` says what is installed under a name, and `packages/<digest>` holds its files.
//! A package is written first and the record replaced last, so a crash leaves the old version or the new.

mod data;
mod lifecycle;
pub mod search;

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use lifecycle::invalid;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_caps::{
    Code, Error, Json, Result,
    limits::MAX_NAME_BYTES,
    mask::Mask,
    operator::{Source, Version},
    text::clip,
    wire,
};
use switchboard_manifests::{Command, Config, Digest, InstanceId, Manifest, Name, Package};

use crate::home::{
    Home, UNFINISHED_PREFIX, damaged, io_error, private_dir, read_if_present, read_json, replace_file, write_json,
};

const RECORDS: &str = "plugins";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    /// Whose data is kept under this name.
    pub source: Source,
    pub current: Option<Version>,
    pub previous: Option<Version>,
    /// Each instance, with the settings that the operator gave it.
    pub instances: BTreeMap<InstanceId, Config>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    set_aside: Vec<data::SetAside>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    moves: Vec<data::Move>,
}

/// One instance as it was when a call began.
pub struct Instance {
    pub id: InstanceId,
    pub manifest: Arc<Manifest>,
    pub digest: Digest,
    pub source: Source,
    /// With the schema's defaults filled in.
    pub config: Config,
    pub config_json: Json,
    /// For its `writeOnly` settings.
    pub private: Mask,
}

struct Plugin {
    installed: Installed,
    instances: Vec<Arc<Instance>>,
}

pub struct Plugins {
    records: PathBuf,
    packages: PathBuf,
    /// A damaged record is kept as its error, which refuses that plugin and no other.
    by_name: Mutex<BTreeMap<Name, Result<Plugin>>>,
}

impl Plugins {
    pub fn open(home: &Home) -> Result<Self> {
        let plugins = Self { records: home.file(RECORDS), packages: home.file("packages"), by_name: Mutex::default() };
        private_dir(&plugins.records)?;
        private_dir(&plugins.packages)?;
        for file in fs::read_dir(&plugins.records).map_err(io_error("list", &plugins.records))? {
            let path = file.map_err(io_error("list", &plugins.records))?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json")?.parse::<Name>().ok());
            if let Some((name, installed)) = name.zip(read_json(&path).transpose()) {
                plugins.by_name.lock().insert(name, installed.and_then(|installed| Plugin::new(&path, installed)));
            }
        }
        Ok(plugins)
    }

    /// The instance that a person or an agent typed.
    pub fn find(&self, typed: &str) -> Result<Arc<Instance>> {
        let id = typed.parse::<InstanceId>().ok();
        if let Some(instance) = id.as_ref().map(|id| self.get(id)).transpose()?.flatten() {
            return Ok(instance);
        }
        let known: Vec<_> = self.instances().iter().map(|instance| instance.id.to_string()).collect();
        let typed = clip(typed, MAX_NAME_BYTES);
        let what = if id.is_some_and(|id| !id.is_default()) { "instance" } else { "plugin" };
        let error = Error::new(Code::UnknownPlugin, format!("there is no {what} named {typed:?}"));
        Err(error.suggest(&typed, known.iter().map(String::as_str), "`switchboard --help` lists the plugins"))
    }

    pub fn get(&self, id: &InstanceId) -> Result<Option<Arc<Instance>>> {
        let by_name = self.by_name.lock();
        let plugin = by_name.get(id.plugin()).map(|plugin| plugin.as_ref().map_err(Clone::clone)).transpose()?;
        Ok(plugin.and_then(|plugin| plugin.instances.iter().find(|instance| instance.id == *id).cloned()))
    }

    pub fn instances(&self) -> Vec<Arc<Instance>> {
        self.by_name.lock().values().flatten().flat_map(|plugin| plugin.instances.clone()).collect()
    }

    pub fn instances_of(&self, name: &Name) -> Vec<Arc<Instance>> {
        self.by_name.lock().get(name).into_iter().flatten().flat_map(|plugin| plugin.instances.clone()).collect()
    }

    pub fn installed(&self, name: &Name) -> Result<Option<Installed>> {
        let by_name = self.by_name.lock();
        by_name.get(name).map(|plugin| plugin.as_ref().map(|it| it.installed.clone()).map_err(Clone::clone)).transpose()
    }

    pub fn names(&self) -> Vec<Name> {
        self.by_name.lock().keys().cloned().collect()
    }

    pub fn damage(&self) -> Vec<Error> {
        self.by_name.lock().values().filter_map(|plugin| plugin.as_ref().err().cloned()).collect()
    }

    /// A package's files, once they are known to be the ones that were installed.
    pub fn package(&self, name: &Name, digest: &Digest) -> Result<Package> {
        let bytes = read_if_present(&self.packages.join(digest.as_str()))?;
        let package = bytes.and_then(|bytes| wire::decode::<Package>(&bytes).ok());
        package.filter(|package| package.digest() == *digest).ok_or_else(|| {
            Error::new(Code::Unverified, format!("the files of {name} no longer match the digest that was installed"))
                .hint(format!(
                    "an operator can run `switchboard uninstall {name}`, which keeps its data, and install it again"
                ))
        })
    }

    fn store_package(&self, package: &Package) -> Result<Digest> {
        let digest = package.digest();
        replace_file(&self.packages.join(digest.as_str()), &wire::encode(package))?;
        Ok(digest)
    }

    /// Replaces a record, or removes it when nothing is left under its name.
    fn save(&self, name: &Name, installed: Installed) -> Result<()> {
        let path = self.records.join(format!("{name}.json"));
        if installed.instances.is_empty() && installed.moves.is_empty() {
            fs::remove_file(&path).map_err(io_error("remove", &path))?;
            self.by_name.lock().remove(name);
        } else {
            let plugin = Plugin::new(&path, installed)?;
            write_json(&path, &plugin.installed)?;
            self.by_name.lock().insert(name.clone(), Ok(plugin));
        }
        self.remove_unused_packages();
        Ok(())
    }

    fn remove_unused_packages(&self) {
        let by_name = self.by_name.lock();
        // There is no telling which packages a damaged record names.
        let Ok(plugins) = by_name.values().map(Result::as_ref).collect::<Result<Vec<_>, _>>() else { return };
        let versions = plugins.iter().flat_map(|plugin| [&plugin.installed.current, &plugin.installed.previous]);
        let used: HashSet<_> = versions.flatten().map(|version| version.digest.as_str()).collect();
        for file in fs::read_dir(&self.packages).into_iter().flatten().flatten() {
            // The state directory may be a folder that the user keeps other things in.
            let name = file.file_name().to_string_lossy().into_owned();
            if !used.contains(name.as_str()) && (name.starts_with(UNFINISHED_PREFIX) || Digest::try_from(name).is_ok())
            {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

impl Plugin {
    fn new(path: &Path, installed: Installed) -> Result<Self> {
        let Some(version) = installed.current.as_ref().filter(|_| installed.moves.is_empty()) else {
            return Ok(Self { installed, instances: Vec::new() });
        };
        let manifest = Manifest::parse_installed(version.manifest.as_bytes()).map_err(|why| damaged(path, why))?;
        let manifest = Arc::new(manifest);
        let instances = installed.instances.iter().map(|(id, config)| {
            let mut config = Value::Object(config.clone());
            manifest.config.iter().for_each(|schema| schema.fill_defaults(&mut config));
            let private = manifest.config.iter().flat_map(|schema| schema.mask_write_only(&mut config.clone()));
            Arc::new(Instance {
                private: Mask::of_private(private.collect()),
                id: id.clone(),
                manifest: Arc::clone(&manifest),
                digest: version.digest.clone(),
                source: version.source.clone(),
                config_json: Json::of(&config),
                config: config.as_object_mut().map(std::mem::take).unwrap_or_default(),
            })
        });
        Ok(Self { instances: instances.collect(), installed })
    }
}

impl Instance {
    pub fn command(&self, name: &str) -> Result<&Command> {
        command_of(&self.manifest, name)
    }

    /// Refuses to run an instance whose settings are incomplete, or no longer fit after an update.
    pub fn check_config(&self) -> Result<()> {
        let Some(schema) = &self.manifest.config else { return Ok(()) };
        schema.validate(&Value::Object(self.config.clone())).map_err(|problems| {
            let key = problems.0.first().map(|it| it.field.as_str()).filter(|it| !it.is_empty()).unwrap_or("<key>");
            Error::new(Code::NeedsConfig, format!("{} is not set up: {problems}", self.id))
                .hint(format!("an operator can run `switchboard config set {} {key} <value>`", self.id))
        })
    }
}

/// A plugin's instances, for when there is no daemon to ask.
pub fn instances_on_disk(home: &Home, plugin: &Name) -> Result<Vec<InstanceId>> {
    let installed: Option<Installed> = read_json(&home.file(RECORDS).join(format!("{plugin}.json")))?;
    Ok(installed.into_iter().flat_map(|it| it.instances.into_keys()).collect())
}

pub fn command_of<'a>(manifest: &'a Manifest, name: &str) -> Result<&'a Command> {
    manifest.commands.get(name).ok_or_else(|| {
        let (plugin, name) = (&manifest.name, clip(name, MAX_NAME_BYTES));
        let known = manifest.commands.keys().map(String::as_str);
        let error = Error::new(Code::UnknownCommand, format!("{plugin} has no command named {name:?}"));
        error.suggest(&name, known, &format!("`switchboard {plugin} --help` lists its commands"))
    })
}
