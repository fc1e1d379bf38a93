//! A manifest's server with one instance's settings and secrets filled in.

use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use switchboard_caps::{Code, Error, Result, Secret, mask::Mask, provider::Scope};
use switchboard_fetch::fill::{Filled, MIN_WATCHED_BYTES, fill, fill_encoded, needs_config};
use switchboard_manifests::{Template, is_key, mcp::Server};
use url::Url;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// It is made for every call, so each use of a secret passes policy, and a warm server is reused only if it is equal.
#[derive(Clone, PartialEq, Eq)]
pub enum Launch {
    Local(Local),
    Remote(Remote),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Local {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, Secret)>,
    secrets: Vec<Secret>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Remote {
    pub url: Url,
    pub headers: Vec<(String, Secret)>,
    pub token: Option<Secret>,
    /// Those in the URL and the headers.
    secrets: Vec<Secret>,
}

pub fn declared(scope: &dyn Scope) -> Result<&Server> {
    let missing = || Error::new(Code::Undeclared, format!("{} declares no MCP server", scope.instance().plugin()));
    scope.manifest().mcp.as_ref().ok_or_else(missing)
}

impl Launch {
    /// A remote server comes without its token.
    pub async fn of(scope: &dyn Scope) -> Result<Self> {
        let server = declared(scope)?;
        match &server.url {
            Some(url) => Remote::of(scope, server, url).await.map(Self::Remote),
            None => Local::of(scope, server).await.map(Self::Local),
        }
    }

    /// Masks the secrets that the server is given.
    pub fn mask(&self) -> Mask {
        Mask::new(self.secrets())
    }

    /// Finds those of them that are too long to turn up by chance.
    pub fn watch(&self) -> Mask {
        Mask::new(self.secrets().filter(|secret| secret.expose().len() >= MIN_WATCHED_BYTES))
    }

    fn secrets(&self) -> impl Iterator<Item = &Secret> {
        match self {
            Self::Local(server) => server.secrets.iter().chain(&None),
            Self::Remote(server) => server.secrets.iter().chain(&server.token),
        }
    }
}

impl Local {
    async fn of(scope: &dyn Scope, server: &Server) -> Result<Self> {
        let mut words = server.command.iter().map(|word| with_settings(scope, word));
        let no_program = || Error::new(Code::InvalidManifest, "the MCP server has neither a `command` nor a `url`");
        let program = words.next().ok_or_else(no_program)??;
        let args = words.collect::<Result<_>>()?;
        let (mut env, mut secrets) = (Vec::new(), Vec::new());
        for (name, value) in &server.env {
            env.push((name.clone(), Secret::new(with_settings(scope, value)?)));
        }
        for name in &server.secret_env {
            let secret = scope.require_secret(name, &program).await?;
            secrets.push(Secret::new(secret.expose().trim()));
            env.push((name.clone(), secret));
        }
        let cwd = server.cwd.as_ref().map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        Ok(Self { program, args, cwd, env, secrets })
    }
}

impl Remote {
    async fn of(scope: &dyn Scope, server: &Server, template: &Template) -> Result<Self> {
        let parse = |text: &str| {
            Url::parse(text).map_err(|error| Error::new(Code::NeedsConfig, format!("{template} is no URL: {error}")))
        };
        let bare = template.render(scope.config(), |_| Some("secret")).map_err(|key| needs_config(scope, key))?;
        let host = parse(&bare)?.authority().to_owned();
        let encode = |secret: &str| utf8_percent_encode(secret, URL_RESERVED).to_string();
        let Filled { text: url, mut secrets } = fill_encoded(scope, template, &host, encode).await?;
        let mut headers = Vec::new();
        for (name, value) in &server.headers {
            let value = fill(scope, value, &host).await?;
            headers.push((name.clone(), value.text));
            secrets.extend(value.secrets);
        }
        Ok(Self { url: parse(url.expose())?, headers, token: None, secrets })
    }

    /// Whether the URL or a header holds a secret.
    pub fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// A server that is given an `Authorization` header has no login.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    }
}

/// Other braces stay as they are, since arguments and variables often hold JSON.
fn with_settings(scope: &dyn Scope, text: &str) -> Result<String> {
    const OPEN: &str = "{config.";
    let (mut filled, mut rest) = (String::new(), text);
    while let Some(schema) = &scope.manifest().config
        && let Some((before, inside)) = rest.split_once(OPEN)
        && let Some((key, after)) = inside.split_once('}')
    {
        filled += before;
        filled += &match scope.config().get(key).filter(|_| is_key(key)) {
            Some(Value::String(value)) => value.clone(),
            Some(value) => value.to_string(),
            None if is_key(key) && schema.property_names().contains(&key) => return Err(needs_config(scope, key)),
            None => format!("{OPEN}{key}}}"),
        };
        rest = after;
    }
    Ok(filled + rest)
}
