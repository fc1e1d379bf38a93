//! Policy: the file, changes to it, and making a change hold in calls that are already running.

pub(crate) mod change;
mod file;
pub(crate) mod rates;

use std::sync::Arc;

pub use file::{Policies, PolicyFile};
use serde_json::json;
use switchboard_caps::{
    Code, Error, Json, Result,
    audit::Kind,
    control::Standing,
    operator::{PolicyChange, PolicyChanged},
    policy::{Explanation, Policy},
};
use switchboard_manifests::InstanceId;

use crate::{
    Kernel,
    audit::{Retention, conclude, new_record, own_doing},
    gate::{self, Grant, Question, Verdict},
    plugins::Instance,
    store,
};

/// Where the database keeps the policy last enforced, to notice an edit made while the daemon was down.
const ENFORCED_KEY: &str = "policy";
const EVERYTHING: &str = "*";

impl Kernel {
    /// The policy now, with any edit by hand enforced and recorded.
    pub(crate) fn policies(&self) -> Result<Arc<Policies>> {
        let policies = self.policy_file.current()?;
        let before = Arc::clone(&self.enforced.lock());
        if Arc::ptr_eq(&before, &policies) || before == policies {
            *self.enforced.lock() = Arc::clone(&policies);
        } else {
            let ids = before.instances.keys().chain(policies.instances.keys());
            let changed = ids.filter(|id| before.instances.get(id) != policies.instances.get(id));
            let changed: serde_json::Map<_, _> = changed.map(|id| (id.to_string(), json!(policies.of(id)))).collect();
            let mut record = new_record(Kind::Admin, &own_doing("policy.json"), None, "policy edit");
            record.args = Some(json!({ "paused": policies.paused, "instances": changed }));
            self.enforce(policies.clone());
            self.audit.write_soon(Retention::Lasting, conclude(record, None));
        }
        Ok(policies)
    }

    pub(crate) fn last_enforced(db: &sled::Db) -> Result<Policies> {
        let stored = db.get(ENFORCED_KEY).map_err(store::failed)?;
        Ok(stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
    }

    /// Changes the file, and names the running writes that the change cut off.
    pub(crate) fn update_policies(&self, change: impl FnOnce(&mut Policies) -> Result<()>) -> Result<Vec<String>> {
        self.policies()?;
        Ok(self.enforce(self.policy_file.update(change)?))
    }

    fn enforce(&self, policies: Arc<Policies>) -> Vec<String> {
        // If these fail, so does the audit log, which reports it.
        let _ = self.db.insert(ENFORCED_KEY, Json::of(&policies).as_str());
        let _ = self.approvals.end_standing(|it| self.enforced.lock().of(&it.instance) != policies.of(&it.instance));
        *self.enforced.lock() = Arc::clone(&policies);
        let calls = self.running.all();
        let cut_off = calls.iter().filter_map(|call| call.reconsider(&policies.of(&call.instance.id))).collect();
        for instance in self.plugins.instances() {
            let policy = policies.of(&instance.id);
            if policy.paused || !gate::is_enabled(&policy, &instance.manifest) {
                self.release(&instance.id);
            }
        }
        cut_off
    }

    /// The emergency stop when the file is damaged. That refuses new calls already, but ends nothing.
    pub(crate) fn stop_everything(&self, damage: Error) -> Error {
        self.running.all().iter().for_each(|call| call.abort(Error::new(Code::Paused, "everything was stopped")));
        self.plugins.instances().iter().for_each(|instance| self.release(&instance.id));
        let message = format!("everything was stopped, and stays so only until this is corrected: {damage}");
        Error { message, ..damage }
    }

    /// The instances that `echo`, `echo@work`, `echo@*` or `*` stands for.
    pub(crate) fn targets(&self, target: &str) -> Result<Vec<Arc<Instance>>> {
        if target == EVERYTHING {
            return Ok(self.plugins.instances());
        }
        match target.strip_suffix("@*") {
            Some(plugin) => Ok(self.plugins.instances_of(self.plugins.find(plugin)?.id.plugin())),
            None => Ok(vec![self.plugins.find(target)?]),
        }
    }

    /// Applies a change to `policies`, and says which instances it reached.
    pub(crate) fn plan(&self, policies: &mut Policies, target: &str, change: &PolicyChange) -> Result<PolicyChanged> {
        let mut targets = self.targets(target)?;
        let named = |it: &Arc<Instance>| change::check_names(&it.manifest, &policies.of(&it.id), change);
        // Of several plugins, those without the command or capability are passed over.
        if let Some(first) = targets.first().filter(|_| targets.iter().all(|it| named(it).is_err())) {
            named(first)?;
        }
        targets.retain(|it| named(it).is_ok() || matches!(change, PolicyChange::Only { .. }));
        let changed: Vec<InstanceId> = targets.iter().map(|it| it.id.clone()).collect();
        let siblings = changed.first().map(|id| self.plugins.instances_of(id.plugin())).unwrap_or_default();
        let left_out = siblings.iter().map(|it| it.id.clone()).filter(|id| !changed.contains(id)).collect();

        match change {
            PolicyChange::Paused { on: true } if target == EVERYTHING => policies.paused = true,
            _ => {
                if matches!(change, PolicyChange::Paused { on: false }) && std::mem::take(&mut policies.paused) {
                    // Resuming some of everything leaves the rest paused.
                    for other in self.plugins.instances() {
                        policies.instances.entry(other.id.clone()).or_default().paused = true;
                    }
                }
                for id in &changed {
                    change::apply(policies.instances.entry(id.clone()).or_default(), change)?;
                }
            }
        }
        Ok(PolicyChanged { changed, left_out, ..PolicyChanged::default() })
    }

    /// A warning for each name in the policy that restricts nothing.
    pub(crate) fn unmatched_names(&self, policies: &Policies) -> Vec<String> {
        let unmatched = |(id, policy): (&InstanceId, &Policy)| match self.plugins.get(id) {
            Ok(Some(instance)) => {
                let unknown =
                    policy.restricted_commands().filter(|name| !instance.manifest.commands.contains_key(*name));
                unknown.map(|name| format!("policy.json restricts {name:?}, which is no command of {id}")).collect()
            }
            Ok(None)
                if self
                    .plugins
                    .installed(id.plugin())
                    .is_ok_and(|it| it.is_none_or(|it| !it.instances.contains_key(id))) =>
            {
                vec![format!("policy.json names {id}, which is not installed")]
            }
            _ => Vec::new(),
        };
        policies.instances.iter().flat_map(unmatched).collect()
    }

    pub(crate) fn explain(&self, instance: &Instance, command: &str) -> Result<Explanation> {
        let write = instance.command(command)?.write;
        let policies = self.policies()?;
        let policy = policies.of(&instance.id);
        let mut verdict = gate::decide(&policy, instance.question(command, write));
        if let (Verdict::Run, Err(error)) =
            (&verdict, self.rates.check(&instance.id, &policy, command, self.wiring.clock.now()))
        {
            verdict = Verdict::Refuse("policy limit", error);
        }
        let why = match &verdict {
            Verdict::Run => None,
            Verdict::Ask(_) => Some(Error::new(Code::NeedsApproval, "policy holds it until an operator approves")),
            Verdict::Refuse(_, error) => Some(error.clone()),
        };
        Ok(Explanation {
            instance: instance.id.clone(),
            command: command.to_owned(),
            write,
            standing: standing(&verdict),
            rule: verdict.rule().to_owned(),
            hint: why.as_ref().and_then(|error| error.hint.clone()),
            reason: why.map(|error| error.message),
            granted: Grant::new(&policy, write).capabilities(&instance.manifest).collect(),
            cut: policy.disabled_capabilities.iter().copied().collect(),
            limits: rates::applying(&policy, command).map(|(key, rate)| (key.clone(), rate.clone())).collect(),
        })
    }
}

impl Instance {
    /// The question for a plain call by a local caller.
    pub(crate) fn question<'a>(&'a self, command: &'a str, write: bool) -> Question<'a> {
        Question { instance: &self.id, manifest: &self.manifest, command, write, dry_run: false, reads_only: false }
    }
}

pub(crate) fn standing(verdict: &Verdict) -> Standing {
    match verdict {
        Verdict::Run => Standing::Allowed,
        Verdict::Ask(_) => Standing::Ask,
        Verdict::Refuse(..) => Standing::Disabled,
    }
}
