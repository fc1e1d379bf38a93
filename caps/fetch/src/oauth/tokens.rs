//! An instance's tokens, kept as one secret and renewed by one call at a time.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Json, Result, Secret, provider::Scope};
use switchboard_manifests::{InstanceId, OAuth2};
use tokio::sync::OwnedMutexGuard;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    /// Whom they are from and for. Under any other issuer they count as absent, and are sent nowhere.
    pub issuer: String,
    pub access: Secret,
    pub refresh: Option<Secret>,
    /// A little before the access token expires.
    pub renew_at: Option<Timestamp>,
}

impl Tokens {
    fn is_usable(&self, rejected: Option<&Secret>) -> bool {
        Some(&self.access) != rejected && self.renew_at.is_none_or(|time| Timestamp::now() < time)
    }
}

#[derive(Default)]
pub struct TokenStore {
    turns: Mutex<HashMap<InstanceId, Arc<tokio::sync::Mutex<()>>>>,
}

impl TokenStore {
    /// An access token to send to `destination`. If the kept one is absent, stale or `rejected`,
    /// `renew` is given what is kept, and what it returns is kept instead.
    pub async fn access_token<Renewing: Future<Output = Result<Tokens>> + Send>(
        &self,
        scope: &Arc<dyn Scope>,
        issuer: String,
        destination: &str,
        rejected: Option<Secret>,
        renew: impl FnOnce(Option<Tokens>) -> Renewing + Send + 'static,
    ) -> Result<Secret> {
        let kept = load(&**scope, &issuer, destination).await?;
        if let Some(tokens) = kept.filter(|tokens| tokens.is_usable(rejected.as_ref())) {
            return Ok(tokens.access);
        }
        let turn = self.turn(scope.instance()).await;
        let (scope, destination) = (Arc::clone(scope), destination.to_owned());
        // A refresh token may work only once, so a cancelled call must not drop the one that replaces it.
        let renewing = tokio::spawn(async move {
            let _turn = turn;
            match load(&*scope, &issuer, &destination).await? {
                Some(renewed) if renewed.is_usable(rejected.as_ref()) => Ok(renewed.access),
                stale => {
                    let tokens = renew(stale).await?;
                    save(&*scope, Some(&tokens)).await.map(|()| tokens.access)
                }
            }
        });
        renewing.await.map_err(|error| Error::new(Code::Internal, error.to_string()))?
    }

    /// Keeps the tokens of a login, or forgets them, once any renewal has ended.
    pub async fn replace(&self, scope: &dyn Scope, tokens: Option<&Tokens>) -> Result<()> {
        let _turn = self.turn(scope.instance()).await;
        save(scope, tokens).await
    }

    async fn turn(&self, instance: &InstanceId) -> OwnedMutexGuard<()> {
        let turns = Arc::clone(self.turns.lock().entry(instance.clone()).or_default());
        turns.lock_owned().await
    }
}

async fn load(scope: &dyn Scope, issuer: &str, destination: &str) -> Result<Option<Tokens>> {
    let kept = scope.use_secret(OAuth2::TOKENS_SECRET, destination).await?;
    let tokens = kept.and_then(|kept| serde_json::from_str::<Tokens>(kept.expose()).ok());
    Ok(tokens.filter(|tokens| tokens.issuer == issuer))
}

async fn save(scope: &dyn Scope, tokens: Option<&Tokens>) -> Result<()> {
    scope.keep_secret(OAuth2::TOKENS_SECRET, tokens.map(|tokens| Secret::new(Json::of(tokens).0))).await
}

/// `why` goes on from the instance's name, as in "is not logged in".
pub fn needs_login(instance: &InstanceId, why: &str) -> Error {
    Error::new(Code::NeedsLogin, format!("{instance} {why}"))
        .hint(format!("an operator can run `switchboard login {instance}`"))
}
