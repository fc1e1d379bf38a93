//! What a plugin declares: its manifest, its commands and the files of its package.
//!
//! Invariant: nothing here does I/O.

mod capability;
mod change;
mod check;
mod command;
mod credential;
mod fields;
pub mod json;
mod manifest;
pub mod mcp;
mod name;
mod network;
mod package;
mod platform;
mod preview;
mod problem;
mod rights;
mod schema;
mod secret;
pub mod shape;
mod suggest;
mod template;
#[cfg(test)]
mod tests;
pub mod text;

pub use capability::Capability;
pub use change::Change;
pub use command::Command;
pub use credential::{Attachment, Basic, Credential, OAuth2, OAuthFlow};
pub use manifest::{Config, Manifest};
pub use name::{InstanceId, Name};
pub use network::{AddressClass, Endpoint, HostPattern, Network, Reach, ReadRequest, UrlPattern, normalize_host};
pub use package::{Digest, Package};
pub use platform::Platform;
pub use preview::Preview;
pub use problem::{Problem, Problems};
pub use rights::{Right, Rights};
pub use schema::Schema;
pub use secret::{SecretNote, is_key};
pub use suggest::nearest;
pub use template::Template;

/// Lets serde carry a type as the text that its `FromStr` reads and its `Display` writes.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
