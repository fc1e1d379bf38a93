//! Each instance's secrets. `secrets.json` names them, and holds their values unless the keychain does.

#[cfg(target_os = "macos")]
mod keychain;
#[cfg(not(target_os = "macos"))]
#[path = "no_keychain.rs"]
mod keychain;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    path::PathBuf,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Result, Secret, limits::MAX_SECRET_BYTES, mask::Mask, random_bytes};
use switchboard_manifests::InstanceId;

use crate::{
    home::{Home, damaged, read_if_present, write_json},
    store::check_key,
};

const MAX_SECRETS_PER_INSTANCE: usize = 100;
/// A replaced value may still work, and a running call may still print it.
const FORMER_VALUES_MASKED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Keychain,
    File,
    /// For a throwaway kernel, whose secrets must not outlive its process.
    Memory,
}

impl Backend {
    pub fn from_environment() -> Result<Self> {
        let on_mac = cfg!(target_os = "macos");
        match std::env::var("SWITCHBOARD_SECRETS_BACKEND").unwrap_or_default().as_str() {
            "" | "keychain" if on_mac => Ok(Self::Keychain),
            "" | "file" => Ok(Self::File),
            other => Err(Error::new(Code::Usage, format!("SWITCHBOARD_SECRETS_BACKEND cannot be {other:?} here"))
                .hint("use `file`, or `keychain` on macOS")),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Keychain => "keychain",
            Self::File => "file",
            Self::Memory => "memory",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    /// Names this directory's keychain items, so that another state directory cannot reach them.
    keychain_id: String,
    instances: BTreeMap<InstanceId, BTreeMap<String, Entry>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// `None` when it is in the keychain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<Secret>,
    /// Set once the broker attaches it, and cleared only by deleting it.
    attached: bool,
}

#[derive(Default)]
struct Known {
    values: BTreeMap<String, Secret>,
    former: VecDeque<Secret>,
    mask: Mask,
    /// Whether `values` has all of the instance's secrets.
    whole: bool,
}

pub struct Secrets {
    path: PathBuf,
    pub backend: Backend,
    stored: Mutex<Option<Stored>>,
    known: Mutex<HashMap<InstanceId, Known>>,
    /// One keychain request at a time: each may put a dialog on the screen.
    turn: tokio::sync::Mutex<()>,
}

impl Secrets {
    pub fn new(home: &Home, backend: Backend) -> Self {
        let path = home.file("secrets.json");
        Self { path, backend, stored: Mutex::default(), known: Mutex::default(), turn: Default::default() }
    }

    pub fn warning(&self) -> Option<String> {
        let warning = || format!("secrets are not encrypted: only file permissions protect {}", self.path.display());
        (self.backend == Backend::File).then(warning)
    }

    /// Each key, with whether the broker attaches it.
    pub fn keys(&self, instance: &InstanceId) -> Result<BTreeMap<String, bool>> {
        self.read(|stored| {
            stored.instances.get(instance).into_iter().flatten().map(|(key, it)| (key.clone(), it.attached)).collect()
        })
    }

    pub fn instances(&self) -> Result<Vec<InstanceId>> {
        self.read(|stored| stored.instances.keys().cloned().collect())
    }

    pub async fn get(&self, instance: &InstanceId, key: &str) -> Result<Option<Secret>> {
        self.load(instance).await?;
        Ok(self.known.lock().get(instance).and_then(|known| known.values.get(key).cloned()))
    }

    /// Reads an instance's secrets, so that [`Secrets::mask`] knows them all.
    pub async fn load(&self, instance: &InstanceId) -> Result<()> {
        let is_loaded = || self.known.lock().get(instance).is_some_and(|known| known.whole);
        if is_loaded() {
            return Ok(());
        }
        let entries =
            || self.read(|it| (it.keychain_id.clone(), it.instances.get(instance).cloned().unwrap_or_default()));
        let _turn = if entries()?.1.is_empty() { None } else { Some(self.turn.lock().await) };
        let (id, entries) = entries()?;
        for (key, entry) in entries.into_iter().take_while(|_| !is_loaded()) {
            let value = match entry.value {
                Some(value) => Some(value),
                None => keychain::get(&id, instance, &key).await?,
            };
            self.remember(instance, &key, value);
        }
        self.known.lock().entry(instance.clone()).or_default().whole = true;
        Ok(())
    }

    pub fn mask(&self, instance: &InstanceId) -> Mask {
        self.known.lock().get(instance).map(|known| known.mask.clone()).unwrap_or_default()
    }

    pub async fn set(&self, instance: &InstanceId, key: &str, value: Secret, attached: bool) -> Result<()> {
        check_key("the secret's name", key)?;
        if !(1..=MAX_SECRET_BYTES).contains(&value.expose().len()) {
            return Err(Error::new(Code::Usage, format!("a secret must hold from 1 to {MAX_SECRET_BYTES} bytes")));
        }
        let _turn = self.turn.lock().await;
        let keys = self.keys(instance)?;
        if keys.len() >= MAX_SECRETS_PER_INSTANCE && !keys.contains_key(key) {
            return Err(Error::new(
                Code::Limit,
                format!("an instance is limited to {MAX_SECRETS_PER_INSTANCE} secrets"),
            ));
        }
        if self.backend == Backend::Keychain {
            keychain::set(&self.read(|it| it.keychain_id.clone())?, instance, key, value.clone()).await?;
        }
        self.update(|stored| {
            let entries = stored.instances.entry(instance.clone()).or_default();
            let attached = attached || entries.get(key).is_some_and(|entry| entry.attached);
            entries.insert(
                key.into(),
                Entry { value: (self.backend != Backend::Keychain).then(|| value.clone()), attached },
            );
        })?;
        self.remember(instance, key, Some(value));
        Ok(())
    }

    /// Says whether it was set.
    pub async fn delete(&self, instance: &InstanceId, key: &str) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let found = self.read(|it| Some((it.keychain_id.clone(), it.instances.get(instance)?.get(key)?.clone())))?;
        let Some((id, entry)) = found else { return Ok(false) };
        if entry.value.is_none() {
            keychain::delete(&id, instance, key).await?;
        }
        self.update(|stored| drop(stored.instances.get_mut(instance).map(|entries| entries.remove(key))))?;
        self.remember(instance, key, None);
        Ok(true)
    }

    pub async fn copy(&self, from: &InstanceId, to: &InstanceId) -> Result<()> {
        for (key, attached) in self.keys(from)? {
            if let Some(value) = self.get(from, &key).await? {
                self.set(to, &key, value, attached).await?;
            }
        }
        Ok(())
    }

    pub async fn remove_instance(&self, instance: &InstanceId) -> Result<()> {
        for key in self.keys(instance)?.keys() {
            self.delete(instance, key).await?;
        }
        Ok(())
    }

    /// Makes these keys unreadable for good, whatever a later manifest says.
    pub fn mark_attached<'a>(
        &self,
        instances: impl IntoIterator<Item = &'a InstanceId>,
        keys: &BTreeSet<String>,
    ) -> Result<()> {
        for id in instances {
            if self.keys(id)?.iter().any(|(key, attached)| !attached && keys.contains(key)) {
                self.update(|stored| {
                    let entries = stored.instances.get_mut(id).into_iter().flatten();
                    entries.for_each(|(key, entry)| entry.attached |= keys.contains(key));
                })?;
            }
        }
        Ok(())
    }

    fn remember(&self, instance: &InstanceId, key: &str, value: Option<Secret>) {
        let mut known = self.known.lock();
        let known = known.entry(instance.clone()).or_default();
        let former = match value {
            Some(value) => known.values.insert(key.to_owned(), value),
            None => known.values.remove(key),
        };
        former.into_iter().for_each(|former| known.former.push_front(former));
        known.former.truncate(FORMER_VALUES_MASKED);
        known.mask = Mask::new(known.values.values().chain(&known.former));
    }

    fn read<T>(&self, look: impl FnOnce(&Stored) -> T) -> Result<T> {
        let mut stored = self.stored.lock();
        if let Some(stored) = &*stored {
            return Ok(look(stored));
        }
        let read = match read_if_present(&self.path)? {
            // serde's own message could quote a value.
            Some(bytes) => {
                serde_json::from_slice(&bytes).map_err(|it| damaged(&self.path, format!("see line {}", it.line())))?
            }
            None => Stored { keychain_id: hex::encode(random_bytes::<16>()), instances: BTreeMap::new() },
        };
        Ok(look(stored.insert(read)))
    }

    fn update(&self, change: impl FnOnce(&mut Stored)) -> Result<()> {
        let mut stored = self.read(Stored::clone)?;
        change(&mut stored);
        stored.instances.retain(|_, entries| !entries.is_empty());
        if self.backend != Backend::Memory {
            write_json(&self.path, &stored)?;
        }
        *self.stored.lock() = Some(stored);
        Ok(())
    }
}
