//! One stored entry of a chain.
//!
//! Its key is its number, big-endian. Its value is its hash (32 bytes), its role (1), the chain's size
//! up to and including it (8), and a record as JSON. The hash is the SHA-256 of the hash before it,
//! the key, and the rest of the value.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sled::IVec;
use switchboard_caps::{Json, Result, audit::Record};

use crate::store;

const HASH_BYTES: usize = 32;
const HEADER_BYTES: usize = HASH_BYTES + 1 + 8;

/// Entries are never changed, so a record that must be on disk before its end takes several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A record as it ended.
    Final = 0,
    /// A record that has begun. Its number is the record's id.
    Opening = 1,
    /// An outside write that an open record is about to make.
    Intent = 2,
    /// Says where the chain now starts.
    Pruning = 3,
}

/// A place in a chain: all that the next entry depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub number: u64,
    #[serde(with = "hex")]
    pub hash: [u8; HASH_BYTES],
    pub bytes: u64,
}

pub struct Entry {
    pub number: u64,
    value: IVec,
}

impl Entry {
    pub fn seal(previous: &Link, number: u64, role: Role, record: &Record) -> Self {
        let mut value = Vec::with_capacity(1024);
        value.resize(HEADER_BYTES, 0);
        serde_json::to_writer(&mut value, record).expect("a record has only string keys");
        let bytes = previous.bytes + value.len() as u64;
        value[HASH_BYTES] = role as u8;
        value[HASH_BYTES + 1..HEADER_BYTES].copy_from_slice(&bytes.to_be_bytes());
        let hash = hash(previous, number, &value[HASH_BYTES..]);
        value[..HASH_BYTES].copy_from_slice(&hash);
        Self { number, value: value.into() }
    }

    pub fn stored(key: &[u8], value: IVec) -> Self {
        Self { number: store::number(key), value }
    }

    pub fn value(&self) -> IVec {
        self.value.clone()
    }

    pub fn link(&self) -> Link {
        let hash = self.value.first_chunk().copied().unwrap_or_default();
        Link { number: self.number, hash, bytes: self.value.get(..HEADER_BYTES).map_or(0, store::number) }
    }

    pub fn follows(&self, previous: &Link) -> bool {
        self.value.len() > HEADER_BYTES && self.link().hash == hash(previous, self.number, &self.value[HASH_BYTES..])
    }

    pub fn is(&self, role: Role) -> bool {
        self.value.get(HASH_BYTES) == Some(&(role as u8))
    }

    /// Whether `audit` shows it, whatever came later.
    pub fn is_listed(&self) -> bool {
        self.is(Role::Final) || self.is(Role::Pruning)
    }

    pub fn json(&self) -> Json {
        Json(String::from_utf8_lossy(self.body()).into_owned())
    }

    pub fn record(&self) -> Result<Record> {
        serde_json::from_slice(self.body()).map_err(|_| {
            store::unreadable(format!("audit entry {}", self.number)).hint("run `switchboard audit verify`")
        })
    }

    fn body(&self) -> &[u8] {
        self.value.get(HEADER_BYTES..).unwrap_or_default()
    }
}

fn hash(previous: &Link, number: u64, rest: &[u8]) -> [u8; HASH_BYTES] {
    Sha256::new().chain_update(previous.hash).chain_update(number.to_be_bytes()).chain_update(rest).finalize().into()
}
