//! Secrets that the broker attaches to requests, so that the plugin never sees them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Config, Endpoint, HostPattern, Template, UrlPattern, fields::Fields};

/// Headers that frame or route a request, which a credential must not replace.
const RESERVED_HEADERS: [&str; 9] =
    ["connection", "content-length", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];
/// Parameters that the login itself sets.
const RESERVED_PARAMS: [&str; 9] = [
    "client_id",
    "client_secret",
    "code_challenge",
    "code_challenge_method",
    "grant_type",
    "redirect_uri",
    "response_type",
    "scope",
    "state",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    /// Exact hosts: their subdomains get nothing.
    pub hosts: Vec<HostPattern>,
    #[serde(flatten)]
    pub attachment: Attachment,
    /// While its secret is not set, requests go without it.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Attachment {
    Header { header: String, value: Template },
    Query { query: String, value: Template },
    Basic { basic: Basic },
    OAuth2 { oauth2: Box<OAuth2> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basic {
    pub username: Template,
    #[serde(default)]
    pub password: Template,
}

/// A bearer token that `switchboard login` obtains. A manifest has at most one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OAuth2 {
    #[serde(default)]
    pub flow: OAuthFlow,
    /// Always there for [`OAuthFlow::AuthorizationCode`].
    pub authorization_url: Option<UrlPattern>,
    pub token_url: UrlPattern,
    pub client_id: Template,
    /// Always there for [`OAuthFlow::ClientCredentials`].
    pub client_secret: Option<Template>,
    #[serde(default)]
    pub scopes: Vec<String>,
    /// More parameters for the flow's first request, such as `access_type` or `audience`.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// For services that compare the loopback redirect's port with a registered one.
    pub redirect_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OAuthFlow {
    /// With PKCE.
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

impl Credential {
    /// Whether the URL's host is one of those named. Whether the connection is safe is for the sender to check.
    pub fn applies_to(&self, url: &Url, config: &Config) -> bool {
        let Some(target) = Endpoint::of(url) else { return false };
        self.hosts.iter().filter_map(|host| host.resolve(config)).any(|host| host.names(&target))
    }

    pub fn oauth2(&self) -> Option<&OAuth2> {
        if let Attachment::OAuth2 { oauth2 } = &self.attachment { Some(oauth2) } else { None }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match &self.attachment {
            Attachment::Header { value, .. } | Attachment::Query { value, .. } => vec![value],
            Attachment::Basic { basic } => vec![&basic.username, &basic.password],
            Attachment::OAuth2 { oauth2 } => [&oauth2.client_id].into_iter().chain(&oauth2.client_secret).collect(),
        }
    }

    /// The keys of the secrets that the operator sets for it.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.templates().into_iter().flat_map(Template::secrets)
    }

    pub(crate) fn read(fields: &mut Fields) -> Option<Self> {
        fields.require("hosts");
        let hosts = fields.list("hosts");
        let optional = fields.or_default("optional");
        let credential = Self { hosts, attachment: Attachment::read(fields)?, optional };
        if credential.oauth2().is_none() && credential.secrets().next().is_none() {
            fields.problem("", "it names no secret: write the secret's key in braces, as in `Bearer {token}`");
        }
        Some(credential)
    }
}

impl Attachment {
    fn read(fields: &mut Fields) -> Option<Self> {
        let kinds: Vec<_> = ["header", "query", "basic", "oauth2"].into_iter().filter(|key| fields.has(key)).collect();
        match kinds[..] {
            ["header"] => {
                let (header, value) = (fields.required::<String>("header"), fields.required("value"));
                if !header.as_deref().is_none_or(is_attachable_header) {
                    fields.problem("header", "expected the name of a header such as `Authorization` or `X-Api-Key`");
                }
                Some(Self::Header { header: header?, value: value? })
            }
            ["query"] => {
                let (query, value) = (fields.required::<String>("query"), fields.required("value"));
                if query.as_deref() == Some("") {
                    fields.problem("query", "expected the name of a query parameter such as `api_key`");
                }
                Some(Self::Query { query: query?, value: value? })
            }
            ["basic"] => fields.object("basic", Basic::read).map(|basic| Self::Basic { basic }),
            ["oauth2"] => fields.object("oauth2", OAuth2::read).map(|oauth2| Self::OAuth2 { oauth2: oauth2.into() }),
            _ => {
                fields.has("value");
                fields.problem("", "give exactly one of `header`, `query`, `basic` and `oauth2`");
                None
            }
        }
    }
}

pub(crate) fn is_attachable_header(name: &str) -> bool {
    let is_token = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_token && !RESERVED_HEADERS.contains(&name.to_ascii_lowercase().as_str())
}

impl Basic {
    fn read(fields: &mut Fields) -> Option<Self> {
        let (username, password) = (fields.required("username"), fields.or_default("password"));
        Some(Self { username: username?, password })
    }
}

impl OAuth2 {
    /// The secret that holds the tokens. No template can name it.
    pub const TOKENS_SECRET: &str = "oauth2.tokens";

    fn read(fields: &mut Fields) -> Option<Self> {
        let flow = fields.or_default("flow");
        fields.require(match flow {
            OAuthFlow::AuthorizationCode => "authorizationUrl",
            OAuthFlow::ClientCredentials => "clientSecret",
        });
        let (authorization_url, token_url) = (fields.optional("authorizationUrl"), fields.required("tokenUrl"));
        for (key, url) in [("authorizationUrl", &authorization_url), ("tokenUrl", &token_url)] {
            if url.as_ref().is_some_and(UrlPattern::is_exposed) {
                fields.problem(key, "use https: plain http is only for a local address");
            }
        }
        let params: BTreeMap<String, String> = fields.or_default("params");
        for param in params.keys().filter(|param| RESERVED_PARAMS.contains(&param.as_str())) {
            fields.problem(&format!("params.{param}"), "remove it: the login sets this parameter itself");
        }
        let (client_id, client_secret) = (fields.required("clientId"), fields.optional("clientSecret"));
        let (scopes, redirect_port) = (fields.list("scopes"), fields.or_default("redirectPort"));
        let (token_url, client_id) = (token_url?, client_id?);
        Some(Self { flow, authorization_url, token_url, client_id, client_secret, scopes, params, redirect_port })
    }
}
