//! A running call, as providers see it.

use std::{sync::Arc, time::Instant};

use futures::future::BoxFuture;
use serde_json::{Map, Value, json};
use switchboard_caps::{
    Error, Result, Secret,
    audit::Kind,
    host::{Action, progress::Note},
    limits::MAX_MESSAGE_BYTES,
    policy::Cut,
    provider::{Admitted, Log, Scope},
    settings::Settings,
};
use switchboard_manifests::{Capability, InstanceId, Manifest};

use super::{LiveCall, Purpose, summary};
use crate::audit::{conclude, new_record};

impl Scope for LiveCall {
    fn instance(&self) -> &InstanceId {
        &self.instance.id
    }

    fn manifest(&self) -> &Arc<Manifest> {
        &self.instance.manifest
    }

    fn config(&self) -> &Map<String, Value> {
        &self.instance.config
    }

    fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    fn deadline(&self) -> Instant {
        self.deadline
    }

    fn prefers_text(&self) -> bool {
        matches!(self.purpose, Purpose::Command { prefers_text: true, .. })
    }

    fn own_port(&self) -> Option<u16> {
        self.kernel.wiring.port
    }

    fn begin(&self, action: Action) -> BoxFuture<'_, Result<Admitted>> {
        Box::pin(async {
            self.kernel.policies()?;
            self.admit(action).await
        })
    }

    fn end(&self, admitted: Admitted, failure: Option<&Error>) {
        self.close(admitted, failure);
    }

    fn use_secret<'a>(&'a self, key: &'a str, destination: &'a str) -> BoxFuture<'a, Result<Option<Secret>>> {
        Box::pin(async move {
            let whole = Cut { capability: Capability::Secrets, request: None };
            let allowed = self.state.lock().grant.check_cut(&self.instance.id, whole);
            self.release_secret("use", json!({ "key": key, "destination": destination }), key, allowed).await
        })
    }

    fn keep_secret<'a>(&'a self, key: &'a str, value: Option<Secret>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (id, secrets) = (&self.instance.id, &self.kernel.secrets);
            // A refreshed token is kept even if the call has just ended, since the old one may now be void.
            if !self.is_still_installed() {
                return Ok(());
            }
            let (verb, kept) = match value {
                Some(value) => ("keep", secrets.set(id, key, value, true).await),
                None => ("forget", secrets.delete(id, key).await.map(drop)),
            };
            let cause = self.record_id().await.ok();
            self.record_secret(verb, json!({ "key": key }), cause, kept.as_ref().err()).await?;
            kept
        })
    }

    fn progress(&self, note: Note) {
        if let Some(watcher) = &self.origin.progress {
            watcher.send_replace(Note { message: self.mask().clip(&note.message, MAX_MESSAGE_BYTES), ..note });
        }
    }

    fn log(&self) -> Arc<dyn Log> {
        self.kernel.logs.of(&self.instance.id)
    }
}

impl LiveCall {
    /// Gives out a secret's value only once that is on the record. A refusal is recorded too.
    pub(crate) async fn release_secret(
        &self,
        verb: &str,
        details: Value,
        key: &str,
        allowed: Result<()>,
    ) -> Result<Option<Secret>> {
        let value = match allowed {
            Ok(()) => self.kernel.secrets.get(&self.instance.id, key).await,
            Err(refusal) => Err(refusal),
        };
        if value == Ok(None) {
            return value;
        }
        self.record_secret(verb, details, Some(self.record_id().await?), value.as_ref().err()).await?;
        value
    }

    async fn record_secret(
        &self,
        verb: &str,
        details: Value,
        cause: Option<u64>,
        failure: Option<&Error>,
    ) -> Result<u64> {
        let mask = self.mask();
        let caller = self.state.lock().record.caller.clone();
        let mut record = new_record(Kind::Secret, &caller, Some(&self.instance.id), verb);
        (record.cause, record.args) = (cause, Some(summary::capped(&details, &mask)));
        let failure = failure.map(|error| mask.error(error.clone()));
        self.kernel.audit.write(self.retention(), conclude(record, failure.as_ref())).await
    }
}
