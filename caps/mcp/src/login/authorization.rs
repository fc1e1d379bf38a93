//! One login: finding the authorization server, becoming its client, and redeeming the code.

use std::sync::Arc;

use indexmap::IndexSet;
use oauth2::AsyncHttpClient;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest, WWWAuthenticateParams,
};
use switchboard_caps::{Code, Error, Result, Secret, mask::Mask, provider::Scope};
use switchboard_fetch::{
    Egress,
    fill::fill,
    oauth::{Tokens, granted_code, parameter},
};
use switchboard_manifests::{InstanceId, mcp::Login};
use url::Url;

use super::{Registration, audience, egress};
use crate::{
    connection::Connection,
    fault::Fault,
    launch::{Launch, Remote, declared},
};

pub struct Authorization {
    /// Where the person signs in.
    pub page: Url,
    manager: AuthorizationManager,
    registration: Registration,
    audience: String,
}

/// Sends rmcp's OAuth requests through the egress check.
struct Checked(Egress);

impl OAuthHttpClient for Checked {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { Ok(self.0.call(request.request).await?) })
    }
}

impl Authorization {
    pub async fn begin(scope: &Arc<dyn Scope>, challenge: Option<String>, redirect_uri: &Url) -> Result<Self> {
        let server = remote(scope.as_ref()).await?;
        let challenge = match challenge {
            Some(challenge) => Some(challenge),
            None => provoke_challenge(scope, &server).await?,
        };
        let scope = scope.as_ref();
        let keys = Launch::Remote(server.clone()).watch();
        let (mut manager, metadata) = discover(scope, challenge.as_deref()).await.map_err(|error| keys.error(error))?;
        let issuer = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
        let login = declared(scope)?.oauth.clone().unwrap_or_default();
        let earlier = Registration::kept(scope).await?;
        if earlier
            .as_ref()
            .is_some_and(|kept| kept.issuer != issuer && login.client_id.as_ref() == Some(&kept.client_id))
        {
            let moved = format!("the server now names {issuer}, which is not where its client was registered");
            let hint = format!("if that is right, run `switchboard logout {}` and log in again", scope.instance());
            return Err(Error::new(Code::Denied, moved).hint(hint));
        }

        // A step-up adds to what was granted, or the calls that work now would stop.
        let mut scopes: IndexSet<_> = login.scopes.iter().cloned().collect();
        let steps_up = |text: &str| WWWAuthenticateParams::parse(text, &server.url).is_insufficient_scope();
        if scopes.is_empty() || challenge.as_deref().is_some_and(steps_up) {
            scopes.extend(manager.select_initial_scopes(&[]).await);
        }
        scopes.extend(earlier.into_iter().filter(|kept| kept.issuer == issuer).flat_map(|kept| kept.scopes));
        let names: Vec<_> = scopes.iter().map(String::as_str).collect();

        let token_url = endpoint(scope, &metadata.token_endpoint)?;
        let client = match known_client(scope, &login, &metadata, &token_url, redirect_uri).await? {
            Some(client) => manager.configure_client(client.clone()).map(|()| client),
            None => manager.register_client("Switchboard", redirect_uri.as_str(), &names).await,
        };
        let client = client.map_err(failure)?;
        let page = endpoint(scope, &manager.get_authorization_url(&names).await.map_err(failure)?)?;
        let resource = parameter(&page, "resource").unwrap_or_default();
        if keys.finds(resource.as_bytes()) {
            return Err(Error::new(Code::Denied, "the login would tell the authorization server the key in the URL")
                .hint("add the server by its URL without the key"));
        }
        let registration = Registration {
            issuer,
            token_url,
            client_id: client.client_id,
            client_secret: client.client_secret.map(Secret::new),
            resource,
            scopes: scopes.into_iter().collect(),
        };
        Ok(Self { page, manager, registration, audience: audience(&server) })
    }

    /// The code is redeemed only if the redirect's `iss` is the server that the person was sent to.
    pub(super) async fn finish(self, instance: &InstanceId, callback: &Url) -> Result<(Registration, Tokens)> {
        let code = granted_code(instance, callback)?;
        let (state, issuer) = (parameter(callback, "state").unwrap_or_default(), parameter(callback, "iss"));
        let answer = self.manager.exchange_code_for_token_with_issuer(code.expose(), &state, issuer.as_deref()).await;
        let mask = Mask::new(self.registration.client_secret.iter().chain([&code]));
        let answer = answer.map_err(|error| mask.error(failure(error)))?;
        Ok((self.registration, Tokens::granted(self.audience, &answer)))
    }
}

async fn remote(scope: &dyn Scope) -> Result<Remote> {
    match Launch::of(scope).await? {
        Launch::Remote(server) if !server.has_own_authorization() => Ok(server),
        _ => {
            let instance = scope.instance();
            Err(Error::new(Code::Usage, format!("{instance} has no OAuth login"))
                .hint(format!("`switchboard secrets list {instance}` shows the secrets that it takes")))
        }
    }
}

/// Asks for the tools without a token. Some servers let the handshake through and refuse only that.
async fn provoke_challenge(scope: &Arc<dyn Scope>, server: &Remote) -> Result<Option<String>> {
    let listed = async {
        let connection = Connection::open(scope, Launch::Remote(server.clone()), None).await?;
        connection.tools.refreshed(&connection.client, scope).await
    };
    match listed.await {
        Err(Fault::Unauthorized(challenge)) => Ok(challenge),
        Err(Fault::Forbidden(challenge)) => Ok(Some(challenge)),
        Err(Fault::Final(error)) => Err(error),
        Ok(_) | Err(Fault::Rejected(_) | Fault::Lost(_) | Fault::Unsettled(_) | Fault::Expired) => Ok(None),
    }
}

/// The server's URL as the authorization server is told it: up to the segment or query that holds a key.
fn resource(scope: &dyn Scope) -> Result<Url> {
    const KEY: &str = "\0";
    let url = declared(scope)?.url.as_ref().and_then(|url| url.render(scope.config(), |_| Some(KEY)).ok());
    let url = url.unwrap_or_default();
    let public = match url.split_once(KEY) {
        None => &url,
        Some((before, _)) => match before.split_once('?') {
            Some((path, _)) => path,
            None => before.trim_end_matches(|c| c != '/'),
        },
    };
    Url::parse(public).map_err(|_| Error::new(Code::Usage, "a server whose host is a secret can have no login"))
}

async fn discover(scope: &dyn Scope, challenge: Option<&str>) -> Result<(AuthorizationManager, AuthorizationMetadata)> {
    let resource = resource(scope)?;
    let http = Arc::new(Checked(egress(scope)));
    let mut manager = AuthorizationManager::new_with_oauth_http_client(resource, http).await.map_err(failure)?;
    let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(failure)?;
    if challenge.is_none() && !found.source.is_discovered() {
        return Err(Error::new(Code::Usage, format!("the server of {} offers no OAuth login", scope.instance()))
            .hint("if it takes a key, add it again with `--header`"));
    }
    manager.set_metadata(found.metadata.clone());
    Ok((manager, found.metadata))
}

/// A client that needs no registration, in the specification's order of preference.
async fn known_client(
    scope: &dyn Scope,
    login: &Login,
    metadata: &AuthorizationMetadata,
    token_url: &Url,
    redirect_uri: &Url,
) -> Result<Option<OAuthClientConfig>> {
    let reads_documents = metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
    let Some(id) = login.client_id.as_ref().or(login.client_metadata_url.as_ref().filter(|_| reads_documents)) else {
        return Ok(None);
    };
    let mut client = OAuthClientConfig::new(id, redirect_uri.as_str());
    if let Some(secret) = &login.client_secret {
        client = client.with_client_secret(fill(scope, secret, token_url.authority()).await?.text.expose());
    }
    Ok(Some(client))
}

/// A URL from the authorization server's metadata, once the network rules allow it.
fn endpoint(scope: &dyn Scope, text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|error| failure(error.into()))?;
    egress(scope).check(&url).map(|()| url)
}

fn failure(error: AuthError) -> Error {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let failed = Error::new(Code::Failed, format!("the login failed: {error}"));
    match error {
        AuthError::RegistrationFailed(_) => {
            failed.hint("register a client with the service, and add the server again with `--client-id`")
        }
        AuthError::AuthorizationServerMismatch { .. } | AuthError::AuthorizationServerMissingIssuer { .. } => {
            Error { code: Code::Unverified, ..failed }
        }
        _ => failed,
    }
}
