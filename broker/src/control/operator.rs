//! What only the operator may ask. [`Session::answer`] has checked that already.

use std::{sync::Arc, time::Instant};

use serde_json::{Value, json};
use switchboard_caps::{
    Code, Error, Json, Result, Secret, audit,
    mask::MASK,
    operator::{Decision, Install, Installation, Kept, Operator, PolicyChange, PolicyChanged, SecretStatus},
    policy::{Policy, Shown},
};
use switchboard_manifests::{Capability, Digest, Name, Package};
use tarpc::context::Context;
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::{
    audit::{Retention, conclude},
    blocking,
    call::{Ended, LiveCall, Origin, Purpose, time_limit},
    gate::{self, Grant},
    plugins::invalid,
    policy::{Policies, change},
};

impl Operator for Session {
    async fn shutdown(self, _: Context) -> Result<()> {
        // Stopping is the way out when the log has failed, so it does not depend on the log.
        let _ = self
            .kernel
            .audit
            .write(Retention::Lasting, conclude(self.describe("daemon stop", "", Value::Null), None))
            .await;
        self.kernel.stop_requested.cancel();
        Ok(())
    }

    async fn note(self, _: Context, change: String, details: Json) -> Result<()> {
        let record = conclude(self.describe(&change, "", details.parse()?), None);
        self.kernel.audit.write(Retention::Lasting, record).await.map(drop)
    }

    async fn jail(self, _: Context) -> Result<Vec<String>> {
        self.kernel.supervisor.spare()?.jail_layers().await
    }

    async fn installation(self, _: Context, plugin: Name) -> Result<Option<Installation>> {
        let installed = self.kernel.plugins.installed(&plugin)?;
        Ok(installed.map(|it| Installation { source: it.source, current: it.current, previous: it.previous }))
    }

    async fn package(self, _: Context, plugin: Name, digest: Digest) -> Result<Package> {
        blocking(move || self.kernel.plugins.package(&plugin, &digest)).await
    }

    async fn install(self, _: Context, install: Install) -> Result<bool> {
        let package = install.package.clone();
        let (manifest, digest) = blocking(move || Ok((package.manifest().map_err(invalid)?, package.digest()))).await?;
        let details =
            json!({ "version": manifest.version, "source": install.source.to_string(), "replaces": install.replaces });
        let mut record = self.describe(
            if install.replaces.is_some() { "update" } else { "install" },
            manifest.name.as_str(),
            details,
        );
        record.digest = Some(digest.to_string());
        self.change(record, |kernel| async move { kernel.install(&manifest, install).await }).await
    }

    async fn uninstall(self, _: Context, plugin: String, purge: bool) -> Result<Kept> {
        let record = self.describe("uninstall", &plugin, json!({ "purge": purge }));
        self.change(record, |kernel| async move { kernel.uninstall(&plugin, purge).await }).await
    }

    async fn add_instance(self, _: Context, plugin: String, name: Name) -> Result<()> {
        let record = self.describe("instance add", &format!("{plugin}@{name}"), Value::Null);
        self.change(record, |kernel| async move { kernel.add_instance(&plugin, name).await }).await
    }

    async fn remove_instance(self, _: Context, instance: String) -> Result<()> {
        let record = self.describe("instance remove", &instance, Value::Null);
        self.change(record, |kernel| async move { kernel.remove_instance(&*kernel.plugins.find(&instance)?).await })
            .await
    }

    async fn manage(
        self,
        _: Context,
        change: String,
        instance: String,
        capability: Capability,
        request: Json,
    ) -> Result<Json> {
        let record = self.describe(&change, &instance, Value::Null);
        let Self { kernel, caller, .. } = self;
        let instance = kernel.plugins.find(&instance)?;
        let provider = Arc::clone(kernel.provider(Some(capability))?.1);
        kernel.secrets.load(&instance.id).await?;
        let cancelled = CancellationToken::new();
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let task = kernel.tasks.clone().spawn(async move {
            let settings = kernel.settings();
            let (time, out_of_time) = time_limit(&settings.call_timeout, None, None);
            let origin = Origin { caller, ..Origin::default() };
            let grant = Grant::new(&kernel.policies()?.of(&instance.id), false);
            let live =
                LiveCall::new(&kernel, instance, origin, Purpose::Management, grant, Instant::now() + time, record);
            let work = async {
                live.record_id().await?;
                provider.manage(Arc::clone(&live) as _, request).await.map(Into::into)
            };
            let Ended { result, record } = live.supervise(work, &cancelled, out_of_time).await;
            kernel.audit.write(Retention::Lasting, record).await.and(result).map(|payload| payload.json)
        });
        crate::joined(task.await)
    }

    async fn config(self, _: Context, instance: String) -> Result<Json> {
        Ok(self.kernel.plugins.find(&instance)?.config_json.clone())
    }

    async fn set_config(self, _: Context, instance: String, key: String, value: Option<Json>) -> Result<()> {
        let found = self.kernel.plugins.find(&instance)?;
        let value: Option<Value> = value.map(|json| json.parse()).transpose()?;
        // Under a name that is no setting's, the value may be a password that was meant for somewhere else.
        let mut details = json!({ &key: MASK });
        if let Some(schema) = found.manifest.config.as_ref().filter(|it| it.property_names().contains(&key.as_str())) {
            details = json!({ &key: value });
            schema.mask_write_only(&mut details);
        }
        self.kernel.secrets.load(&found.id).await?;
        let record = self.describe(if value.is_some() { "config set" } else { "config unset" }, &instance, details);
        self.change(record, |kernel| async move { kernel.set_config(&*kernel.plugins.find(&instance)?, &key, value) })
            .await
    }

    async fn set_setting(self, _: Context, key: String, value: Option<String>) -> Result<()> {
        let record =
            self.describe(if value.is_some() { "settings set" } else { "settings unset" }, "", json!({ &key: value }));
        self.change(record, |kernel| async move { kernel.set_setting(&key, value.as_deref()) }).await
    }

    async fn secrets(self, _: Context, instance: Option<String>) -> Result<Vec<SecretStatus>> {
        let mut statuses = Vec::new();
        for instance in self.kernel.targets(instance.as_deref().unwrap_or("*"))? {
            let (set, attached) = (self.kernel.secrets.keys(&instance.id)?, instance.manifest.attached_secrets());
            let mut keys = instance.manifest.known_secrets();
            keys.extend(set.keys().cloned());
            statuses.extend(keys.into_iter().map(|key| SecretStatus {
                instance: instance.id.clone(),
                set: set.contains_key(&key),
                attached: attached.contains(&key) || set.get(&key) == Some(&true),
                key,
            }));
        }
        Ok(statuses)
    }

    async fn set_secret(self, _: Context, instance: String, key: String, value: Option<Secret>) -> Result<()> {
        let record = self.describe(
            if value.is_some() { "secrets set" } else { "secrets delete" },
            &instance,
            json!({ "key": key }),
        );
        self.change(record, |kernel| async move {
            let instance = kernel.plugins.find(&instance)?;
            let id = &instance.id;
            match value {
                Some(value) => {
                    kernel.secrets.set(id, &key, value, instance.manifest.attached_secrets().contains(&key)).await?
                }
                None if kernel.secrets.delete(id, &key).await? => {}
                None => return Err(Error::new(Code::NotFound, format!("{id} has no secret named {key:?}"))),
            }
            kernel.release(id);
            Ok(())
        })
        .await
    }

    async fn policy(self, _: Context, target: String) -> Result<Vec<Json>> {
        let policies = self.kernel.policies()?;
        let shown = self.kernel.targets(&target)?.into_iter().map(|instance| {
            let policy = policies.of(&instance.id).into_owned();
            let enabled = Some(gate::is_enabled(&policy, &instance.manifest));
            Json::of(&Shown { instance: instance.id.clone(), policy: Policy { enabled, ..policy } })
        });
        Ok(shown.collect())
    }

    async fn change_policy(self, _: Context, target: String, change: PolicyChange) -> Result<PolicyChanged> {
        let details = json!(change).as_object().and_then(|variant| variant.values().next().cloned());
        let record = self.describe(change::name(&change), &target, details.unwrap_or_default());
        let before = self.kernel.policies().map_err(|damage| match change {
            PolicyChange::Paused { on: true } => self.kernel.stop_everything(damage),
            _ => damage,
        })?;
        let mut after = Policies::clone(&before);
        let planned = self.kernel.plan(&mut after, &target, &change)?;
        let tightens = (after.paused || !before.paused)
            && planned.changed.iter().all(|id| change::only_tightens(&before.of(id), &after.of(id)));
        let apply = move |kernel: &crate::Kernel| {
            let cut_off = kernel.update_policies(|policies| kernel.plan(policies, &target, &change).map(drop))?;
            Ok(PolicyChanged { cut_off, ..planned })
        };
        if !tightens {
            return self.change(record, |kernel| async move { apply(&kernel) }).await;
        }
        // Tightening waits for nothing, and holds even when the log has failed.
        let changed = apply(&self.kernel);
        let recorded = self.kernel.audit.write(Retention::Lasting, conclude(record, changed.as_ref().err())).await;
        let warning = recorded.err().map(|_| "the change holds, but the audit log cannot be written".to_owned());
        changed.map(|changed| PolicyChanged { warning, ..changed })
    }

    async fn explain(self, _: Context, instance: String, command: String) -> Result<Json> {
        Ok(Json::of(&self.kernel.explain(&*self.kernel.plugins.find(&instance)?, &command)?))
    }

    async fn decide_approval(self, _: Context, id: String, decision: Decision) -> Result<()> {
        let approval = self.kernel.pending_approval(&id)?;
        let (name, details) = match &decision {
            Decision::Approve { lasting } => (
                "approvals approve",
                json!({ "id": id, "for": lasting.map(|it| humantime::format_duration(it).to_string()) }),
            ),
            Decision::Deny { reason } => ("approvals deny", json!({ "id": id, "reason": reason })),
        };
        let mut record = self.describe(name, &approval.instance.to_string(), details);
        record.cause = Some(approval.audit);
        self.change(record, |kernel| async move { kernel.decide_approval(&id, decision) }).await
    }

    async fn audit(self, _: Context, query: audit::Query) -> Result<audit::Page> {
        self.kernel.audit.query(&query).await
    }

    async fn audit_tree(self, _: Context, id: u64) -> Result<Vec<Json>> {
        self.kernel.audit.tree(id)
    }

    async fn verify_audit(self, _: Context, head: Option<String>) -> Result<audit::Verified> {
        // A log that has failed can still be verified.
        let _ = self.kernel.audit.flush_all().await;
        blocking(move || self.kernel.audit.verify(head.as_deref())).await
    }

    async fn events(self, _: Context, after: Option<u64>, limit: u32, wait: bool) -> Result<Vec<(u64, Json)>> {
        self.kernel.events.page(after, limit, wait).await
    }

    async fn logs(self, _: Context, instance: String) -> Result<String> {
        self.kernel.logs.read(&self.kernel.plugins.find(&instance)?.id)
    }
}
