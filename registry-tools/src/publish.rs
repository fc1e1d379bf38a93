//! Making and changing a registry in a directory.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use semver::Version;
use switchboard_caps::{Code, Error, Result, settings::Limit};
use switchboard_manifests::Name;

use crate::{
    Entry, Index, Plugin, SecretKey, Signatures, archive,
    files::{cannot, read_at_most, replace},
};

/// A registry that is open for changes. Nobody sees them before [`Publisher::commit`].
pub struct Publisher {
    dir: PathBuf,
    key: SecretKey,
    index: Index,
    signatures: Signatures,
    published: Option<Vec<u8>>,
    /// Keeps a second publisher from losing this one's entries.
    _lock: File,
}

impl Publisher {
    /// Opens the registry in `dir`, or starts one there. It never signs an index that the key had not signed.
    pub fn open(dir: &Path, key: SecretKey) -> Result<Self> {
        let lock = fs::create_dir_all(dir).and_then(|()| File::open(dir)).and_then(|lock| lock.lock().map(|()| lock));
        let lock = lock.map_err(cannot("open", dir))?;
        let published = read_at_most(&dir.join(Index::FILE), Index::MAX_BYTES)?;
        let (index, signatures) = match &published {
            None => (Index::empty(), Signatures::default()),
            Some(bytes) => {
                let advice = "give the registry's current key, and restore any file that was changed by hand";
                let signatures = read_signatures(dir).map_err(|error| error.hint(advice))?;
                let (index, signer) =
                    Index::open(bytes, &signatures, key.public()).map_err(|error| error.hint(advice))?;
                if signer != key.public() {
                    return Err(Error::new(Code::Unverified, format!("that key was replaced by {signer}")).hint(advice));
                }
                (index, signatures)
            }
        };
        Ok(Self { dir: dir.into(), key, index, signatures, published, _lock: lock })
    }

    /// Adds a version. The same one again changes nothing, and other content under its number is refused.
    pub fn publish(&mut self, plugin: &Plugin, limit: &Limit) -> Result<Entry> {
        let packed = archive::pack(plugin.package());
        let entry = Entry::describing(plugin, &packed);
        // Build metadata does not order versions, and some file systems ignore case.
        let clashes = |known: &&Entry| {
            known.version.cmp_precedence(&entry.version).is_eq() || known.path().eq_ignore_ascii_case(&entry.path())
        };
        if let Some(known) = self.index.versions(&entry.name).find(clashes).cloned() {
            // Compared unpacked, since another release's compressor may give other bytes.
            let is_same = || open_package(&self.dir, &known, limit).is_ok_and(|old| old.package() == plugin.package());
            if known.sha256 == entry.sha256 {
                replace(&self.dir.join(known.path()), &packed)?;
            } else if !is_same() {
                let message =
                    format!("{} {} is published, and a published version never changes", known.name, known.version);
                return Err(Error::new(Code::Conflict, message).hint("raise `version` in manifest.json"));
            }
            return Ok(known);
        }
        replace(&self.dir.join(entry.path()), &packed)?;
        self.list(entry.clone());
        Ok(entry)
    }

    /// Lists a package file that is put in place by other means.
    pub fn list(&mut self, entry: Entry) {
        self.index.0.plugins.push(entry);
    }

    /// The entry and its file stay, so that the number cannot be used again.
    pub fn withdraw(&mut self, name: &Name, version: &Version, reason: &str) -> Result<()> {
        let entry = self.index.0.plugins.iter_mut().find(|entry| entry.name == *name && entry.version == *version);
        let entry = entry.ok_or_else(|| Error::new(Code::Usage, format!("the registry has no {name} {version}")))?;
        entry.withdrawn = Some(reason.into());
        Ok(())
    }

    /// Hands the registry to a new key. Clients follow, and then refuse the old one.
    pub fn rotate(&mut self, new_key: SecretKey) -> Result<()> {
        self.signatures.rotate(&self.key, new_key.public())?;
        self.key = new_key;
        Ok(())
    }

    /// Signs and writes the next index, which is good for `lifetime`.
    pub fn commit(mut self, lifetime: Duration) -> Result<Index> {
        let expires =
            i64::try_from(lifetime.as_secs()).ok().and_then(|life| life.checked_add(Timestamp::now().as_second()));
        let expires = expires.and_then(|second| Timestamp::from_second(second).ok());
        let listing = &mut self.index.0;
        listing.expires = expires.ok_or_else(|| Error::new(Code::Usage, "that expiry is too far away"))?;
        listing.serial += 1;
        listing.plugins.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
        let bytes = self.index.to_bytes();
        if bytes.len() as u64 > Index::MAX_BYTES {
            return Err(Error::new(Code::Limit, format!("the index would pass {} MiB", Index::MAX_BYTES >> 20)));
        }
        // Two files cannot be replaced at once, so the signatures cover both indexes in between.
        let signature_file = self.dir.join(Signatures::FILE);
        let both = self.published.as_deref().into_iter().chain([&bytes[..]]);
        replace(&signature_file, &self.signatures.signing(&self.key, both))?;
        replace(&self.dir.join(Index::FILE), &bytes)?;
        replace(&signature_file, &self.signatures.signing(&self.key, [&bytes[..]]))?;
        Ok(self.index)
    }
}

fn read_signatures(dir: &Path) -> Result<Signatures> {
    Signatures::parse(read_at_most(&dir.join(Signatures::FILE), Signatures::MAX_BYTES)?.as_deref())
}

fn open_package(dir: &Path, entry: &Entry, limit: &Limit) -> Result<Plugin> {
    entry.open(read_at_most(&dir.join(entry.path()), archive::max_packed_bytes(limit))?.as_deref(), limit)
}
