//! `host.storage`: each instance's JSON values, within its quota.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use switchboard_caps::{Json, Result, host::storage, settings::Limit};
use switchboard_manifests::InstanceId;
use tarpc::context::Context;

use super::Services;
use crate::store::{self, check_key, failed};

/// What an entry costs besides its key and value, so that tiny ones are not free.
const ENTRY_BYTES: u64 = 32;

pub struct Storage {
    tree: sled::Tree,
    /// Counted at an instance's first write, so that a crash cannot leave a stored count wrong.
    sizes: Mutex<HashMap<InstanceId, u64>>,
}

impl Storage {
    pub fn open(db: &sled::Db) -> Result<Self> {
        Ok(Self { tree: db.open_tree("storage").map_err(failed)?, sizes: Mutex::default() })
    }

    pub fn size(&self, instance: &InstanceId) -> Result<u64> {
        if let Some(size) = self.sizes.lock().get(instance) {
            return Ok(*size);
        }
        let entries = self.tree.scan_prefix(store::key(instance, ""));
        entries.map(|item| item.map(|(key, value)| cost(&key, &value))).sum::<sled::Result<u64>>().map_err(failed)
    }

    pub fn copy(&self, from: &InstanceId, to: &InstanceId) -> Result<()> {
        self.sizes.lock().remove(to);
        let (from, to) = (store::key(from, ""), store::key(to, ""));
        let copy =
            |(key, value): (sled::IVec, _)| self.tree.insert([to.as_bytes(), &key[from.len()..]].concat(), value);
        self.tree.scan_prefix(&from).try_for_each(|item| item.and_then(copy).map(drop)).map_err(failed)
    }

    pub fn remove_instance(&self, instance: &InstanceId) -> Result<()> {
        self.sizes.lock().remove(instance);
        store::remove_instance(&self.tree, instance)
    }

    fn get(&self, instance: &InstanceId, key: &str) -> Result<Option<Json>> {
        let value = self.tree.get(store::key(instance, key)).map_err(failed)?;
        Ok(value.map(|bytes| Json(String::from_utf8_lossy(&bytes).into_owned())))
    }

    /// Sets or deletes a value. What shrinks the storage is allowed even when it is over its quota.
    fn put(&self, instance: &InstanceId, key: &str, value: Option<Json>, quota: &Limit) -> Result<()> {
        let key = store::key(instance, key).into_bytes();
        let old = self.tree.get(&key).map_err(failed)?.map_or(0, |old| cost(&key, &old));
        let new = value.as_ref().map_or(0, |value| cost(&key, value.0.as_bytes()));
        let size = self.size(instance)?.saturating_sub(old) + new;
        if new > old {
            quota.check("the plugin's storage", size)?;
        }
        match value {
            Some(value) => self.tree.insert(key, value.0.into_bytes()),
            None => self.tree.remove(key),
        }
        .map_err(failed)?;
        self.sizes.lock().insert(instance.clone(), size);
        Ok(())
    }
}

fn cost(key: &[u8], value: &[u8]) -> u64 {
    ENTRY_BYTES + (key.len() + value.len()) as u64
}

impl Services<'_> {
    fn stored(self, key: &str) -> Result<Option<Json>> {
        check_key("the storage key", key)?;
        let rehearsed = self.0.rehearsal(|rehearsal| rehearsal.values.get(key).cloned());
        rehearsed.map_or_else(|| self.0.kernel.storage.get(&self.0.instance.id, key), Ok)
    }

    fn store(self, key: String, value: Option<Json>) -> Result<()> {
        check_key("the storage key", &key)?;
        let quota = &self.0.settings.storage_size;
        if !self.0.is_dry_run() {
            return self.0.kernel.storage.put(&self.0.instance.id, &key, value, quota);
        }
        self.0.rehearsal(|rehearsal| {
            rehearsal.bytes += cost(key.as_bytes(), value.as_ref().map_or(&[], |value| value.0.as_bytes()));
            quota.check("what this dry run stored", rehearsal.bytes)?;
            rehearsal.values.insert(key, value);
            Ok(())
        })
    }
}

impl storage::Storage for Services<'_> {
    async fn get(self, _: Context, key: String) -> Result<Option<Json>> {
        let value = self.stored(&key)?;
        // The limit may have been lowered since, and an oversized answer would end the channel.
        self.0.settings.json_size.check("the stored value", value.as_ref().map_or(0, |it| it.0.len() as u64))?;
        Ok(value)
    }

    async fn set(self, _: Context, key: String, value: Json) -> Result<()> {
        value.check("the value", &self.0.settings)?;
        self.store(key, Some(value))
    }

    async fn delete(self, _: Context, key: String) -> Result<bool> {
        let was_there = self.stored(&key)?.is_some();
        self.store(key, None).map(|()| was_there)
    }

    async fn list(self, _: Context, prefix: String) -> Result<Vec<String>> {
        let (id, mut keys, mut bytes) = (&self.0.instance.id, BTreeSet::new(), 0);
        let own_bytes = store::key(id, "").len();
        for key in self.0.kernel.storage.tree.scan_prefix(store::key(id, &prefix)).keys() {
            let key = String::from_utf8_lossy(&key.map_err(failed)?[own_bytes..]).into_owned();
            bytes += key.len() as u64 + 3;
            self.0.settings.json_size.check("the list of keys", bytes)?;
            keys.insert(key);
            tokio::task::consume_budget().await;
        }
        self.0.rehearsal(|rehearsal| {
            for (key, value) in rehearsal.values.iter().filter(|(key, _)| key.starts_with(&prefix)) {
                let _ = if value.is_some() { keys.insert(key.clone()) } else { keys.remove(key) };
            }
        });
        Ok(keys.into_iter().collect())
    }
}
