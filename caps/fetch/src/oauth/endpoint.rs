//! Asks a token endpoint for tokens, through the egress check.

use std::{borrow::Cow, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse, PkceCodeVerifier,
    RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicErrorResponse, BasicErrorResponseType, BasicRequestTokenError, BasicTokenResponse},
};
use switchboard_caps::{Code, Error, Result, Secret, host::Effect, limits::MAX_SECRET_BYTES, mask::Mask};
use url::Url;

use super::Tokens;
use crate::{Egress, Stakes, cause_of};

const TIMEOUT: Duration = Duration::from_secs(30);
/// A token is renewed this long before it expires, or a tenth of its life before if that is less.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

pub struct TokenEndpoint {
    pub egress: Egress,
    pub url: Url,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// More parameters for each request, such as `audience` or `resource`.
    pub params: Vec<(String, String)>,
    /// Becomes [`Tokens::issuer`].
    pub issuer: String,
}

pub enum Grant {
    Code { code: Secret, verifier: Secret, redirect_uri: Url },
    ClientCredentials { scopes: Vec<String> },
    Refresh(Secret),
}

impl Tokens {
    pub fn granted(issuer: String, answer: &impl TokenResponse) -> Self {
        let usable_for = answer.expires_in().map(|life| life - RENEWAL_MARGIN.min(life / 10));
        Self {
            issuer,
            access: Secret::new(answer.access_token().secret()),
            refresh: answer.refresh_token().map(|token| Secret::new(token.secret())),
            renew_at: usable_for.and_then(|time| Timestamp::now().checked_add(time).ok()),
        }
    }
}

impl TokenEndpoint {
    /// Fails with [`Code::NeedsLogin`] if the server says that the grant is no longer good.
    pub async fn request(&self, grant: &Grant) -> Result<Tokens> {
        let mut answer = self.ask(grant, AuthType::BasicAuth).await;
        // RFC 6749 has every server accept Basic, but many read the client's secret only from the body.
        if self.client_secret.is_some() && answer.as_ref().is_err_and(is_client_unknown) {
            answer = self.ask(grant, AuthType::RequestBody).await;
        }
        let granted = match grant {
            Grant::Code { code: secret, .. } | Grant::Refresh(secret) => Some(secret),
            Grant::ClientCredentials { .. } => None,
        };
        let answer =
            answer.map_err(|error| Mask::new(self.client_secret.iter().chain(granted)).error(self.explain(error)))?;
        let previous = granted.filter(|_| matches!(grant, Grant::Refresh(_))).cloned();
        let tokens = Tokens::granted(self.issuer.clone(), &answer);
        Ok(Tokens { refresh: tokens.refresh.or(previous), ..tokens })
    }

    async fn ask(&self, grant: &Grant, style: AuthType) -> Result<BasicTokenResponse, BasicRequestTokenError<Error>> {
        let mut client = BasicClient::new(ClientId::new(self.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(self.url.clone()))
            .set_auth_type(style);
        if let Some(secret) = &self.client_secret {
            client = client.set_client_secret(ClientSecret::new(secret.expose().into()));
        }
        // The three kinds of request share no trait.
        macro_rules! send {
            ($request:expr) => {{
                let request =
                    self.params.iter().fold($request, |request, (name, value)| request.add_extra_param(name, value));
                request.request_async(&self.egress).await
            }};
        }
        match grant {
            Grant::Code { code, verifier, redirect_uri } => send!(
                client
                    .exchange_code(AuthorizationCode::new(code.expose().into()))
                    .set_pkce_verifier(PkceCodeVerifier::new(verifier.expose().into()))
                    .set_redirect_uri(Cow::Owned(RedirectUrl::from_url(redirect_uri.clone())))
            ),
            Grant::ClientCredentials { scopes } => {
                send!(client.exchange_client_credentials().add_scopes(scopes.iter().cloned().map(Scope::new)))
            }
            Grant::Refresh(token) => {
                let token = RefreshToken::new(token.expose().into());
                send!(client.exchange_refresh_token(&token))
            }
        }
    }

    fn explain(&self, error: BasicRequestTokenError<Error>) -> Error {
        let place = self.url.authority();
        let refusal = match error {
            RequestTokenError::Request(error) => return error,
            RequestTokenError::ServerResponse(refusal) => Some(refusal),
            // GitHub refuses with status 200.
            RequestTokenError::Parse(_, body) => serde_json::from_slice::<BasicErrorResponse>(&body).ok(),
            RequestTokenError::Other(_) => None,
        };
        let Some(refusal) = refusal else {
            return Error::new(Code::Failed, format!("the token endpoint at {place} gave no OAuth answer"));
        };
        let is_spent = matches!(refusal.error().as_ref(), "invalid_grant" | "bad_refresh_token");
        let code = if is_spent { Code::NeedsLogin } else { Code::Failed };
        Error::new(code, format!("the token endpoint at {place} refused: {refusal}"))
    }
}

fn is_client_unknown(error: &BasicRequestTokenError<Error>) -> bool {
    use BasicErrorResponseType::{InvalidClient, InvalidRequest};
    matches!(error, RequestTokenError::ServerResponse(refusal) if matches!(refusal.error(), InvalidClient | InvalidRequest))
}

impl<'c> AsyncHttpClient<'c> for Egress {
    type Error = Error;
    type Future = BoxFuture<'c, Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let broken =
                |error| Error::new(Code::Unavailable, format!("an OAuth request failed: {}", cause_of(&error)));
            let mut request = reqwest::Request::try_from(request).map_err(broken)?;
            *request.timeout_mut() = Some(TIMEOUT);
            let mut response = self.send(request, Stakes { effect: Effect::Read, secret: true }).await?;
            if response.status().is_server_error() || response.status().as_u16() == 429 {
                return Err(Error::new(Code::Unavailable, format!("the OAuth server answered {}", response.status())));
            }
            let mut answer = HttpResponse::default();
            (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
            while let Some(piece) = response.chunk().await.map_err(broken)? {
                answer.body_mut().extend_from_slice(&piece);
                if answer.body().len() > MAX_SECRET_BYTES {
                    let limit = MAX_SECRET_BYTES >> 10;
                    return Err(Error::new(Code::Limit, format!("an OAuth answer went past the limit of {limit} KiB")));
                }
            }
            Ok(answer)
        })
    }
}
