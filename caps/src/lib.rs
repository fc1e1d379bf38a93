//! The typed services, handles, errors and limits that the CLI, the broker and the workers share.
//!
//! Invariant: whatever crosses a socket is plain data that bincode can decode. JSON travels as
//! [`Json`] text, and no wire type is recursive or skips a field.

pub mod approval;
pub mod audit;
mod clock;
pub mod control;
mod error;
pub mod event;
mod handle;
pub mod host;
mod json;
pub mod limits;
pub mod mask;
pub mod operator;
mod payload;
pub mod policy;
pub mod provider;
mod secret;
pub mod settings;
mod socket;
pub mod watchdog;
pub mod wire;
pub mod worker;

pub use clock::Clock;
pub use error::{Code, Error, Result};
pub use handle::{Handle, random_bytes};
pub use json::Json;
pub use payload::{File, Payload};
pub use secret::Secret;
pub use socket::Socket;
pub use switchboard_manifests::text;
