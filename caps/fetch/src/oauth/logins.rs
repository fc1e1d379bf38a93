//! A manifest's `oauth2` credential: logging in, and the access token for each request.

use std::{collections::HashMap, sync::Arc};

use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, basic::BasicClient};
use parking_lot::Mutex;
use switchboard_caps::{Code, Error, Result, Secret, provider::Scope};
use switchboard_manifests::{HostPattern, InstanceId, OAuth2, OAuthFlow, UrlPattern};
use url::Url;

use super::{Grant, LoginAnswer, LoginStep, TokenEndpoint, TokenStore, Tokens, granted_code, needs_login, parameter};
use crate::{
    Egress,
    fill::{fill, needs_config},
};

#[derive(Default)]
pub(crate) struct Logins {
    store: TokenStore,
    /// Each instance's latest login that waits for its redirect.
    pending: Mutex<HashMap<InstanceId, Pending>>,
}

struct Pending {
    state: CsrfToken,
    verifier: Secret,
    redirect_uri: Url,
    endpoint: TokenEndpoint,
}

impl Logins {
    pub async fn access_token(
        &self,
        scope: &Arc<dyn Scope>,
        egress: &Egress,
        destination: &str,
        rejected: Option<Secret>,
    ) -> Result<Secret> {
        let endpoint = public_endpoint(&**scope, egress).await?;
        let (issuer, renewer) = (endpoint.issuer.clone(), Arc::clone(scope));
        let renew = move |stale| async move { renew(&*renewer, endpoint, stale).await };
        self.store.access_token(scope, issuer, destination, rejected, renew).await
    }

    pub async fn step(&self, scope: &Arc<dyn Scope>, egress: &Egress, step: LoginStep) -> Result<LoginAnswer> {
        let scope = &**scope;
        let tokens = match step {
            LoginStep::Start => match declared(scope)?.flow {
                OAuthFlow::AuthorizationCode => {
                    return Ok(LoginAnswer::Listen { port: declared(scope)?.redirect_port });
                }
                OAuthFlow::ClientCredentials => Some(renew(scope, public_endpoint(scope, egress).await?, None).await?),
            },
            LoginStep::Authorize { redirect_uri } => return self.authorize(scope, egress, redirect_uri).await,
            LoginStep::Finish { callback } => Some(self.finish(scope, &callback).await?),
            LoginStep::Logout => None,
        };
        self.store.replace(scope, tokens.as_ref()).await.map(|()| LoginAnswer::Done)
    }

    async fn authorize(&self, scope: &dyn Scope, egress: &Egress, redirect_uri: Url) -> Result<LoginAnswer> {
        let oauth = declared(scope)?;
        let page = oauth.authorization_url.as_ref();
        let page = resolve(scope, page.ok_or_else(|| Error::new(Code::Usage, "this login needs no browser"))?)?;
        egress.clone().or_any_public_host().check(&page)?;
        // A missing client secret is reported before the person is sent anywhere.
        let endpoint = with_secret(scope, public_endpoint(scope, egress).await?).await?;
        let client = BasicClient::new(ClientId::new(endpoint.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(page))
            .set_redirect_uri(RedirectUrl::from_url(redirect_uri.clone()));
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(oauth.scopes.iter().cloned().map(oauth2::Scope::new))
            .set_pkce_challenge(challenge);
        let (url, state) =
            oauth.params.iter().fold(request, |request, (name, value)| request.add_extra_param(name, value)).url();
        let pending = Pending { state, verifier: Secret::new(verifier.into_secret()), redirect_uri, endpoint };
        self.pending.lock().insert(scope.instance().clone(), pending);
        Ok(LoginAnswer::Visit { url })
    }

    async fn finish(&self, scope: &dyn Scope, callback: &Url) -> Result<Tokens> {
        let state = parameter(callback, "state");
        let is_answered = |instance: &InstanceId, pending: &mut Pending| {
            instance == scope.instance() && Some(pending.state.secret()) == state.as_ref()
        };
        let pending = self.pending.lock().extract_if(is_answered).next();
        let Some((_, Pending { verifier, redirect_uri, endpoint, .. })) = pending else {
            return Err(needs_login(scope.instance(), "is not waiting for this redirect"));
        };
        let code = granted_code(scope.instance(), callback)?;
        endpoint.request(&Grant::Code { code, verifier, redirect_uri }).await
    }
}

async fn renew(scope: &dyn Scope, mut endpoint: TokenEndpoint, stale: Option<Tokens>) -> Result<Tokens> {
    let (oauth, instance) = (declared(scope)?, scope.instance());
    if oauth.flow == OAuthFlow::ClientCredentials {
        endpoint.params.extend(oauth.params.clone());
        let grant = Grant::ClientCredentials { scopes: oauth.scopes.clone() };
        return with_secret(scope, endpoint).await?.request(&grant).await;
    }
    let stale = stale.ok_or_else(|| needs_login(instance, "is not logged in"))?;
    let refresh = stale.refresh.ok_or_else(|| needs_login(instance, "has a login that is no longer valid"))?;
    with_secret(scope, endpoint).await?.request(&Grant::Refresh(refresh)).await.map_err(|error| match error.code {
        Code::NeedsLogin => needs_login(instance, &format!("must log in again, since {error}")),
        _ => error,
    })
}

fn declared(scope: &dyn Scope) -> Result<&OAuth2> {
    let instance = scope.instance();
    scope.manifest().oauth2().ok_or_else(|| {
        Error::new(Code::Usage, format!("{instance} has no OAuth login"))
            .hint(format!("`switchboard secrets list {instance}` shows the secrets that it takes"))
    })
}

/// The endpoint without the client's secret, which most requests do not need.
async fn public_endpoint(scope: &dyn Scope, egress: &Egress) -> Result<TokenEndpoint> {
    let oauth = declared(scope)?;
    let url = resolve(scope, &oauth.token_url)?;
    let client_id = fill(scope, &oauth.client_id, url.authority()).await?.text.expose().to_owned();
    let issuer = issuer(oauth, &url, &client_id);
    Ok(TokenEndpoint { egress: egress.clone(), url, client_id, client_secret: None, params: Vec::new(), issuer })
}

/// The [`Tokens::issuer`] of a manifest's login.
pub fn issuer(oauth: &OAuth2, token_url: &Url, client_id: &str) -> String {
    format!("{token_url} {client_id} {}", oauth.scopes.join(" "))
}

async fn with_secret(scope: &dyn Scope, mut endpoint: TokenEndpoint) -> Result<TokenEndpoint> {
    if let Some(template) = &declared(scope)?.client_secret {
        endpoint.client_secret = Some(fill(scope, template, endpoint.url.authority()).await?.text);
    }
    Ok(endpoint)
}

fn resolve(scope: &dyn Scope, url: &UrlPattern) -> Result<Url> {
    url.resolve(scope.config()).ok_or_else(|| match &url.host {
        HostPattern::Config(key) => needs_config(scope, key),
        HostPattern::Fixed(_) => Error::new(Code::InvalidManifest, format!("{url} is not a valid URL")),
    })
}
