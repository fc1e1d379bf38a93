//! `index.json`: every version that a registry offers.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Json, Result, random_bytes, settings::Limit, text::clip};
use switchboard_manifests::{Digest, Name, Platform, Rights};

use crate::{Plugin, PublicKey, Signatures, archive, signature::unverified};

const FORMAT: u32 = 1;
const MAX_DESCRIPTION_BYTES: usize = 300;

/// What a client remembers of a registry, and holds its next index to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trust {
    pub key: PublicKey,
    /// `None` until an index has been seen.
    pub id: Option<String>,
    pub serial: u64,
}

/// Only a verified index, or a publisher's own, is ever one of these.
#[derive(Debug)]
pub struct Index(pub(crate) Listing);

#[derive(Debug, Deserialize)]
pub(crate) struct Listing {
    format: u32,
    /// Tells apart two registries that one key signs.
    id: String,
    pub serial: u64,
    pub expires: Timestamp,
    pub plugins: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: Name,
    pub version: Version,
    pub description: String,
    pub platforms: Vec<Platform>,
    /// Of the package file.
    pub sha256: Digest,
    pub size: u64,
    pub rights: Vec<String>,
    /// The publisher's reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<String>,
}

impl Trust {
    pub fn in_key(key: PublicKey) -> Self {
        Self { key, id: None, serial: 0 }
    }

    /// Accepts an index that is signed, current and no older than the last, and remembers it.
    pub fn accept(&mut self, bytes: &[u8], signatures: &Signatures, now: Timestamp) -> Result<Index> {
        let (index, key) = Index::open(bytes, signatures, self.key)?;
        let Listing { id, serial, expires, .. } = &index.0;
        if self.id.as_ref().is_some_and(|known| known != id) {
            return Err(unverified("the index is that of another registry with the same key"));
        }
        if *serial < self.serial {
            return Err(unverified(format!(
                "the index is older than the last one seen ({serial}, after {})",
                self.serial
            )));
        }
        if *expires <= now {
            return Err(unverified(format!("the index expired at {expires}"))
                .hint("check this machine's clock, or ask the publisher to run `switchboard registry renew`"));
        }
        *self = Self { key, id: Some(id.clone()), serial: *serial };
        Ok(index)
    }
}

impl Index {
    pub const FILE: &str = "index.json";
    pub const MAX_BYTES: u64 = 64 << 20;

    pub(crate) fn empty() -> Self {
        let id = hex::encode(random_bytes::<16>());
        Self(Listing { format: FORMAT, id, serial: 0, expires: Timestamp::UNIX_EPOCH, plugins: Vec::new() })
    }

    /// Parses nothing before the signature is known to be good.
    pub(crate) fn open(bytes: &[u8], signatures: &Signatures, pinned: PublicKey) -> Result<(Self, PublicKey)> {
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(Error::new(
                Code::Limit,
                format!("the index is past the limit of {} MiB", Self::MAX_BYTES >> 20),
            ));
        }
        let key = signatures.verify(pinned, bytes)?;
        let unreadable = |why: &str| {
            Error::new(Code::Damaged, format!("the index is signed but cannot be read: {}", clip(why, 300)))
                .hint("it may need a newer Switchboard")
        };
        let listing: Listing = serde_json::from_slice(bytes).map_err(|error| unreadable(&error.to_string()))?;
        if listing.format != FORMAT {
            return Err(unreadable(&format!("it has format {}", listing.format)));
        }
        let mut seen = HashSet::with_capacity(listing.plugins.len());
        if let Some(entry) = listing.plugins.iter().find(|entry| !seen.insert((&entry.name, &entry.version))) {
            return Err(unreadable(&format!("it lists {} {} twice", entry.name, entry.version)));
        }
        Ok((Self(listing), key))
    }

    /// An entry to a line, so that a publication is a small diff.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let Listing { format, id, serial, expires, plugins } = &self.0;
        let (id, entries) = (Json::of(id).0, plugins.iter().map(|entry| Json::of(entry).0).collect::<Vec<_>>());
        let head = format!(r#""format":{format},"id":{id},"serial":{serial},"expires":"{expires}""#);
        format!("{{{head},\"plugins\":[\n{}\n]}}\n", entries.join(",\n")).into()
    }

    pub fn serial(&self) -> u64 {
        self.0.serial
    }

    pub fn expires(&self) -> Timestamp {
        self.0.expires
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0.plugins
    }

    pub fn versions<'a>(&'a self, name: &Name) -> impl Iterator<Item = &'a Entry> {
        self.entries().iter().filter(move |entry| entry.name == *name)
    }
}

impl Entry {
    pub fn describing(plugin: &Plugin, packed: &[u8]) -> Self {
        let manifest = plugin.manifest();
        Self {
            name: manifest.name.clone(),
            version: plugin.version(),
            description: clip(&manifest.description, MAX_DESCRIPTION_BYTES).into_owned(),
            platforms: manifest.platforms.clone(),
            sha256: Digest::of(packed),
            size: packed.len() as u64,
            rights: Rights::of(manifest).lines().into_iter().collect(),
            withdrawn: None,
        }
    }

    /// Of a plugin's versions, the one to install is the greatest by this.
    pub fn preference(&self) -> impl Ord {
        (self.withdrawn.is_none(), Platform::includes_here(&self.platforms), self.version.pre.is_empty(), &self.version)
    }

    /// Where its package file is, from the registry's root.
    pub fn path(&self) -> String {
        format!("packages/{}/{}.{}", self.name, self.version, archive::EXTENSION)
    }

    /// Accepts only the very package that this entry describes. `None` stands for a file that is not there.
    pub fn open(&self, packed: Option<&[u8]>, limit: &Limit) -> Result<Plugin> {
        let differs = |what: String| unverified(format!("{} differs from its entry in the index: {what}", self.path()));
        let packed = packed.ok_or_else(|| unverified(format!("the index lists {}, which is missing", self.path())))?;
        if packed.len() as u64 != self.size || Digest::of(packed) != self.sha256 {
            return Err(differs(format!("its SHA-256 should be {} and its size {}", self.sha256, self.size)));
        }
        let plugin = Plugin::unpack(packed, limit)?;
        let manifest = plugin.manifest();
        if manifest.name != self.name {
            return Err(differs(format!("its name is {}", manifest.name)));
        }
        if plugin.version() != self.version {
            return Err(differs(format!("its version is {}", manifest.version)));
        }
        let listed: BTreeSet<_> = self.rights.iter().cloned().collect();
        if let Some(right) = Rights::of(manifest).lines().symmetric_difference(&listed).next() {
            return Err(differs(format!("only one of them has the right `{}`", clip(right, 300))));
        }
        Ok(plugin)
    }
}
