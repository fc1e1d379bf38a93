//! HTTP for plugins and for other providers, within an instance's network rules.
//!
//! Invariant: whatever a plugin or a server chose leaves through [`Egress::send`], which connects
//! only to an address that it checked and follows no redirect, or through a client that is
//! held to one checked origin.

mod credentials;
mod download;
mod egress;
mod exchange;
pub mod fill;
mod hop;
pub mod oauth;
mod provider;
mod retry;
mod route;
mod transport;
mod upload;

pub use egress::{Connections, Egress, Onward, Stakes, Tap, broken, unanswered};
pub use provider::FetchProvider;
pub use retry::retry_after;
pub use transport::{cause_of, operator_client};
