//! Hosts as a manifest and a setting name them.

use std::{fmt, net::IpAddr, str::FromStr};

use url::{Host, Url};

use super::AddressClass;
use crate::{Config, serde_as_text, template::config_key};

const LOCALHOST: &str = "localhost";
const MAX_HOST_BYTES: usize = 253;
/// Every workspace's subdomain serves the Web API too.
const SLACK_DOMAINS: [&str; 2] = ["slack.com", "slack-gov.com"];

/// The one spelling of a host: lower case, punycode, no final dot, and an address as an address.
pub fn normalize_host(text: &str) -> Option<Host> {
    match Host::parse(text).ok()? {
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
            let valid = name.split('.').all(|label| !label.is_empty() && label.bytes().all(plain));
            (valid && name.len() <= MAX_HOST_BYTES).then(|| Host::Domain(name.into()))
        }
        Host::Ipv6(address) => Some(address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4)),
        address @ Host::Ipv4(_) => Some(address),
    }
}

/// A normalised host, on one port or on any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    pub host: Host,
    pub port: Option<u16>,
}

impl Endpoint {
    /// Where a URL leads, with its scheme's port if it names none.
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: normalize_host(url.host_str()?)?, port: url.port_or_known_default() })
    }

    /// Reads the value of a setting that names a host: `host`, `host:port` or a web URL.
    pub fn configured(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !text.contains("://") {
            return text.strip_suffix('/').unwrap_or(text).parse();
        }
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected a host, host:port, or an http or https URL")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("leave the user name and password out of the URL, and set them as secrets".into());
        }
        Self::of(&url).ok_or("the URL has no valid host")?.unless_slack()
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// The class of an address or of `localhost`. A name has none until it is resolved.
    pub fn class(&self) -> Option<AddressClass> {
        self.address().map(AddressClass::of).or(self.is_localhost().then_some(AddressClass::Loopback))
    }

    pub(crate) fn is_localhost(&self) -> bool {
        matches!(&self.host, Host::Domain(name) if name == LOCALHOST)
    }

    pub(crate) fn is_public_suffix(&self) -> bool {
        matches!(&self.host, Host::Domain(name) if name != LOCALHOST && psl::domain_str(name).is_none())
    }

    pub(crate) fn covers_port(&self, other: &Self) -> bool {
        self.port.is_none() || self.port == other.port
    }

    /// Whether `other` is this very host, on a port that this allows.
    pub(crate) fn names(&self, other: &Self) -> bool {
        self.host == other.host && self.covers_port(other)
    }

    /// Whether `other` is this host or a subdomain of it. `localhost` covers every loopback address.
    pub(crate) fn covers_host(&self, other: &Self) -> bool {
        match (&self.host, &other.host) {
            (Host::Domain(domain), Host::Domain(name)) => is_within(name, domain),
            _ if self.is_localhost() => other.class() == Some(AddressClass::Loopback),
            _ => self.host == other.host,
        }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.covers_host(other) && self.covers_port(other)
    }

    fn unless_slack(self) -> Result<Self, String> {
        if matches!(&self.host, Host::Domain(name) if SLACK_DOMAINS.iter().any(|slack| is_within(name, slack))) {
            return Err("Slack is reached through `host.slack` only: declare the `slack` capability instead".into());
        }
        Ok(self)
    }
}

fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(address) = text.parse::<std::net::Ipv6Addr>() {
            return format!("[{address}]").parse();
        }
        if text.contains(['/', '@', '?', '#']) {
            return Err("write a host alone, such as `api.example.com`, with no scheme, path or range".into());
        }
        if text.contains('*') {
            return Err(
                "wildcards are not allowed: a `network` entry such as `example.com` covers its subdomains".into()
            );
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, Some(port.ok_or("the port must be a number from 1 to 65535")?))
            }
            None => (text, None),
        };
        let host = normalize_host(host).ok_or("expected a host name or an IP address, with an optional `:port`")?;
        Self { host, port }.unless_slack()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.host),
            None => write!(f, "{}", self.host),
        }
    }
}

/// A host in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostPattern {
    Fixed(Endpoint),
    /// `{config.key}`: the one host that the operator sets under that key.
    Config(String),
}

impl HostPattern {
    /// `None` while the setting is missing or is no host.
    pub fn resolve(&self, config: &Config) -> Option<Endpoint> {
        match self {
            Self::Fixed(endpoint) => Some(endpoint.clone()),
            Self::Config(key) => Endpoint::configured(config.get(key)?.as_str()?).ok(),
        }
    }

    pub fn config_key(&self) -> Option<&str> {
        match self {
            Self::Fixed(_) => None,
            Self::Config(key) => Some(key),
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains(['{', '}']) {
            return text.parse().map(Self::Fixed);
        }
        let key = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).and_then(config_key);
        let key = key.ok_or("a setting stands for the whole host and port: write `{config.key}` alone")?;
        Ok(Self::Config(key.into()))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(endpoint) => endpoint.fmt(f),
            Self::Config(key) => write!(f, "{{config.{key}}}"),
        }
    }
}

serde_as_text!(HostPattern);
