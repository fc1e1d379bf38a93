//! The gate: whether a call may run, and whether a running call may make a request.
//!
//! Invariant: deciding does no I/O.

use std::collections::BTreeSet;

use switchboard_caps::{
    Code, Error, Result,
    host::{Action, Effect},
    policy::{Cut, Policy},
};
use switchboard_manifests::{Capability, InstanceId, Manifest, nearest};

/// A call, as far as the gate needs to know it.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub instance: &'a InstanceId,
    pub manifest: &'a Manifest,
    pub command: &'a str,
    pub write: bool,
    pub dry_run: bool,
    /// What the caller, or the call that set it off, is limited to.
    pub reads_only: bool,
}

/// Each verdict names the rule that gave it.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Run,
    Ask(&'static str),
    Refuse(&'static str, Error),
}

impl Verdict {
    pub fn rule(&self) -> &'static str {
        match self {
            Self::Run => "allowed",
            Self::Ask(rule) | Self::Refuse(rule, _) => rule,
        }
    }
}

pub fn is_enabled(policy: &Policy, manifest: &Manifest) -> bool {
    policy.enabled.unwrap_or_else(|| !manifest.capabilities.iter().any(|capability| capability.is_host()))
}

pub fn decide(policy: &Policy, question: Question<'_>) -> Verdict {
    let Question { instance, command, write, .. } = question;
    let refuse = |rule, code, message: String, undo: String| {
        Verdict::Refuse(rule, Error::new(code, message).hint(format!("an operator can run `switchboard {undo}`")))
    };
    if policy.paused {
        return refuse("paused", Code::Paused, format!("{instance} is paused"), format!("resume {instance}"));
    }
    if !is_enabled(policy, question.manifest) {
        return refuse("disabled", Code::Disabled, format!("{instance} is disabled"), format!("enable {instance}"));
    }
    if policy.disabled_commands.contains(command) {
        let message = format!("policy disables `{instance} {command}`");
        return refuse("policy disable", Code::Denied, message, format!("policy enable {instance} {command}"));
    }
    if policy.only.as_ref().is_some_and(|only| !only.contains(command)) {
        let message = format!("`{command}` is not among the only commands that policy allows {instance}");
        return refuse("policy only", Code::Denied, message, format!("policy only {instance} --off"));
    }
    if write && policy.read_only {
        let message = format!("`{command}` writes, and policy makes {instance} read-only");
        return refuse("policy readonly", Code::Denied, message, format!("policy readonly {instance} --off"));
    }
    if write && question.reads_only {
        let message = format!("`{instance} {command}` writes, and was set off by a call that may only read");
        return Verdict::Refuse("reads only", Error::new(Code::Denied, message));
    }
    // A slip in a file that was edited by hand must not leave the command that it meant unrestricted.
    let commands = &question.manifest.commands;
    let means_this = |name: &&String| {
        !commands.contains_key(*name) && nearest(name, commands.keys().map(String::as_str)) == Some(command)
    };
    if let Some(slip) = policy.restricted_commands().find(means_this) {
        let message =
            format!("policy.json restricts {slip:?}, which is no command of {instance} but is near `{command}`");
        return Verdict::Refuse(
            "policy slip",
            Error::new(Code::Damaged, message).hint("an operator must correct or remove it"),
        );
    }
    // A dry run writes nothing, but it does read, which is what asking about one command may be for.
    if policy.ask.contains(command) {
        return Verdict::Ask("policy ask");
    }
    if write && policy.ask_writes && !question.dry_run {
        return Verdict::Ask("policy ask (every write)");
    }
    Verdict::Run
}

/// What one running call may do. It only ever shrinks.
#[derive(Clone, Debug)]
pub struct Grant {
    may_write: bool,
    cuts: BTreeSet<Cut>,
    revoked: Option<Error>,
}

impl Grant {
    pub fn new(policy: &Policy, may_write: bool) -> Self {
        Self { may_write, cuts: policy.disabled_capabilities.clone(), revoked: None }
    }

    /// The capabilities that get a handle.
    pub fn capabilities<'a>(&'a self, manifest: &'a Manifest) -> impl Iterator<Item = Capability> + 'a {
        let is_left_on = |capability: &Capability| !self.cuts.contains(&Cut { capability: *capability, request: None });
        manifest.capabilities.iter().copied().filter(is_left_on)
    }

    pub fn narrow(&mut self, policy: &Policy) {
        self.cuts.extend(&policy.disabled_capabilities);
    }

    pub fn revoke(&mut self, why: Error) {
        self.revoked.get_or_insert(why);
    }

    pub fn admit(&self, instance: &InstanceId, manifest: &Manifest, action: &Action) -> Result<()> {
        self.admit_capability(instance, manifest, action.capability)?;
        self.check_cut(instance, Cut { capability: action.capability, request: Some(action.request) })?;
        if action.effect == Effect::Write && !self.may_write {
            let message = format!("a read command cannot write: {} {}", action.name(), action.target);
            return Err(
                Error::new(Code::Undeclared, message).hint("the plugin's manifest must mark this command as a write")
            );
        }
        Ok(())
    }

    pub fn admit_capability(&self, instance: &InstanceId, manifest: &Manifest, capability: Capability) -> Result<()> {
        if !manifest.capabilities.contains(&capability) {
            let message = format!("{} does not declare the `{capability}` capability", manifest.name);
            return Err(
                Error::new(Code::Undeclared, message).hint("add it to `capabilities` in manifest.json, and reinstall")
            );
        }
        self.check_cut(instance, Cut { capability, request: None })
    }

    pub fn check_live(&self) -> Result<()> {
        self.revoked.clone().map_or(Ok(()), Err)
    }

    pub fn check_cut(&self, instance: &InstanceId, cut: Cut) -> Result<()> {
        self.check_live()?;
        if self.cuts.contains(&cut) {
            return Err(Error::new(Code::Denied, format!("policy disables `{cut}` for {instance}"))
                .hint(format!("an operator can run `switchboard policy cap-enable {instance} {cut}`")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn manifest(capability: &str) -> Manifest {
        let commands = json!({ "c": { "description": "d" } });
        let json = json!({
            "name": "p", "version": "1.0.0", "description": "d", "capabilities": [capability], "commands": commands,
        });
        Manifest::parse_installed(json.to_string().as_bytes()).unwrap()
    }

    #[track_caller]
    fn check(policy: Value, call: &str, rule: &str) {
        let question = Question {
            instance: &"p".parse().unwrap(),
            manifest: &manifest(if call.contains("host") { "mail" } else { "storage" }),
            command: "c",
            write: call.contains("write"),
            dry_run: call.contains("dry"),
            reads_only: call.contains("limited"),
        };
        assert_eq!(decide(&serde_json::from_value(policy).unwrap(), question).rule(), rule);
    }

    #[test]
    fn each_rule_stops_only_what_it_names() {
        check(json!({}), "write", "allowed");
        check(json!({}), "host read", "disabled");
        check(json!({ "enabled": true }), "host read", "allowed");
        check(json!({ "enabled": true, "paused": true }), "read", "paused");
        check(json!({ "disabledCommands": ["c"] }), "read", "policy disable");
        check(json!({ "disabledCommands": ["other"] }), "read", "allowed");
        check(json!({ "only": [] }), "read", "policy only");
        check(json!({ "only": ["c"] }), "read", "allowed");
        check(json!({ "readOnly": true }), "write", "policy readonly");
        check(json!({ "readOnly": true }), "read", "allowed");
        check(json!({}), "limited write", "reads only");
        check(json!({}), "limited read", "allowed");
    }

    #[test]
    fn a_dry_run_skips_asking_about_writes_but_not_about_a_command() {
        check(json!({ "askWrites": true }), "write", "policy ask (every write)");
        check(json!({ "askWrites": true }), "read", "allowed");
        check(json!({ "askWrites": true }), "dry write", "allowed");
        check(json!({ "ask": ["c"] }), "dry write", "policy ask");
        check(json!({ "ask": ["c"], "readOnly": true }), "write", "policy readonly");
    }

    #[test]
    fn only_a_write_command_may_write() {
        let admit = |may_write, effect| {
            let action = Action::new(Capability::Mail, "send", effect, "");
            Grant::new(&Policy::default(), may_write).admit(&"p".parse().unwrap(), &manifest("mail"), &action).is_ok()
        };
        assert!(admit(true, Effect::Write));
        assert!(admit(false, Effect::Read));
        assert!(!admit(false, Effect::Write));
    }
}
