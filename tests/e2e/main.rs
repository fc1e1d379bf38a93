//! End-to-end tests, which drive the real executable.
#![allow(clippy::unwrap_used)]

mod credentials;
mod fetch;
mod fetch_rules;
mod fetch_writes;
mod harness;
mod oauth;
mod servers;
mod web_client;
