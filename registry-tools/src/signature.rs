//! `index.json.sig`: the index's signature, and the chain of keys that leads to its signer.

use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Result};

use crate::{PublicKey, SecretKey, keys::Purpose};

const MAX_ROTATIONS: usize = 100;
/// While an index is being replaced, both the old one and the new are signed.
const MAX_SIGNATURES: usize = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signatures {
    signatures: Vec<String>,
    /// Oldest first.
    rotations: Vec<Rotation>,
}

/// One key's signed word that another takes its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rotation {
    from: PublicKey,
    to: PublicKey,
    signature: String,
}

impl Signatures {
    pub const FILE: &str = "index.json.sig";
    pub const MAX_BYTES: u64 = 64 << 10;

    /// `None` stands for a file that is not there.
    pub fn parse(bytes: Option<&[u8]>) -> Result<Self> {
        let bytes = bytes.ok_or_else(|| unverified(format!("the index is unsigned: there is no {}", Self::FILE)))?;
        let parsed = serde_json::from_slice::<Self>(bytes).ok();
        parsed
            .filter(|file| file.signatures.len() <= MAX_SIGNATURES && file.rotations.len() <= MAX_ROTATIONS)
            .ok_or_else(|| unverified(format!("{} holds no readable signature", Self::FILE)))
    }

    /// Checks the index's exact bytes, and gives the key that signed them: `pinned` or its last successor.
    pub(crate) fn verify(&self, pinned: PublicKey, index: &[u8]) -> Result<PublicKey> {
        let key = self.rotations.iter().fold(pinned, |key, Rotation { from, to, signature }| {
            let handed_over = *from == key && key.signed(Purpose::Rotation, to.to_string().as_bytes(), signature);
            if handed_over { *to } else { key }
        });
        if !self.signatures.iter().any(|signature| key.signed(Purpose::Index, index, signature)) {
            let why = "it was altered, or signed by another key";
            return Err(unverified(format!("the index's signature does not match the key {key}: {why}")));
        }
        Ok(key)
    }

    pub(crate) fn rotate(&mut self, from: &SecretKey, to: PublicKey) -> Result<()> {
        if to == from.public() || self.rotations.iter().any(|rotation| rotation.from == to) {
            let error = Error::new(Code::Usage, "this registry has already used that key");
            return Err(error.hint("make a new one with `switchboard registry keygen`"));
        }
        if self.rotations.len() == MAX_ROTATIONS {
            self.rotations.remove(0);
        }
        let signature = from.sign(Purpose::Rotation, to.to_string().as_bytes());
        self.rotations.push(Rotation { from: from.public(), to, signature });
        Ok(())
    }

    /// The file's content, with a signature for each of `indexes`.
    pub(crate) fn signing<'a>(&self, key: &SecretKey, indexes: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let signatures = indexes.into_iter().map(|index| key.sign(Purpose::Index, index)).collect();
        let file = Self { signatures, rotations: self.rotations.clone() };
        (serde_json::to_string_pretty(&file).expect("it has only string keys") + "\n").into()
    }
}

pub(crate) fn unverified(message: impl Into<String>) -> Error {
    Error::new(Code::Unverified, message).hint("nothing from it was used; tell the registry's publisher")
}
