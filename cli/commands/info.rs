//! `info`: what a plugin is, where it came from and what it may touch.

use serde_json::json;
use switchboard_caps::{Result, text::listed};
use switchboard_manifests::Manifest;

use super::list::{Listed, state};
use crate::{
    daemon::{Connection, ask, context},
    output::{self, count},
};

pub async fn run(plugin: String, json: bool) -> Result<()> {
    let connection = Connection::open().await?;
    let summary = ask(connection.caller().plugin(context(), plugin.clone(), Vec::new(), 0)).await?.summary;
    let manifest = manifest(&connection, &plugin).await?;
    if json {
        let mut info = json!(Listed::from(&summary));
        info["network"] = json!(manifest.network);
        info["manifest"] = json!(manifest);
        output::json(&info);
        return Ok(());
    }
    let instance = &summary.instance;
    let writes = manifest.commands.values().filter(|command| command.write).count() as u64;
    let reads = manifest.commands.len() as u64 - writes;
    let or_none = |list: String| if list.is_empty() { "none".into() } else { list };
    output::fields([
        ("Plugin", format!("{instance} {}", summary.version)),
        ("Description", summary.description.clone()),
        ("State", state(summary.enabled).into()),
        ("Source", summary.source.to_string()),
        ("Digest", summary.digest.to_string()),
        ("Platforms", listed(&manifest.platforms)),
        ("Capabilities", or_none(listed(&manifest.capabilities))),
        ("Network", or_none(listed(&manifest.network))),
        ("Secrets", listed(manifest.known_secrets())),
        ("Settings", listed(manifest.config.iter().flat_map(|schema| schema.property_names()))),
        (
            "Commands",
            format!("{}, {}: see `switchboard {instance} --help`", count(reads, "read"), count(writes, "write")),
        ),
    ]);
    Ok(())
}

pub async fn manifest(connection: &Connection, instance: &str) -> Result<Manifest> {
    ask(connection.caller().manifest(context(), instance.into())).await?.parse()
}
