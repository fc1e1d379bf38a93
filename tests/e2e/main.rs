//! End-to-end tests, which drive the real executable.
#![allow(clippy::unwrap_used)]

mod agent;
mod audit_cli;
mod author;
mod batch;
mod calling;
mod catalogue;
mod credentials;
mod fetch;
mod fetch_rules;
mod fetch_writes;
mod flags;
mod harness;
mod install;
mod kernel;
mod mcp_calls;
mod mcp_client;
mod mcp_import;
mod mcp_local;
mod mcp_login;
mod mcp_pins;
mod mcp_remote;
mod mcp_serve;
mod mcp_server;
mod oauth;
mod operating;
mod output;
mod probe;
mod registry;
mod runtime;
mod servers;
mod terminal;
mod web_client;
mod web_globals;
