//! The operator's changes to one instance's policy.

use std::collections::BTreeSet;

use switchboard_caps::{
    Code, Error, Result,
    operator::PolicyChange,
    policy::{ALL_COMMANDS, Cut, Policy},
};
use switchboard_manifests::{Capability, Manifest};

pub fn apply(policy: &mut Policy, change: &PolicyChange) -> Result<()> {
    match change.clone() {
        PolicyChange::Disabled { on } => policy.enabled = Some(!on),
        PolicyChange::Paused { on } => policy.paused = on,
        PolicyChange::CommandDisabled { command, on } => toggle(&mut policy.disabled_commands, command, on),
        PolicyChange::ReadOnly { on } => policy.read_only = on,
        PolicyChange::Only { commands } => policy.only = commands.map(BTreeSet::from_iter),
        PolicyChange::CapabilityDisabled { capability, on } => {
            let cut: Cut = capability.parse()?;
            let whole = Cut { request: None, ..cut };
            if !on && cut != whole && policy.disabled_capabilities.contains(&whole) {
                return Err(Error::new(
                    Code::Usage,
                    format!("all of `{whole}` is disabled, so `{cut}` would stay off"),
                )
                .hint(format!("enable `{whole}`, then disable the requests that should stay off")));
            }
            toggle(&mut policy.disabled_capabilities, cut, on);
        }
        PolicyChange::Ask { command: None, on } => policy.ask_writes = on,
        PolicyChange::Ask { command: Some(command), on } => toggle(&mut policy.ask, command, on),
        PolicyChange::Limit { command, rate } => {
            let key = command.unwrap_or_else(|| ALL_COMMANDS.into());
            match rate {
                Some(rate) => policy.limits.insert(key, rate.try_into()?),
                None => policy.limits.remove(&key),
            };
        }
    }
    Ok(())
}

/// Refuses a name that would restrict nothing, unless the change lifts what policy already says of it.
pub fn check_names(manifest: &Manifest, policy: &Policy, change: &PolicyChange) -> Result<()> {
    let known = |command: &String| crate::plugins::command_of(manifest, command).map(drop);
    match change {
        PolicyChange::CommandDisabled { command, .. } if policy.disabled_commands.contains(command) => Ok(()),
        PolicyChange::Ask { command: Some(command), .. } if policy.ask.contains(command) => Ok(()),
        PolicyChange::Limit { command: Some(command), .. } if policy.limits.contains_key(command) => Ok(()),
        PolicyChange::CommandDisabled { command, .. }
        | PolicyChange::Ask { command: Some(command), .. }
        | PolicyChange::Limit { command: Some(command), .. } => known(command),
        PolicyChange::Only { commands } => commands.iter().flatten().try_for_each(known),
        PolicyChange::CapabilityDisabled { capability, .. } => {
            let cut: Cut = capability.parse()?;
            // A host capability's token is a secret too.
            let has_token =
                cut.capability == Capability::Secrets && manifest.capabilities.iter().any(|it| it.is_host());
            if has_token
                || manifest.capabilities.contains(&cut.capability)
                || policy.disabled_capabilities.contains(&cut)
            {
                return Ok(());
            }
            let message = format!("{} does not have the `{}` capability", manifest.name, cut.capability);
            Err(Error::new(Code::Usage, message)
                .hint(format!("`switchboard info {}` lists what it has", manifest.name)))
        }
        _ => Ok(()),
    }
}

/// Whether `after` allows nothing that `before` refused. Such a change works even when it cannot be recorded.
pub fn only_tightens(before: &Policy, after: &Policy) -> bool {
    let stays = |before: bool, after: bool| after || !before;
    (after.enabled == before.enabled || after.enabled == Some(false))
        && stays(before.paused, after.paused)
        && stays(before.read_only, after.read_only)
        && stays(before.ask_writes, after.ask_writes)
        && before.disabled_commands.is_subset(&after.disabled_commands)
        && before.disabled_capabilities.is_subset(&after.disabled_capabilities)
        && before.ask.is_subset(&after.ask)
        && before.only.as_ref().is_none_or(|before| after.only.as_ref().is_some_and(|after| after.is_subset(before)))
        && before.limits.iter().all(|(key, old)| {
            after.limits.get(key).is_some_and(|new| new.calls <= old.calls && new.window >= old.window)
        })
}

/// The words of the command that makes this change, for the audit log.
pub fn name(change: &PolicyChange) -> &'static str {
    let either = |on: &bool, restrict, lift| if *on { restrict } else { lift };
    match change {
        PolicyChange::Disabled { on } => either(on, "disable", "enable"),
        PolicyChange::Paused { on } => either(on, "pause", "resume"),
        PolicyChange::CommandDisabled { on, .. } => either(on, "policy disable", "policy enable"),
        PolicyChange::ReadOnly { .. } => "policy readonly",
        PolicyChange::Only { .. } => "policy only",
        PolicyChange::CapabilityDisabled { on, .. } => either(on, "policy cap-disable", "policy cap-enable"),
        PolicyChange::Ask { .. } => "policy ask",
        PolicyChange::Limit { .. } => "policy limit",
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T, on: bool) {
    let _ = if on { set.insert(item) } else { set.remove(&item) };
}
