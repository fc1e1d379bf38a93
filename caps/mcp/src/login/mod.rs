//! OAuth for remote servers. Tokens are kept and renewed by the same code as a plugin's.

mod authorization;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Json, Result, Secret, provider::Scope};
use switchboard_fetch::{
    Connections, Egress,
    oauth::{Grant, LoginAnswer, LoginStep, TokenEndpoint, TokenStore, Tokens, needs_login, parameter},
};
use switchboard_manifests::{Digest, InstanceId, mcp::Login};
use url::Url;

use self::authorization::Authorization;
use crate::{
    fault::Fault,
    launch::{Launch, Remote, declared},
};

#[derive(Default)]
pub struct Logins {
    tokens: TokenStore,
    /// Each server's latest `WWW-Authenticate`, which says what the next login should ask for.
    challenges: Mutex<HashMap<InstanceId, String>>,
    /// Each instance's latest login that waits for its redirect.
    pending: Mutex<HashMap<InstanceId, Authorization>>,
}

/// Who we are to the authorization server that gave the tokens. It is kept as a secret beside them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registration {
    issuer: String,
    token_url: Url,
    client_id: String,
    client_secret: Option<Secret>,
    resource: String,
    scopes: Vec<String>,
}

impl Logins {
    /// Gives a remote server's launch the login's token, and says whether that is a new one.
    /// A token that it has already was rejected.
    pub async fn authorize(&self, scope: &Arc<dyn Scope>, launch: &mut Launch) -> Result<bool> {
        let Launch::Remote(server) = launch else { return Ok(false) };
        if server.has_own_authorization() {
            return Ok(false);
        }
        let renewer = scope.clone();
        let renew = |stale| async move { renew(renewer.as_ref(), stale).await };
        let (audience, host) = (audience(server), server.url.authority());
        match self.tokens.access_token(scope, audience, host, server.token.clone(), renew).await {
            Ok(token) => Ok(server.token.replace(token.clone()) != Some(token)),
            // Whether it needs a login at all is for the server to say.
            Err(error) if error.code == Code::NeedsLogin => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Remembers what a refusal asks for. A server that was given a key of its own is told apart.
    pub fn note_refusal(&self, instance: &InstanceId, launch: &Launch, fault: Fault) -> Fault {
        let (Fault::Unauthorized(_) | Fault::Forbidden(_), Launch::Remote(server)) = (&fault, launch) else {
            return fault;
        };
        if let Fault::Unauthorized(Some(challenge)) | Fault::Forbidden(challenge) = &fault {
            self.challenges.lock().insert(instance.clone(), challenge.clone());
        }
        let offers_no_login = matches!(fault, Fault::Unauthorized(None)) && server.has_secrets();
        if !server.has_own_authorization() && !offers_no_login {
            return fault;
        }
        let error = Error::new(Code::NeedsSecret, format!("the server of {instance} refused its credentials"));
        error.hint(format!("an operator can replace those that `switchboard secrets list {instance}` shows")).into()
    }

    pub async fn step(&self, scope: &Arc<dyn Scope>, step: LoginStep) -> Result<LoginAnswer> {
        let instance = scope.instance();
        match step {
            LoginStep::Start => {
                let port = declared(scope.as_ref())?.oauth.as_ref().and_then(|login| login.redirect_port);
                return Ok(LoginAnswer::Listen { port });
            }
            LoginStep::Authorize { redirect_uri } => {
                let challenge = self.challenges.lock().get(instance).cloned();
                let authorization = Authorization::begin(scope, challenge, &redirect_uri).await?;
                let url = authorization.page.clone();
                self.pending.lock().insert(instance.clone(), authorization);
                return Ok(LoginAnswer::Visit { url });
            }
            LoginStep::Finish { callback } => {
                let is_answered = |waiting: &InstanceId, authorization: &mut Authorization| {
                    waiting == instance && parameter(&authorization.page, "state") == parameter(&callback, "state")
                };
                let pending = self.pending.lock().extract_if(is_answered).next();
                let (_, pending) = pending.ok_or_else(|| needs_login(instance, "is not waiting for this redirect"))?;
                let (registration, tokens) = pending.finish(instance, &callback).await?;
                self.keep(scope.as_ref(), Some(&registration)).await?;
                self.tokens.replace(scope.as_ref(), Some(&tokens)).await?;
            }
            LoginStep::Logout => self.keep(scope.as_ref(), None).await?,
        }
        self.challenges.lock().remove(instance);
        Ok(LoginAnswer::Done)
    }

    /// The old tokens go first, so that they are never sent to a new authorization server.
    async fn keep(&self, scope: &dyn Scope, registration: Option<&Registration>) -> Result<()> {
        self.tokens.replace(scope, None).await?;
        scope.keep_secret(Login::CLIENT_SECRET, registration.map(|kept| Secret::new(Json::of(kept).0))).await
    }
}

impl Registration {
    async fn kept(scope: &dyn Scope) -> Result<Option<Self>> {
        let kept = scope.use_secret(Login::CLIENT_SECRET, "the authorization server").await?;
        Ok(kept.and_then(|kept| serde_json::from_str(kept.expose()).ok()))
    }
}

async fn renew(scope: &dyn Scope, stale: Option<Tokens>) -> Result<Tokens> {
    let logged_out = || needs_login(scope.instance(), "is not logged in");
    let Some(Tokens { issuer, refresh: Some(refresh), .. }) = stale else { return Err(logged_out()) };
    let kept = Registration::kept(scope).await?.ok_or_else(logged_out)?;
    let Registration { token_url: url, client_id, client_secret, resource, .. } = kept;
    let params = vec![("resource".into(), resource)];
    let endpoint = TokenEndpoint { egress: egress(scope), url, client_id, client_secret, params, issuer };
    endpoint.request(&Grant::Refresh(refresh)).await
}

/// Tokens are sent only to the URL that they were obtained for.
fn audience(server: &Remote) -> String {
    Digest::of(server.url.as_str().as_bytes()).to_string()
}

/// A server names its authorization server only when asked, so no manifest can list it.
fn egress(scope: &dyn Scope) -> Egress {
    Connections::default().egress(scope).or_any_public_host()
}
