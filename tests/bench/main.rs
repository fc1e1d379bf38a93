//! Benchmarks: each figure beside its baseline from the same run. `cargo bench -- <name>…` runs some of them.
#![allow(clippy::unwrap_used)]

mod audit;
mod author;
mod calls;
mod fetch;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/harness.rs"]
mod harness;
mod mcp;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/mcp_client.rs"]
mod mcp_client;
mod measure;
mod openapi;
mod registry;
mod serve;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/servers.rs"]
mod servers;

const SUITES: &[(&str, fn())] = &[
    ("calls", calls::run),
    ("audit", audit::run),
    ("mcp", mcp::run),
    ("serve", serve::run),
    ("fetch", fetch::run),
    ("registry", registry::run),
    ("author", author::run),
    ("openapi", openapi::run),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for word in &chosen {
        assert!(SUITES.iter().any(|(name, _)| name == word), "there is no benchmark named {word}");
    }
    for (name, run) in SUITES.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name)) {
        println!("\n{name}");
        run();
    }
}
