//! What any caller may ask.

use std::time::Duration;

use switchboard_caps::{
    Json, Result, audit,
    control::{Call, Caller, CommandDetail, Identity, PluginDetail, PluginSummary, Reply, Standing, Status},
    host::progress::Note,
    limits::LONG_POLL,
    settings::Settings,
};
use switchboard_manifests::Digest;
use tarpc::context::Context;

use super::Session;
use crate::{
    call::Origin,
    gate,
    plugins::{Instance, search::Words},
    policy::{Policies, standing},
};

impl Caller for Session {
    async fn whoami(self, _: Context) -> Result<Identity> {
        Ok(Identity { operator: self.is_operator(), caller: Json::of(&self.caller) })
    }

    async fn status(self, _: Context) -> Result<Status> {
        Ok(self.kernel.status())
    }

    async fn limits(self, _: Context) -> Result<Box<Settings>> {
        Ok(Box::new(Settings::clone(&self.kernel.settings())))
    }

    async fn plugins(self, _: Context) -> Result<Vec<PluginSummary>> {
        let policies = self.kernel.policies().ok();
        Ok(self.kernel.plugins.instances().iter().map(|it| summary(policies.as_deref(), it)).collect())
    }

    async fn plugin(self, _: Context, instance: String, words: Vec<String>, limit: u32) -> Result<PluginDetail> {
        let (instance, policies, words) =
            (self.kernel.plugins.find(&instance)?, self.kernel.policies().ok(), Words::new(&words));
        let matching = instance.manifest.commands.iter().filter(|(name, command)| words.are_all_in(name, command));
        let commands =
            matching.clone().take(limit as usize).map(|(name, _)| detail(policies.as_deref(), &instance, name));
        let (commands, matching) = (commands.collect::<Result<_>>()?, matching.count() as u32);
        Ok(PluginDetail { summary: summary(policies.as_deref(), &instance), matching, commands })
    }

    async fn manifest(self, _: Context, instance: String) -> Result<Json> {
        let installed = self.kernel.plugins.installed(self.kernel.plugins.find(&instance)?.id.plugin())?;
        let text = installed.and_then(|it| it.current).map(|version| version.manifest).unwrap_or_default();
        Ok(Json(text.trim_start_matches('\u{feff}').to_owned()))
    }

    async fn command(self, _: Context, instance: String, command: String) -> Result<CommandDetail> {
        detail(self.kernel.policies().ok().as_deref(), &*self.kernel.plugins.find(&instance)?, &command)
    }

    async fn search(self, _: Context, words: Vec<String>, limit: u32) -> Result<Vec<CommandDetail>> {
        let (instances, policies, words) =
            (self.kernel.plugins.instances(), self.kernel.policies().ok(), Words::new(&words));
        let defaults = instances.iter().filter(|it| it.id.is_default());
        let mut ranked: Vec<_> = defaults.flat_map(|it| words.rank(&it.manifest).map(move |hit| (hit, it))).collect();
        ranked.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0));
        ranked.into_iter().take(limit as usize).map(|((_, name), it)| detail(policies.as_deref(), it, name)).collect()
    }

    async fn call(self, _: Context, call: Call) -> Result<Reply> {
        let (progress, reads_only) = (Some(self.peer.progress.clone()), call.options.reads_only);
        let origin = Origin { caller: self.caller, progress, reads_only, ..Origin::default() };
        self.kernel.call(origin, call).await
    }

    async fn progress(self, _: Context) -> Result<Option<Note>> {
        let next = async {
            let mut notes = self.peer.unseen_progress.lock().await;
            notes.changed().await.ok().map(|()| notes.borrow_and_update().clone())
        };
        Ok(tokio::time::timeout(LONG_POLL, next).await.ok().flatten())
    }

    async fn approvals(self, _: Context) -> Result<Vec<Json>> {
        Ok(self.kernel.approvals.list(self.limited_to())?.iter().map(Json::of).collect())
    }

    async fn await_approval(self, _: Context, id: String, wait: Duration) -> Result<Reply> {
        self.kernel.approvals.wait(self.limited_to(), &id, wait).await
    }

    async fn cancel_approval(self, _: Context, id: String) -> Result<()> {
        let approval = self.kernel.cancel_approval(self.limited_to(), &id)?;
        self.record_cancellation(&approval).await
    }

    async fn commands_digest(self, _: Context) -> Result<Digest> {
        let (instances, policies) = (self.kernel.plugins.instances(), self.kernel.policies().ok());
        let policy = |instance: &Instance| policies.as_ref().map(|policies| Json::of(&policies.of(&instance.id)));
        let state: Vec<_> = instances.iter().map(|it| (&it.id, &it.digest, policy(it))).collect();
        Ok(Digest::of(Json::of(&state).0.as_bytes()))
    }
}

impl Session {
    /// The caller whose requests alone this connection may see. `None` for an operator.
    fn limited_to(&self) -> Option<&audit::Caller> {
        (!self.is_operator()).then_some(&self.caller)
    }
}

/// Help still works when the policy is damaged, and shows what then holds: nothing runs.
fn summary(policies: Option<&Policies>, instance: &Instance) -> PluginSummary {
    let manifest = &instance.manifest;
    PluginSummary {
        instance: instance.id.clone(),
        version: manifest.version.to_string(),
        description: manifest.description.clone(),
        enabled: policies.is_some_and(|it| gate::is_enabled(&it.of(&instance.id), manifest)),
        capabilities: manifest.capabilities.iter().copied().collect(),
        commands: manifest.commands.len() as u32,
        source: instance.source.clone(),
        digest: instance.digest.clone(),
    }
}

fn detail(policies: Option<&Policies>, instance: &Instance, name: &str) -> Result<CommandDetail> {
    let command = instance.command(name)?;
    let verdict = policies.map(|it| gate::decide(&it.of(&instance.id), instance.question(name, command.write)));
    let standing = verdict.as_ref().map_or(Standing::Disabled, standing);
    Ok(CommandDetail { instance: instance.id.clone(), name: name.to_owned(), standing, definition: Json::of(command) })
}
