//! `host.secrets`: the instance's own secrets, except those that the broker attaches.

use switchboard_manifests::{Capability, Config, Manifest};

use super::{Action, Classify, Effect, Verdict};
use crate::{Error, Result, Secret};

#[tarpc::service]
pub trait Secrets {
    async fn get(key: String) -> Result<Option<Secret>>;
}

impl Classify for SecretsRequest {
    const CAPABILITY: Option<Capability> = Some(Capability::Secrets);
    const REQUESTS: &[&str] = &["get"];

    fn action(&self, _: &Manifest, _: &Config) -> Option<Action> {
        let Self::Get { key } = self;
        Some(Action::new(Capability::Secrets, "get", Effect::Read, key))
    }
}

impl Verdict for SecretsResponse {
    fn failure(&self) -> Option<Error> {
        let Self::Get(result) = self;
        result.as_ref().err().cloned()
    }
}
