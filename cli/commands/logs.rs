//! `logs`: what a plugin wrote to its `console`.

use serde_json::json;
use switchboard_caps::{Json, Result};

use crate::{
    daemon::{Connection, ask, context},
    output::{self, value},
};

pub async fn run(plugin: String, json: bool) -> Result<()> {
    let log = ask(Connection::as_operator().await?.operator().logs(context(), plugin)).await?;
    if json {
        output::json_lines(log.lines().map(|line| Json::of(&json!({ "line": line }))));
    } else if !log.is_empty() {
        output::write(value::lines_for_terminal(&log));
    }
    Ok(())
}
