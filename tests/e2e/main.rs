//! End-to-end tests, which drive the real executable.
#![allow(clippy::unwrap_used)]

mod credentials;
mod fetch;
mod fetch_rules;
mod fetch_writes;
mod harness;
mod install;
mod mcp_calls;
mod mcp_local;
mod mcp_login;
mod mcp_pins;
mod mcp_remote;
mod mcp_server;
mod oauth;
mod registry;
mod servers;
mod web_client;
mod web_globals;
