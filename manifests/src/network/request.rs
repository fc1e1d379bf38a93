//! URLs in a manifest, and the requests that it declares to be reads.

use std::{fmt, str::FromStr};

use url::Url;

use super::{AddressClass, Endpoint, HostPattern};
use crate::{Config, serde_as_text};

/// A web URL whose host may be `{config.key}`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UrlPattern {
    secure: bool,
    pub host: HostPattern,
    /// With its query, and encoded as a parsed URL's is.
    path: String,
}

impl UrlPattern {
    /// `None` while its setting is missing. A setting that is a URL gives the scheme too.
    pub fn resolve(&self, config: &Config) -> Option<Url> {
        let setting = self.host.config_key().and_then(|key| config.get(key)?.as_str());
        let scheme = setting.and_then(|text| text.trim().split_once("://")).map_or(self.scheme(), |(scheme, _)| scheme);
        Url::parse(&format!("{scheme}://{}{}", self.host.resolve(config)?, self.path)).ok()
    }

    /// Whether it is known to cross the internet without TLS.
    pub(crate) fn is_exposed(&self) -> bool {
        let public = |endpoint: &Endpoint| endpoint.class().is_none_or(|class| class == AddressClass::Public);
        !self.secure && matches!(&self.host, HostPattern::Fixed(endpoint) if public(endpoint))
    }

    fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }
}

impl FromStr for UrlPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = "expected a URL such as `https://api.example.com/path`";
        let (secure, rest) = match text.split_once("://") {
            Some(("https", rest)) => (true, rest),
            Some(("http", rest)) => (false, rest),
            _ => return Err(EXPECTED.into()),
        };
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let url = Url::parse(&format!("http://host{path}")).ok().filter(|url| url.fragment().is_none());
        let url = url.filter(|_| !path.contains(char::is_whitespace)).ok_or(EXPECTED)?;
        Ok(Self { secure, host: host.parse()?, path: url[url::Position::BeforePath..].into() })
    }
}

impl fmt::Display for UrlPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme(), self.host, self.path)
    }
}

serde_as_text!(UrlPattern);

/// A request that changes nothing although it is no GET, such as `POST https://api.example.com/*/search`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReadRequest {
    method: String,
    pub url: UrlPattern,
}

impl ReadRequest {
    /// The host and the path must be the same. `*` stands for one segment, and the query is free.
    pub fn matches(&self, method: &str, url: &Url, config: &Config) -> bool {
        let same_host = self.url.host.resolve(config).zip(Endpoint::of(url)).is_some_and(|(own, to)| own.names(&to));
        let same_scheme = self.url.host.config_key().is_some() || url.scheme() == self.url.scheme();
        let (wanted, given) = (self.url.path.split('/'), url.path().split('/'));
        let same_path = wanted.clone().count() == given.clone().count()
            && wanted.zip(given).all(|(wanted, given)| wanted == given || (wanted == "*" && is_one_segment(given)));
        method == self.method && same_host && same_scheme && same_path
    }
}

/// Some servers decode a path, or drop `;parameters`, before they route it.
fn is_one_segment(segment: &str) -> bool {
    let decoded = percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    !decoded.is_empty() && !decoded.contains(['/', '\\', ';', '?', '#', '%'])
}

impl FromStr for ReadRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(' ').filter(|(method, _)| method.bytes().all(|byte| byte.is_ascii_uppercase()));
        let parts = parts.filter(|(method, _)| !method.is_empty());
        let (method, url) =
            parts.ok_or("expected a method and a URL, such as `POST https://api.example.com/search`")?;
        let url: UrlPattern = url.trim().parse()?;
        if url.path.contains('?') {
            return Err("leave the query out: any query is allowed".into());
        }
        if url.path.split('/').any(|segment| segment.contains("%7B") || (segment.contains('*') && segment != "*")) {
            return Err("write `*` alone for a segment of the path that varies".into());
        }
        Ok(Self { method: method.into(), url })
    }
}

impl fmt::Display for ReadRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url)
    }
}

serde_as_text!(ReadRequest);
