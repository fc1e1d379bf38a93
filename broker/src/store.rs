//! The one sled database, which the audit log shares with everything that a call changes.
//!
//! sled recovers a prefix of its writes, so the flush of a call's record also covers all that came before it.

use std::{panic, time::Duration};

use serde::de::DeserializeOwned;
use switchboard_caps::{Code, Error, Result};
use switchboard_manifests::InstanceId;

use crate::home::{Home, damaged};

const CACHE_BYTES: u64 = 8 << 20;
/// How often sled syncs fully and reclaims space. On Linux it bounds what a power cut can lose.
const SYNC_EVERY: Duration = Duration::from_secs(2);
/// A daemon that has just ended can hold sled's own lock a moment longer than ours.
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub fn open(home: &Home) -> Result<sled::Db> {
    let path = home.file("db");
    let sync_every = (!home.is_throwaway()).then_some(SYNC_EVERY.as_millis() as u64);
    let config = sled::Config::new().path(&path).cache_capacity(CACHE_BYTES).flush_every_ms(sync_every);
    let config = config.temporary(home.is_throwaway());
    let mut tries = 1;
    loop {
        match panic::catch_unwind(panic::AssertUnwindSafe(|| config.open())) {
            Ok(Ok(db)) => return Ok(db),
            Ok(Err(sled::Error::Io(error))) if error.to_string().contains("acquire lock") && tries < LOCK_TRIES => {
                tries += 1;
                std::thread::sleep(LOCK_PAUSE);
            }
            Ok(Err(error @ sled::Error::Io(_))) => return Err(failed(error)),
            Ok(Err(error)) => return Err(damaged(&path, error)),
            Err(_) => return Err(damaged(&path, "it cannot be opened")),
        }
    }
}

pub fn failed(error: sled::Error) -> Error {
    Error::new(Code::Internal, format!("the daemon's database failed: {error}"))
        .hint("an operator should check that the disk has room, then run `switchboard daemon stop`")
}

pub fn unreadable(what: impl std::fmt::Display) -> Error {
    Error::new(Code::Damaged, format!("{what} in the daemon's database is damaged"))
}

pub fn from_json<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|_| unreadable(what))
}

/// A key in an instance's own range. No instance's name holds a NUL, so no range overlaps another.
pub fn key(instance: &InstanceId, rest: &str) -> String {
    format!("{instance}\0{rest}")
}

pub fn number(key: &[u8]) -> u64 {
    key.last_chunk().copied().map_or(0, u64::from_be_bytes)
}

pub fn remove_instance(tree: &sled::Tree, instance: &InstanceId) -> Result<()> {
    tree.scan_prefix(key(instance, "")).keys().try_for_each(|key| tree.remove(key?).map(drop)).map_err(failed)
}

/// Refuses a name that is empty or past the limit. `what` is the subject of the refusal.
pub fn check_key(what: &str, key: &str) -> Result<()> {
    use switchboard_caps::limits::MAX_KEY_BYTES;
    match key.len() {
        0 => Err(Error::new(Code::InvalidArguments, format!("{what} is empty"))),
        1..=MAX_KEY_BYTES => Ok(()),
        _ => Err(Error::new(Code::Limit, format!("{what} is past the limit of {MAX_KEY_BYTES} bytes"))),
    }
}
