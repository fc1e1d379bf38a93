//! How the kernel and the providers call each other, without knowing each other.

use std::{sync::Arc, time::Instant};

use futures::future::{BoxFuture, ready};
use serde_json::{Map, Value};
use switchboard_manifests::{InstanceId, Manifest};
use tarpc::context::Context;

use crate::{
    Code, Error, Json, Payload, Result, Secret,
    host::{Action, HostAnswer, HostRequest, progress::Note},
    settings::Settings,
};

/// One way to touch the world, behind one capability.
pub trait Provider: Send + Sync {
    /// Called at a call's first request for this capability. The session is dropped when the call ends.
    fn open(&self, scope: Arc<dyn Scope>) -> Arc<dyn Session>;

    /// Answers a command of a plugin that has no JavaScript. Each action goes through [`Scope::begin`].
    fn relay(&self, _scope: Arc<dyn Scope>, _command: String, _args: Payload) -> BoxFuture<'static, Result<Payload>> {
        Box::pin(ready(Err(Error::new(Code::Unsupported, "this capability answers no commands of its own"))))
    }

    /// Does something for the operator, such as a step of logging in.
    fn manage(&self, _scope: Arc<dyn Scope>, _request: Json) -> BoxFuture<'static, Result<Json>> {
        Box::pin(ready(Err(Error::new(Code::Unsupported, "this capability has nothing to manage"))))
    }

    /// Ends whatever is kept for an instance: it was disabled, paused, changed or removed.
    fn release(&self, _instance: &InstanceId) {}

    /// Called instead of [`Provider::release`] when `manifest` has replaced the one that an instance had.
    fn updated(&self, instance: &InstanceId, _manifest: &Manifest) {
        self.release(instance);
    }
}

/// A provider's state for one call.
pub trait Session: Send + Sync {
    /// Carries out a request that the kernel has admitted and recorded.
    ///
    /// A write that may have been sent must fail with [`Code::OutcomeUnknown`]. Any other error
    /// promises that nothing was written.
    fn serve(self: Arc<Self>, context: Context, request: HostRequest) -> BoxFuture<'static, HostAnswer>;
}

/// An admitted action, to be closed with [`Scope::end`]. One that is never closed counts as unknown.
#[derive(Debug)]
#[must_use]
pub struct Admitted(pub usize);

/// One call, as a provider sees it. Nothing here can name another instance.
pub trait Scope: Send + Sync {
    fn instance(&self) -> &InstanceId;
    fn manifest(&self) -> &Arc<Manifest>;
    /// The instance's settings, with the schema's defaults filled in.
    fn config(&self) -> &Map<String, Value>;
    fn settings(&self) -> &Arc<Settings>;
    fn deadline(&self) -> Instant;
    /// Whether a result that has both forms should be text for a reader, not data.
    fn prefers_text(&self) -> bool;
    /// The daemon's own TCP port, which nothing may connect to.
    fn own_port(&self) -> Option<u16>;

    /// Checks and records an action that the provider adds of its own, such as following a redirect.
    fn begin(&self, action: Action) -> BoxFuture<'_, Result<Admitted>>;
    fn end(&self, admitted: Admitted, failure: Option<&Error>);

    /// A secret to attach for the plugin. Its use is checked against policy, and recorded with `destination`.
    fn use_secret<'a>(&'a self, key: &'a str, destination: &'a str) -> BoxFuture<'a, Result<Option<Secret>>>;
    /// Keeps a secret that the provider obtained, or deletes it. The plugin can never read it.
    fn keep_secret<'a>(&'a self, key: &'a str, value: Option<Secret>) -> BoxFuture<'a, Result<()>>;

    fn progress(&self, note: Note);
    /// The instance's log, which outlives the call.
    fn log(&self) -> Arc<dyn Log>;

    /// As [`Scope::use_secret`], but a missing secret is an error that says how to set it.
    fn require_secret<'a>(&'a self, key: &'a str, destination: &'a str) -> BoxFuture<'a, Result<Secret>> {
        Box::pin(async move {
            self.use_secret(key, destination).await?.ok_or_else(|| {
                let instance = self.instance();
                let help = self.manifest().secret_help(key).map(|help| format!(" ({help})")).unwrap_or_default();
                Error::new(Code::NeedsSecret, format!("{instance} needs the secret `{key}`{help}"))
                    .hint(format!("an operator can set it with `switchboard secrets set {instance} {key}`"))
            })
        })
    }
}

/// An instance's log. It is bounded, and masks the instance's secrets.
pub trait Log: Send + Sync {
    fn line(&self, text: &str);
}
