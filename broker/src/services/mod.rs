//! The capabilities that the kernel serves itself, since they touch nothing but its own state.

pub mod events;
pub mod storage;
pub mod timers;

use serde_json::json;
use switchboard_caps::{
    Code, Error, Result, Secret,
    host::{
        progress::{Note, Progress},
        secrets::Secrets,
    },
    provider::Scope,
};
use tarpc::context::Context;

use crate::call::LiveCall;

/// Already scoped to one call, so no method takes an instance.
#[derive(Clone, Copy)]
pub struct Services<'a>(pub &'a LiveCall);

impl Progress for Services<'_> {
    async fn report(self, _: Context, note: Note) {
        self.0.progress(note);
    }
}

impl Secrets for Services<'_> {
    async fn get(self, _: Context, key: String) -> Result<Option<Secret>> {
        let LiveCall { kernel, instance, .. } = self.0;
        crate::store::check_key("the secret's name", &key)?;
        let check = || {
            let was_attached = kernel.secrets.keys(&instance.id)?.get(&key) == Some(&true);
            if was_attached || instance.manifest.attached_secrets().contains(&key) {
                let message = format!("the broker attaches the secret `{key}`, so the plugin cannot read it");
                return Err(Error::new(Code::Denied, message));
            }
            Ok(())
        };
        let value = self.0.release_secret("read", json!({ "key": key }), &key, check()).await?;
        check().map(|()| value)
    }
}
