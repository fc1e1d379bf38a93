//! The unguessable token that is a permission.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Stands for one capability, in one call, on one channel. It means nothing anywhere else.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle(pub [u8; 16]);

impl Handle {
    pub fn mint() -> Self {
        Self(random_bytes())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Handle(..)")
    }
}

/// Bytes from a cryptographic generator that the system seeds.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    rand::random()
}
