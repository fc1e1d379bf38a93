//! Packages and signed indexes: pack, sign, publish and verify.
//!
//! Invariant: nothing here knows the broker or opens a connection.

pub mod archive;
mod files;
mod index;
mod keys;
mod plugin;
mod publish;
mod signature;

pub use files::read_at_most;
pub use index::{Entry, Index, Trust};
pub use keys::{PublicKey, SecretKey};
pub use plugin::Plugin;
pub use publish::Publisher;
pub use semver::Version;
pub use signature::Signatures;
