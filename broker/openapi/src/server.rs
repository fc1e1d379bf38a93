//! Where requests go: a URL from the description or its author, or a host that the operator sets.

use serde::Serialize;
use serde_json::Value;
use switchboard_manifests::{AddressClass, Endpoint, text::clip};
use url::{Position, Url};

use crate::{
    Omissions, Result,
    command::Command,
    document::{Document, items, placeholders, plain, text},
    operation::Operation,
};

/// The setting that names the host, where the description does not.
pub(crate) const SETTING: &str = "server";
const MAX_URL_BYTES: usize = 2048;

/// `Server` in runtime.js.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Server {
    /// Such as `https://api.example.com`. `None` when the operator sets it.
    pub origin: Option<String>,
    /// What comes before each operation's path, with no final slash.
    pub path: String,
    /// The plugin's author chose it, so it stands for every server.
    #[serde(skip)]
    is_chosen: bool,
}

impl Server {
    pub fn main(document: &Document, chosen: Option<&str>) -> Result<Self> {
        let Some(chosen) = chosen else {
            let listed =
                Self::first_of(&document.root["servers"], None).map_err(|why| format!("{why}: give --server"))?;
            return Ok(listed.unwrap_or(Self { origin: None, path: String::new(), is_chosen: false }));
        };
        let server = Self::at(chosen).map_err(|why| format!("--server: {why}"))?;
        Ok(Self { is_chosen: true, ..server })
    }

    pub fn for_operation(&self, operation: &Operation) -> Result<Self> {
        let own = [operation.object, operation.path_item].map(|object| &object["servers"]);
        let own = own.into_iter().find(|servers| !self.is_chosen && !items(servers).is_empty());
        let own = own.map(|servers| Self::first_of(servers, self.origin.as_deref())).transpose()?;
        Ok(own.flatten().unwrap_or_else(|| self.clone()))
    }

    /// As `network` and `credentials` name it.
    pub fn host(&self) -> String {
        let host = self.origin.as_ref().and_then(|origin| origin.split_once("://"));
        host.map_or_else(|| format!("{{config.{SETTING}}}"), |(_, host)| host.into())
    }

    /// Whether it is reached across the internet without TLS.
    pub fn is_exposed(&self) -> bool {
        let is_public = |host: Endpoint| host.class().is_none_or(|class| class == AddressClass::Public);
        self.origin.as_ref().is_some_and(|origin| origin.starts_with("http:"))
            && self.host().parse().is_ok_and(is_public)
    }

    pub fn list_unused(&self, document: &Document, commands: &[Command], omissions: &mut Omissions) {
        for written in items(&document.root["servers"]).iter().filter(|_| !self.is_chosen) {
            if !Self::read(written, None).is_ok_and(|listed| commands.iter().any(|command| command.server == listed)) {
                omissions.add("no command uses this server, unless --server names it", text(&written["url"]));
            }
        }
    }

    /// The first with TLS, or else the first.
    fn first_of(servers: &Value, origin: Option<&str>) -> Result<Option<Self>> {
        let secure = items(servers).iter().find(|server| text(&server["url"]).starts_with("https:"));
        secure.or(items(servers).first()).map(|written| Self::read(written, origin)).transpose()
    }

    /// `origin` is where a relative URL leads.
    fn read(written: &Value, origin: Option<&str>) -> Result<Self> {
        let template = text(&written["url"]);
        let template = template.strip_prefix("//").map_or(template.into(), |rest| format!("https://{rest}"));
        let variable = |name: &str| &written["variables"][name];
        // A free variable's default is an example, such as somebody else's subdomain, and must get no credentials.
        let (scheme, rest) = template.split_once("://").unwrap_or(("", &template));
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let is_free = placeholders(host).any(|name| items(&variable(name)["enum"]).is_empty());
        let is_relative = scheme.is_empty() && !host.starts_with('{');
        let mut url = match (is_free, is_relative) {
            (true, _) => format!("https://unknown.invalid{path}"),
            (_, true) => format!("https://unknown.invalid/{}", template.trim_start_matches('/')),
            _ => template.clone(),
        };
        for name in placeholders(&url.clone()) {
            let default = variable(name).get("default").ok_or(format!("the server's `{{{name}}}` has no default"))?;
            url = url.replacen(&format!("{{{name}}}"), &plain(default), 1);
            if url.len() > MAX_URL_BYTES {
                return Err(format!("the server's URL has more than {MAX_URL_BYTES} bytes"));
            }
        }
        let server = Self::at(&url)?;
        let origin = origin.filter(|_| !is_free).map(String::from);
        Ok(if is_free || is_relative { Self { origin, ..server } } else { server })
    }

    fn at(text: &str) -> Result<Self> {
        let is_base = |url: &Url| {
            let has_extras = !url[Position::BeforeUsername..Position::BeforeHost].is_empty()
                || !url[Position::AfterPath..].is_empty();
            matches!(url.scheme(), "http" | "https") && !has_extras
        };
        let Some(url) = Url::parse(text).ok().filter(is_base) else {
            // What comes before an `@` may be a password.
            let shown = clip(text.rsplit('@').next().unwrap_or_default(), 100);
            return Err(format!("`{shown}` is not an http or https URL with no user, query or fragment"));
        };
        let path = url.path().trim_end_matches('/').into();
        Ok(Self { origin: Some(url[..Position::BeforePath].into()), path, is_chosen: false })
    }
}
