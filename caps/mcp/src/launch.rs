//! A manifest's server with one instance's settings and secrets filled in.

use std::{collections::HashMap, path::PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use switchboard_caps::{Code, Error, Result, Secret, provider::Scope};
use switchboard_manifests::{Template, mcp::Server};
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
}

#[derive(Clone, PartialEq, Eq)]
pub struct Remote {
    pub url: Url,
    pub headers: Vec<(String, Secret)>,
    pub token: Option<Secret>,
    /// Whether the URL or a header holds a secret.
    pub has_secrets: bool,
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
}

impl Local {
    async fn of(scope: &dyn Scope, server: &Server) -> Result<Self> {
        let mut args = server.command.iter().map(|word| with_settings(scope, word)).collect::<Result<Vec<_>>>()?;
        let program = args.remove(0);
        let mut env = Vec::new();
        for (name, value) in &server.env {
            env.push((name.clone(), Secret::new(with_settings(scope, value)?)));
        }
        for name in &server.secret_env {
            env.push((name.clone(), scope.require_secret(name, &program).await?));
        }
        let cwd = server.cwd.as_ref().map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        Ok(Self { program, args, cwd, env })
    }
}

impl Remote {
    async fn of(scope: &dyn Scope, server: &Server, template: &Template) -> Result<Self> {
        let parse = |text: &str| {
            Url::parse(text).map_err(|error| Error::new(Code::NeedsConfig, format!("{template} is no URL: {error}")))
        };
        let bare = template.render(scope.config(), |_| Some("secret")).map_err(|key| needs_setting(scope, key))?;
        let host = parse(&bare)?.authority().to_owned();
        let url = fill(scope, template, &host, |secret| utf8_percent_encode(secret, URL_RESERVED).to_string()).await?;
        let mut headers = Vec::new();
        for (name, value) in &server.headers {
            headers.push((name.clone(), fill(scope, value, &host, str::to_owned).await?));
        }
        let has_secrets = server.headers.values().chain([template]).flat_map(Template::secrets).next().is_some();
        Ok(Self { url: parse(url.expose())?, headers, token: None, has_secrets })
    }

    /// A server that is given an `Authorization` header has no login.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    }
}

/// Renders a template for `destination`, with each secret written as `encode` says.
pub async fn fill(
    scope: &dyn Scope,
    template: &Template,
    destination: &str,
    encode: fn(&str) -> String,
) -> Result<Secret> {
    let mut secrets = HashMap::new();
    for key in template.secrets().collect::<Vec<_>>() {
        secrets.insert(key, encode(scope.require_secret(key, destination).await?.expose()));
    }
    let rendered = template.render(scope.config(), |key| secrets.get(key).map(String::as_str));
    rendered.map(Secret::new).map_err(|key| needs_setting(scope, key))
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
        filled += &match scope.config().get(key) {
            Some(Value::String(value)) => value.clone(),
            Some(value) => value.to_string(),
            None if schema.property_names().contains(&key) => return Err(needs_setting(scope, key)),
            None => format!("{OPEN}{key}}}"),
        };
        rest = after;
    }
    Ok(filled + rest)
}

fn needs_setting(scope: &dyn Scope, key: &str) -> Error {
    let instance = scope.instance();
    Error::new(Code::NeedsConfig, format!("{instance} needs the setting `{key}`"))
        .hint(format!("an operator can set it with `switchboard config set {instance} {key} <value>`"))
}
