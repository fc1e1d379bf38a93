//! `search`: commands across all plugins, best first.

use clap::Args;
use serde_json::json;
use switchboard_caps::Result;

use crate::{
    call::{Target, help, signature},
    daemon::{Connection, ask, context},
    output,
};

#[derive(Args)]
pub struct Command {
    #[arg(required = true)]
    words: Vec<String>,
    /// Show at most this many
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: u32,
}

pub async fn run(Command { words, limit }: Command, json: bool) -> Result<()> {
    let words = words.iter().flat_map(|words| words.split_whitespace()).map(String::from).collect();
    let found = ask(Connection::open().await?.caller().search(context(), words, limit)).await?;
    if found.is_empty() && !json {
        output::notice("No command matches. `switchboard --help` lists the plugins.");
    }
    let mut lines = String::new();
    for detail in found {
        let target = Target::of(detail)?;
        if json {
            output::json(&json!({
                "plugin": target.instance,
                "command": target.name,
                "description": target.command.description,
                "write": target.command.write,
                "standing": target.standing,
                "usage": help::usage(&target),
            }));
        } else {
            lines.extend([&signature::entry(&format!("{} ", target.instance), &target), "\n"]);
        }
    }
    output::write(lines);
    Ok(())
}
