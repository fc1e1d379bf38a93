//! What a plugin declares: its manifest, its commands and the files of its package.
//!
//! Invariant: nothing here does I/O.

mod capability;
mod command;
mod manifest;
mod name;
mod package;
mod problem;
mod schema;
mod suggest;

pub use capability::Capability;
pub use command::Command;
pub use manifest::{Manifest, Platform};
pub use name::{InstanceId, Name};
pub use package::{Digest, Package};
pub use problem::{Problem, Problems};
pub use schema::Schema;
pub use suggest::nearest;
