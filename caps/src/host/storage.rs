//! `host.storage`: JSON values that are private to an instance.

use switchboard_manifests::{Capability, Config, Manifest};

use super::{Action, Classify, Effect, Verdict};
use crate::{Error, Json, Result};

#[tarpc::service]
pub trait Storage {
    async fn get(key: String) -> Result<Option<Json>>;
    async fn set(key: String, value: Json) -> Result<()>;
    /// Says whether the key was there.
    async fn delete(key: String) -> Result<bool>;
    /// The keys that start with `prefix`, in order.
    async fn list(prefix: String) -> Result<Vec<String>>;
}

impl Classify for StorageRequest {
    const CAPABILITY: Option<Capability> = Some(Capability::Storage);
    const REQUESTS: &[&str] = &["get", "set", "delete", "list"];

    fn action(&self, _: &Manifest, _: &Config) -> Option<Action> {
        let (request, effect, key) = match self {
            Self::Get { key } => ("get", Effect::Read, key),
            Self::Set { key, .. } => ("set", Effect::Internal, key),
            Self::Delete { key } => ("delete", Effect::Internal, key),
            Self::List { prefix } => ("list", Effect::Read, prefix),
        };
        Some(Action::new(Capability::Storage, request, effect, key))
    }
}

impl Verdict for StorageResponse {
    fn failure(&self) -> Option<Error> {
        match self {
            Self::Get(result) => result.as_ref().err(),
            Self::Set(result) => result.as_ref().err(),
            Self::Delete(result) => result.as_ref().err(),
            Self::List(result) => result.as_ref().err(),
        }
        .cloned()
    }
}
