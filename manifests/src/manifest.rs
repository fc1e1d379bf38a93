//! A plugin's `manifest.json`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::{
    Capability, Command, Credential, Endpoint, HostPattern, Name, Network, OAuth2, Platform, Problems, ReadRequest,
    Schema, SecretNote, check,
    fields::Fields,
    json, mcp,
    text::{harmless_line, listed},
};

/// An instance's settings.
pub type Config = Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: Name,
    /// A semantic version.
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// Empty means every platform.
    #[serde(default)]
    pub platforms: Vec<Platform>,
    #[serde(default)]
    pub capabilities: BTreeSet<Capability>,
    #[serde(default)]
    pub network: Vec<HostPattern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_requests: Vec<ReadRequest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Credential>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, SecretNote>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcp: Option<mcp::Server>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<Schema>,
    #[serde(default)]
    pub commands: IndexMap<String, Command>,
}

impl Manifest {
    /// Room for a few thousand commands made from a large API's description.
    pub const MAX_BYTES: usize = 16 << 20;
    pub const MAX_COMMANDS: usize = 10_000;

    /// Reads and checks a manifest as its author saved it.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(Problems::one("", format!("a manifest may have at most {} MiB", Self::MAX_BYTES >> 20)));
        }
        let mut problems = Problems::default();
        if let Some(manifest) = Fields::read(&json::parse(bytes)?, String::new(), &mut problems, Self::read) {
            check::manifest(&manifest, &mut problems);
        }
        problems.into_result()?;
        // So that the manifest that is previewed is the very one that the daemon will load.
        Self::parse_installed(bytes)
    }

    /// Reads a manifest that [`Manifest::parse`] has already accepted. Its schemas stay text until they are used.
    pub fn parse_installed(bytes: &[u8]) -> Result<Self, Problems> {
        serde_json::from_str(json::text(bytes)?).map_err(json::syntax)
    }

    /// A faulty name or version gets a stand-in, so that the other checks still run.
    fn read(fields: &mut Fields) -> Option<Self> {
        fields.has("$schema");
        Some(Self {
            name: fields.required("name").or_else(|| "plugin".parse().ok())?,
            version: fields.required("version").unwrap_or_else(|| "0.0.0".into()),
            description: fields.or_default("description"),
            platforms: fields.list("platforms"),
            capabilities: fields.list("capabilities"),
            network: fields.list("network"),
            read_requests: fields.list("readRequests"),
            credentials: fields.objects("credentials", Credential::read),
            secrets: fields.named("secrets", SecretNote::read),
            main: fields.or_default("main"),
            mcp: fields.object("mcp", mcp::Server::read),
            config: fields.or_default("config"),
            commands: fields.named("commands", Command::read),
        })
    }

    /// The package's JavaScript file. `None` when a provider answers the commands itself.
    pub fn entry_file(&self) -> Option<&str> {
        let main = self.main.as_deref().or(self.mcp.is_none().then_some("dist/plugin.js"))?;
        Some(main.strip_prefix("./").unwrap_or(main))
    }

    /// The text files that the package must hold beside its manifest.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.entry_file().into_iter()
    }

    /// Refuses a plugin that is not for this system, and lists the systems that it is for.
    pub fn check_platform(&self) -> Result<(), Problems> {
        if Platform::includes_here(&self.platforms) {
            return Ok(());
        }
        let (name, supported) = (&self.name, listed(&self.platforms));
        Err(Problems::one("", format!("{name} runs only on {supported}, and this is {}", Platform::HERE)))
    }

    /// Where an instance with these settings may connect.
    pub fn network_for(&self, config: &Config) -> Network {
        Network::new(&self.network, config)
    }

    /// Whether a read command may send this. The method is compared as it will be sent.
    pub fn is_read_request(&self, method: &str, url: &Url, config: &Config) -> bool {
        matches!(method, "GET" | "HEAD") || self.read_requests.iter().any(|read| read.matches(method, url, config))
    }

    /// The credential that `switchboard login` serves.
    pub fn oauth2(&self) -> Option<&OAuth2> {
        self.credentials.iter().find_map(Credential::oauth2)
    }

    /// The secrets that the broker attaches or holds for this plugin, which it must never read.
    pub fn attached_secrets(&self) -> BTreeSet<String> {
        let tokens = self.oauth2().map(|_| OAuth2::TOKENS_SECRET);
        let remote = self.mcp.iter().filter(|server| server.url.is_some());
        let login = remote.flat_map(|_| [OAuth2::TOKENS_SECRET, mcp::Login::CLIENT_SECRET]);
        let for_server = self.mcp.iter().flat_map(mcp::Server::secrets).chain(login);
        let for_requests = self.credentials.iter().flat_map(Credential::secrets).chain(tokens);
        for_requests.chain(for_server).map(String::from).collect()
    }

    /// Every secret that the manifest names for the operator to set.
    pub fn known_secrets(&self) -> BTreeSet<String> {
        let attached = self.attached_secrets().into_iter().filter(|key| crate::secret::is_key(key));
        attached.chain(self.secrets.keys().cloned()).collect()
    }

    /// What to tell a person who has to set a secret: what it is and where one is made.
    pub fn secret_help(&self, key: &str) -> Option<String> {
        self.secrets.get(key)?.help().map(|help| harmless_line(&help).into_owned())
    }

    /// What giving a setting this value opens to the plugin, in plain words. Most settings open nothing.
    pub fn config_grants(&self, key: &str, value: &Value) -> Result<Option<String>, Problems> {
        let pattern = HostPattern::Config(key.into());
        if !self.network.contains(&pattern) {
            return Ok(None);
        }
        let host = Endpoint::configured(value.as_str().unwrap_or_default()).map_err(|why| Problems::one(key, why))?;
        let ports = if host.port.is_none() { " on any port" } else { "" };
        let mut grant = format!("{} can now connect to {host}{ports}", self.name);
        match host.class() {
            Some(class) => grant += &format!(", a {class} address"),
            None => grant += ", even if that name leads to this machine or a private network",
        }
        let sent: Vec<_> = self.credentials.iter().filter(|credential| credential.hosts.contains(&pattern)).collect();
        if !sent.is_empty() {
            let secrets: BTreeSet<_> = sent.iter().flat_map(|credential| credential.secrets()).collect();
            let keys = if secrets.is_empty() { String::new() } else { format!(" ({})", listed(secrets)) };
            grant += &format!("; its credentials{keys} will be sent there");
        }
        Ok(Some(grant))
    }
}
