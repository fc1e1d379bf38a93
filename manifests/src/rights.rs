//! Everything that a manifest lets its plugin do, as data that can be compared.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_json::{Value, json};

use crate::{
    Attachment, Capability, Credential, HostPattern, Manifest, OAuth2, ReadRequest, mcp::Server, shape::Shape,
    text::listed,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Capability(Capability),
    Connect(HostPattern),
    ReadRequest(ReadRequest),
    /// `what` is sent to `host` in `place`.
    Credential {
        host: HostPattern,
        what: String,
        place: String,
    },
    /// Where `switchboard login` signs in, and what it asks for.
    Login(String),
    ReadSecret(String),
    /// The command line and folder of a local MCP server.
    RunServer(String),
    /// The URL of a remote one.
    UseServer(String),
    /// A variable, header or secret that the server gets.
    GiveServer(String),
    /// What a setting that another right names is, until the operator sets it.
    Default {
        key: String,
        value: String,
    },
    /// An argument that names a file, whose contents the command gets.
    TakeFile {
        command: String,
        place: String,
    },
    /// A command that can write.
    Write(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rights(BTreeSet<Right>);

impl Rights {
    pub fn of(manifest: &Manifest) -> Self {
        let mut rights = BTreeSet::new();
        rights.extend(manifest.capabilities.iter().copied().map(Right::Capability));
        rights.extend(manifest.network.iter().cloned().map(Right::Connect));
        rights.extend(manifest.read_requests.iter().cloned().map(Right::ReadRequest));
        rights.extend(manifest.credentials.iter().flat_map(credential_rights));
        rights.extend(manifest.oauth2().map(login));
        rights.extend(manifest.mcp.iter().flat_map(crate::mcp::preview::rights));
        if manifest.capabilities.contains(&Capability::Secrets) {
            let attached = manifest.attached_secrets();
            rights
                .extend(manifest.secrets.keys().filter(|key| !attached.contains(*key)).cloned().map(Right::ReadSecret));
        }
        let defaults = named_settings(manifest).into_iter().filter(|(_, value)| !value.is_null());
        rights.extend(defaults.map(|(key, value)| Right::Default { key: key.into(), value: value.to_string() }));
        for (name, command) in &manifest.commands {
            let places = Shape::of(command.input.json()).file_places();
            rights.extend(places.into_iter().map(|place| Right::TakeFile { command: name.clone(), place }));
        }
        let writes = manifest.commands.iter().filter(|(_, command)| command.write);
        rights.extend(writes.map(|(name, _)| Right::Write(name.clone())));
        Self(rights)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Right> {
        self.0.iter()
    }

    /// The rights that `other` does not include.
    pub fn beyond(&self, other: &Self) -> Self {
        Self(self.iter().filter(|right| !other.includes(right)).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A short line for each, as a registry's index lists them.
    pub fn lines(&self) -> BTreeSet<String> {
        self.iter().map(Right::to_string).collect()
    }

    fn includes(&self, right: &Right) -> bool {
        let covers = |held: &Right| match (held, right) {
            // A declared address is granted to every covered name too, so only the same kind of entry includes it.
            (Right::Connect(HostPattern::Fixed(held)), Right::Connect(HostPattern::Fixed(wanted))) => {
                held.covers(wanted) && (wanted.class().is_none() || held.class() == wanted.class())
            }
            _ => false,
        };
        self.0.contains(right) || (matches!(right, Right::Connect(_)) && self.iter().any(covers))
    }
}

/// The settings that stand in its hosts, credentials or server, each with its default or `null`.
pub(crate) fn named_settings(manifest: &Manifest) -> BTreeMap<&str, Value> {
    let Some(schema) = &manifest.config else { return BTreeMap::new() };
    let server = manifest.mcp.clone().map(|server| Server { pins: None, ..server });
    let text = json!([manifest.network, manifest.read_requests, manifest.credentials, server]).to_string();
    let named: BTreeSet<_> = text.split("{config.").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    let mut defaults = json!({});
    schema.fill_defaults(&mut defaults);
    let keys = schema.property_names().into_iter().filter(|key| named.contains(key));
    keys.map(|key| (key, defaults[key].clone())).collect()
}

fn credential_rights(credential: &Credential) -> Vec<Right> {
    let secrets = || credential.secrets().map(|key| format!("the secret `{key}`"));
    let send = |host: &HostPattern, what: String, place: &str| Right::Credential {
        host: host.clone(),
        what,
        place: place.into(),
    };
    let place = match &credential.attachment {
        Attachment::Header { header, .. } => format!("the {header} header"),
        Attachment::Query { query, .. } => format!("the query parameter {query:?}"),
        Attachment::Basic { .. } => "basic authentication".into(),
        Attachment::OAuth2 { oauth2 } => {
            let token = credential.hosts.iter().map(|host| send(host, "your login".into(), "the Authorization header"));
            let client = secrets().map(|what| send(&oauth2.token_url.host, what, "requests for a token"));
            return token.chain(client).collect();
        }
    };
    credential.hosts.iter().flat_map(|host| secrets().map(|what| send(host, what, &place))).collect()
}

fn login(oauth2: &OAuth2) -> Right {
    let mut terms = format!("tokens from {}", oauth2.token_url);
    if let Some(page) = &oauth2.authorization_url {
        terms += &format!(", signing in at {page}");
        let shown: Vec<_> = oauth2.client_id.secrets().collect();
        if !shown.is_empty() {
            terms += &format!(" (which sees `{}`)", shown.join("`, `"));
        }
    }
    let params = oauth2.params.iter().map(|(key, value)| format!("{key}={value}"));
    let asked: BTreeSet<_> = oauth2.scopes.iter().cloned().chain(params).map(|text| format!("{text:?}")).collect();
    if !asked.is_empty() {
        terms += &format!(", asking for {}", listed(asked));
    }
    Right::Login(terms)
}

/// Published indexes hold these lines, so their wording must not change.
impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capability(capability) => write!(f, "capability {capability}"),
            Self::Connect(host) => write!(f, "connect {host}"),
            Self::ReadRequest(request) => write!(f, "read-request {request}"),
            Self::Credential { host, what, place } => write!(f, "send {what} to {host} in {place}"),
            Self::Login(terms) => write!(f, "login {terms}"),
            Self::ReadSecret(key) => write!(f, "read-secret {key}"),
            Self::RunServer(server) => write!(f, "run-server {server}"),
            Self::UseServer(url) => write!(f, "use-server {url}"),
            Self::GiveServer(what) => write!(f, "give-server {what}"),
            Self::Default { key, value } => write!(f, "default {key} {value}"),
            Self::TakeFile { command, place } => write!(f, "take-file {command} {place}"),
            Self::Write(command) => write!(f, "write {command}"),
        }
    }
}
