//! OAuth: the steps of `switchboard login`, the token endpoint, and the tokens kept between calls.

mod endpoint;
mod logins;
mod tokens;

pub use endpoint::{Grant, TokenEndpoint};
pub(crate) use logins::Logins;
pub use logins::issuer;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Result, Secret};
use switchboard_manifests::InstanceId;
pub use tokens::{TokenStore, Tokens, needs_login};
use url::Url;

/// What `switchboard login` and `logout` ask of a provider, as the JSON of `Provider::manage`.
///
/// The CLI only listens for the redirect. Secrets, the PKCE verifier and tokens stay in the daemon.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "login", rename_all = "camelCase")]
pub enum LoginStep {
    /// Answered with [`LoginAnswer::Listen`], or with [`LoginAnswer::Done`] if no person is needed.
    Start,
    /// Answered with [`LoginAnswer::Visit`].
    Authorize { redirect_uri: Url },
    /// Gives the URL that the browser came back to. Answered with [`LoginAnswer::Done`].
    Finish { callback: Url },
    /// Forgets the tokens. Answered with [`LoginAnswer::Done`].
    Logout,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "next", rename_all = "camelCase")]
pub enum LoginAnswer {
    /// Listen on loopback, on this port if the service insists on one.
    Listen {
        port: Option<u16>,
    },
    /// Open the URL, and wait for a redirect that repeats its `state` parameter.
    Visit {
        url: Url,
    },
    Done,
}

/// The code in a redirect, or the refusal that came in its place.
pub fn granted_code(instance: &InstanceId, callback: &Url) -> Result<Secret> {
    parameter(callback, "code").map(Secret::new).ok_or_else(|| {
        let why: Vec<_> = ["error", "error_description"].iter().filter_map(|name| parameter(callback, name)).collect();
        needs_login(instance, &format!("was not let in: {}", why.join(": ")))
    })
}

/// The value of a parameter in a URL's query.
pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
