//! `uninstall`, which says what data it keeps.

use clap::Args;
use serde_json::json;
use switchboard_caps::{Result, operator::Kept, text::listed};

use crate::{
    daemon::{Connection, ask, context},
    output::{self, count},
};

#[derive(Args)]
pub struct Command {
    plugin: String,
    /// Delete its policy, secrets, storage and settings too. Works after a plain uninstall as well
    #[arg(long)]
    purge: bool,
}

pub async fn run(Command { plugin, purge }: Command, json: bool) -> Result<()> {
    let connection = Connection::as_operator().await?;
    let kept = ask(connection.operator().uninstall(context(), plugin.clone(), purge)).await?;
    if json {
        let fate = if purge { "deleted" } else { "kept" };
        output::json(&json!({ "plugin": plugin, "status": "uninstalled", fate: kept }));
    } else if purge {
        output::line(format_args!("Uninstalled {plugin}, and deleted {}.", in_words(&kept)));
    } else {
        output::line(format_args!("Uninstalled {plugin}. Kept for a later install: {}.", in_words(&kept)));
        output::line(format_args!("To delete that too: switchboard uninstall {plugin} --purge"));
    }
    Ok(())
}

fn in_words(kept: &Kept) -> String {
    let mut parts = vec!["its policy".to_owned()];
    parts.extend((kept.secrets > 0).then(|| count(kept.secrets.into(), "secret")));
    parts.extend((kept.settings > 0).then(|| count(kept.settings.into(), "setting")));
    parts.extend((kept.storage_bytes > 0).then(|| count(kept.storage_bytes, "byte") + " of storage"));
    listed(parts)
}
