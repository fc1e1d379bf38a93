//! `host.emit`: events for rules and for `switchboard events`.

use switchboard_manifests::{Capability, Config, Manifest};

use super::{Action, Classify, Effect, Verdict};
use crate::{Error, Json, Result};

#[tarpc::service]
pub trait Emit {
    /// Records the event `<plugin>.<name>`.
    async fn event(name: String, payload: Json) -> Result<()>;
}

impl Classify for EmitRequest {
    const CAPABILITY: Option<Capability> = Some(Capability::Emit);
    const REQUESTS: &[&str] = &["event"];

    fn action(&self, _: &Manifest, _: &Config) -> Option<Action> {
        let Self::Event { name, .. } = self;
        Some(Action::new(Capability::Emit, "event", Effect::Internal, name))
    }
}

impl Verdict for EmitResponse {
    fn failure(&self) -> Option<Error> {
        let Self::Event(result) = self;
        result.clone().err()
    }
}
