//! `host.fetch`: HTTP within the plugin's network rules.
//!
//! A small request and its small response take one round trip. Larger bodies move in chunks.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use switchboard_manifests::{Capability, Config, Manifest};
use url::{Position, Url};

use super::{Action, Classify, Effect, Verdict};
use crate::{Code, Error, Json, Result, text::clip};

/// The most of a body that one message should carry. It fits in the smallest frame that settings allow.
pub const CHUNK_BYTES: usize = 512 << 10;
/// The longest target that the audit log keeps.
const MAX_TARGET_BYTES: usize = 1 << 10;

#[tarpc::service]
pub trait Fetch {
    /// Sends a request, and answers once the response's headers are there.
    async fn send(request: Request) -> Result<Exchange>;
    /// Adds to what follows [`Request::body`] in the request that will have this id.
    async fn stage(id: u32, bytes: Bytes) -> Result<()>;
    /// More of the response to the request with this id.
    async fn read(id: u32) -> Result<Chunk>;
    /// Drops what is staged or unread under this id.
    async fn close(id: u32) -> ();
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// Chosen by the plugin, and unique within the call.
    pub id: u32,
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub redirect: Redirect,
    /// The body, or its start.
    pub body: Option<Bytes>,
    /// How many staged bytes follow it.
    pub staged: u32,
}

/// Names and values. As on the web, each character of a value stands for one byte.
pub type Headers = Vec<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Redirect {
    Follow,
    Manual,
    Error,
}

/// A request that the server answered. What went wrong after that, such as a refused redirect,
/// does not undo it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Exchange {
    /// Why the first answer means that the request was not carried out.
    pub declined: Option<Error>,
    pub response: Result<Response>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub status: u16,
    pub status_text: String,
    pub url: String,
    pub redirected: bool,
    pub headers: Headers,
    pub body: Chunk,
    /// The whole body's size, if it is known. A body that turns out shorter ends in an error.
    pub length: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub bytes: Bytes,
    pub last: bool,
}

impl Classify for FetchRequest {
    const CAPABILITY: Option<Capability> = Some(Capability::Fetch);
    const REQUESTS: &[&str] = &["read", "write"];

    fn action(&self, manifest: &Manifest, config: &Config) -> Option<Action> {
        match self {
            Self::Send { request } => Some(request.action(manifest, config)),
            Self::Stage { .. } | Self::Read { .. } | Self::Close { .. } => None,
        }
    }
}

impl Verdict for FetchResponse {
    fn failure(&self) -> Option<Error> {
        match self {
            Self::Send(Ok(exchange)) => exchange.declined.as_ref(),
            Self::Send(Err(error)) => Some(error),
            Self::Stage(result) => result.as_ref().err(),
            Self::Read(result) => result.as_ref().err(),
            Self::Close(()) => None,
        }
        .cloned()
    }
}

impl Request {
    /// The request as the gate sees it. The provider asks again for each redirect that it follows.
    pub fn action(&self, manifest: &Manifest, config: &Config) -> Action {
        let Ok(url) = Url::parse(&self.url) else {
            // The provider parses the same text, so this is never sent.
            return Action::new(Capability::Fetch, "read", Effect::Read, "an invalid URL");
        };
        let place = format!("{}{}", &url[Position::BeforeHost..Position::AfterPort], url.path());
        let target = clip(&format!("{} {place}", self.method), MAX_TARGET_BYTES).into_owned();
        if self.is_read(manifest, config, &url) {
            return Action::new(Capability::Fetch, "read", Effect::Read, target);
        }
        if manifest.network_for(config).reach(&url).is_none() {
            // The provider refuses it by the same list, which a dry run should report too.
            return Action::new(Capability::Fetch, "write", Effect::Read, target);
        }
        Action { preview: Some(self.preview(&url)), ..Action::new(Capability::Fetch, "write", Effect::Write, target) }
    }

    /// Many servers let a header or a query parameter replace the method, so each one named must be a read.
    fn is_read(&self, manifest: &Manifest, config: &Config, url: &Url) -> bool {
        let reads = |method: &str| manifest.is_read_request(method, url, config);
        let in_headers = self.headers.iter().filter(|(name, _)| overrides_method(name)).map(|(_, value)| value.into());
        let in_query = url.query_pairs().filter(|(name, _)| overrides_method(name)).map(|(_, value)| value);
        reads(&self.method) && in_headers.chain(in_query).all(|method| reads(&method.trim().to_ascii_uppercase()))
    }

    /// Credentials are attached later, so none can be in it.
    fn preview(&self, url: &Url) -> Json {
        let headers: Map<_, _> =
            self.headers.iter().map(|(name, value)| (name.clone(), Value::from(value.as_str()))).collect();
        let mut preview = json!({ "method": self.method, "url": url.as_str(), "headers": headers });
        if let Some(body) = &self.body {
            let text = body.utf8_chunks().next().map_or("", |start| start.valid());
            if text.len() == body.len() && self.staged == 0 {
                preview["body"] = text.into();
            } else {
                preview["bodyStart"] = text.into();
                preview["bodyBytes"] = (body.len() as u64 + u64::from(self.staged)).into();
            }
        }
        Json::of(&preview)
    }
}

/// Servers differ in the case and punctuation that they accept: CGI reads `_` as `-`, and PHP `.` as `_`.
fn overrides_method(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '.', ' '], "-");
    matches!(
        name.as_str(),
        "-method" | "x-http-method" | "x-http-method-override" | "x-method-override" | "$httpmethod"
    )
}

/// Why a status means that a request was not carried out. After a server's error a write may have been.
pub fn declined(effect: Effect, status: u16) -> Option<Error> {
    let not_done = match status {
        400..=499 => true,
        307 | 308 => effect == Effect::Write,
        500.. => effect == Effect::Read,
        _ => false,
    };
    not_done.then(|| Error::new(Code::Failed, format!("HTTP {status}")))
}
