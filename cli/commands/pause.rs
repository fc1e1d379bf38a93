//! `pause` and `resume`: the emergency stop.

use std::time::Duration;

use switchboard_broker::{PolicyFile, home::Home};
use switchboard_caps::{
    Code, Error, Result,
    operator::{PolicyChange, PolicyChanged},
};
use switchboard_manifests::InstanceId;

use super::policy;
use crate::{
    daemon::{self, Connection, ask, context},
    output,
};

const EVERYTHING: &str = "*";
/// A daemon that takes longer than this is no reason to leave everything running.
const DAEMON_WAIT: Duration = Duration::from_secs(3);

/// It starts no daemon, which would fire overdue timers before the pause could reach it.
pub async fn pause(plugin: Option<String>, json: bool) -> Result<()> {
    let (target, change) = (plugin.unwrap_or_else(|| EVERYTHING.into()), PolicyChange::Paused { on: true });
    let through_daemon = async {
        let Some(connection) = Connection::if_running().await? else { return Ok(None) };
        let proof = connection.prove_operator();
        // Something stands between the operator and their daemon, and must not stop this.
        if proof != Ok(true) && daemon::runs_on_state_within_reach(connection.home()) {
            return Ok(None);
        }
        proof?;
        ask(connection.operator().change_policy(context(), target.clone(), change.clone())).await.map(Some)
    };
    let changed = match tokio::time::timeout(DAEMON_WAIT, through_daemon).await {
        Ok(Ok(Some(changed))) => changed,
        Ok(Err(refusal)) if refusal.code != Code::Unreachable => return Err(refusal),
        _ => pause_in_file(&target)?,
    };
    if target == EVERYTHING && !json {
        output::notice("Everything is paused until `switchboard resume`.");
        policy::show_effects(&changed);
    } else {
        policy::show_change(&change, &changed, json);
    }
    Ok(())
}

pub async fn resume(plugin: Option<String>, json: bool) -> Result<()> {
    policy::apply(plugin.unwrap_or_else(|| EVERYTHING.into()), PolicyChange::Paused { on: false }, json).await
}

/// The daemon looks at the file before it does anything more, and records the edit then.
fn pause_in_file(target: &str) -> Result<PolicyChanged> {
    let home = Home::locate()?;
    daemon::operators_lock(&home)?;
    let file = PolicyFile::new(&home);
    if !home.is_initialised()? {
        file.create()?;
    }
    let mut changed = PolicyChanged::default();
    if target != EVERYTHING {
        let named = target.strip_suffix("@*").unwrap_or(target).parse::<InstanceId>().ok();
        let siblings =
            named.as_ref().map(|id| switchboard_broker::instances_on_disk(&home, id.plugin())).transpose()?;
        let is_named = |id: &InstanceId| target.ends_with("@*") || Some(id) == named.as_ref();
        (changed.changed, changed.left_out) = siblings.into_iter().flatten().partition(is_named);
        if changed.changed.is_empty() {
            return Err(Error::new(Code::UnknownPlugin, format!("there is no plugin named {target:?}"))
                .hint("`switchboard pause` stops everything"));
        }
    }
    file.update(|policies| {
        policies.paused |= target == EVERYTHING;
        changed.changed.iter().for_each(|id| policies.instances.entry(id.clone()).or_default().paused = true);
        Ok(())
    })?;
    Ok(changed)
}
