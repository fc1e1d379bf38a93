//! A publisher's Ed25519 keys, and their files.

use std::{fmt, fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use switchboard_caps::{Code, Error, Result, random_bytes};

use crate::files::{cannot, read_at_most};

const PUBLIC_PREFIX: &str = "ed25519:";
const SECRET_PREFIX: &str = "ed25519-secret:";
const MAX_FILE_BYTES: u64 = 1024;

/// What a signature is for, so that one made for one purpose is worthless for another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Index,
    Rotation,
}

impl Purpose {
    fn message(self, bytes: &[u8]) -> Vec<u8> {
        let prefix: &[u8] = match self {
            Self::Index => b"switchboard index 1\n",
            Self::Rotation => b"switchboard rotation 1\n",
        };
        [prefix, &Sha256::digest(bytes)].concat()
    }
}

#[derive(Debug)]
pub struct SecretKey(SigningKey);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(VerifyingKey);

impl SecretKey {
    pub fn generate() -> Self {
        Self(SigningKey::from_bytes(&random_bytes()))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let seed = decode(&read_text(path)?, SECRET_PREFIX).ok_or_else(|| {
            Error::new(Code::Usage, format!("{} is not a secret key", path.display()))
                .hint("give the file that `switchboard registry keygen` wrote, not its .pub")
        })?;
        Ok(Self(SigningKey::from_bytes(&seed)))
    }

    /// Writes `path`, for its owner alone, and `path.pub`. It never replaces a file.
    pub fn write(&self, path: &Path) -> Result<()> {
        let files = [
            (path.to_owned(), 0o600, format!("{SECRET_PREFIX}{}", hex::encode(self.0.as_bytes()))),
            (path.with_added_extension("pub"), 0o644, self.public().to_string()),
        ];
        if let Some((path, ..)) = files.iter().find(|(path, ..)| path.symlink_metadata().is_ok()) {
            let message = format!("{} exists, and a key is never overwritten", path.display());
            return Err(Error::new(Code::Conflict, message).hint("choose another name"));
        }
        files.iter().try_for_each(|(path, mode, text)| {
            let file = OpenOptions::new().write(true).create_new(true).mode(*mode).open(path);
            let written = file.and_then(|mut file| writeln!(file, "{text}").and_then(|()| file.sync_all()));
            written.map_err(cannot("write", path))
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(crate) fn sign(&self, purpose: Purpose, bytes: &[u8]) -> String {
        hex::encode(self.0.sign(&purpose.message(bytes)).to_bytes())
    }
}

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self> {
        Self::try_from(read_text(path)?).map_err(|why| {
            Error::new(Code::Usage, format!("{}: {why}", path.display()))
                .hint("give the publisher's .pub file, as `switchboard registry keygen` wrote it")
        })
    }

    pub(crate) fn signed(&self, purpose: Purpose, bytes: &[u8], signature: &str) -> bool {
        let signature = decode(signature, "").map(|bytes| ed25519_dalek::Signature::from_bytes(&bytes));
        signature.is_some_and(|signature| self.0.verify_strict(&purpose.message(bytes), &signature).is_ok())
    }
}

fn read_text(path: &Path) -> Result<String> {
    let missing = || Error::new(Code::Usage, format!("there is no key file at {}", path.display()));
    let bytes = read_at_most(path, MAX_FILE_BYTES)?.ok_or_else(missing)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().into())
}

fn decode<const N: usize>(text: &str, prefix: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text.strip_prefix(prefix)?, &mut bytes).ok().map(|()| bytes)
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with(SECRET_PREFIX) {
            return Err("this is a secret key, and a public one is needed");
        }
        let key = decode(&text, PUBLIC_PREFIX).and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
        match key.ok_or("this is not a public key")? {
            key if key.is_weak() => Err("this key is weak: anybody could sign for it"),
            key => Ok(Self(key)),
        }
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC_PREFIX}{}", hex::encode(self.0.as_bytes()))
    }
}
