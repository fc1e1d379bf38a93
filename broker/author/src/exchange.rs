//! Requests and replies as JSON, the form in which tests and fixtures have them.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use heck::ToLowerCamelCase;
use http::HeaderMap;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_path_to_error::Segment;
use switchboard_caps::{
    Code, Error, File, Json, Payload, Result,
    host::{HostRequest, HostResponse, fetch::CHUNK_BYTES},
};

/// Bytes, as text where they are text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Body {
    Text(String),
    Base64(String),
}

impl Body {
    pub fn of(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Base64(STANDARD.encode(bytes)), |text| Self::Text(text.into()))
    }

    pub fn bytes(&self) -> Result<Bytes> {
        match self {
            Self::Text(text) => Ok(text.clone().into()),
            Self::Base64(text) => STANDARD.decode(text).map(Into::into).map_err(|why| unfit("base64", why)),
        }
    }
}

/// As it would go on the wire, credentials included.
#[derive(Clone, Debug, Serialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: url::Url,
    pub headers: BTreeMap<String, String>,
    #[serde(flatten)]
    pub body: Body,
}

impl HttpRequest {
    /// Leaves the request ready to be sent.
    pub async fn copy(request: &mut reqwest::Request) -> Result<Self> {
        let mut bytes = Bytes::new();
        if let Some(body) = request.body_mut() {
            bytes = body.collect().await.map_err(|why| Error::new(Code::Failed, why.to_string()))?.to_bytes();
            *body = bytes.clone().into();
        }
        let (method, url) = (request.method().to_string(), request.url().clone());
        Ok(Self { method, url, headers: headers(request.headers()), body: Body::of(&bytes) })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    #[serde(flatten)]
    pub body: Body,
}

impl HttpReply {
    pub fn response(&self) -> Result<reqwest::Response> {
        let head = self.headers.iter().fold(http::Response::builder(), |head, (name, value)| head.header(name, value));
        let response = head.status(self.status).body(in_pieces(self.body.bytes()?));
        response.map(Into::into).map_err(|why| unfit("reply", why))
    }
}

/// A body in pieces as small as a connection's, since each must fit in a frame.
pub fn in_pieces(bytes: Bytes) -> reqwest::Body {
    let pieces: Vec<_> = bytes.chunks(CHUNK_BYTES / 2).map(|piece| Ok::<_, Error>(bytes.slice_ref(piece))).collect();
    reqwest::Body::wrap_stream(futures::stream::iter(pieces))
}

/// Repeated headers are joined, as the web's `Headers` joins them.
pub fn headers(map: &HeaderMap) -> BTreeMap<String, String> {
    let joined = |name| {
        let values: Vec<_> = map.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        values.join(", ")
    };
    map.keys().map(|name| (name.to_string(), joined(name))).collect()
}

/// A request to any other capability, in serde's form of it. So a new capability needs nothing here.
#[derive(Clone, Debug, Serialize)]
pub struct HostQuestion {
    /// Such as `mcp.callTool`.
    pub name: String,
    pub params: Value,
    #[serde(skip)]
    variants: (String, String),
}

impl HostQuestion {
    pub fn of(request: &HostRequest) -> Self {
        let (service, call) = variant(json!(request));
        let (method, params) = variant(call);
        let name = format!("{}.{}", service.to_lowercase(), method.to_lower_camel_case());
        Self { name, params, variants: (service, method) }
    }

    /// The response in which the service's method gives this result.
    pub fn response(&self, result: Result<Value>) -> Result<HostResponse> {
        let (service, method) = &self.variants;
        let read = |inner| read_response(json!({ service: { method: inner } }));
        // Nearly every method returns a `Result`.
        let response = read(json!(result)).or_else(|why| result.ok().and_then(|bare| read(bare).ok()).ok_or(why));
        response.map_err(|why| unfit(&format!("reply to {}", self.name), why))
    }

    /// The result in a response.
    pub fn result(response: &HostResponse) -> Result<Value> {
        let inner = variant(variant(json!(response)).1).1;
        Result::deserialize(&inner).unwrap_or(Ok(inner))
    }
}

fn variant(value: Value) -> (String, Value) {
    match value {
        Value::Object(fields) => fields.into_iter().next().unwrap_or_default(),
        _ => Default::default(),
    }
}

/// Where the service carries JSON as text, an object or a list may stand for that text.
fn read_response(mut value: Value) -> Result<HostResponse, String> {
    const WRAPPERS: usize = 3;
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        let place = error.path().iter().try_fold(&mut value, |value, segment| match segment {
            Segment::Seq { index } => value.get_mut(index),
            Segment::Map { key } | Segment::Enum { variant: key } => value.get_mut(key),
            Segment::Unknown => None,
        });
        let wants_text = error.inner().to_string().ends_with("expected a string");
        let Some(place) = place.filter(|it| wants_text && (it.is_object() || it.is_array())) else {
            let path: String = error.path().iter().skip(WRAPPERS).map(|segment| format!("{segment}: ")).collect();
            return Err(format!("{path}{}", error.inner()));
        };
        *place = place.to_string().into();
    }
}

/// A command's arguments or result.
#[derive(Debug, Serialize, Deserialize)]
pub struct Content {
    pub value: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attached>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attached {
    pointer: String,
    name: String,
    r#type: String,
    #[serde(flatten)]
    pub body: Body,
}

impl Content {
    pub fn of(payload: &Payload) -> Result<Self> {
        let attach = |File { pointer, name, media_type, bytes }| Attached {
            pointer,
            name,
            r#type: media_type,
            body: Body::of(&bytes),
        };
        Ok(Self { value: payload.json.parse()?, files: payload.files.iter().cloned().map(attach).collect() })
    }

    pub fn payload(self) -> Result<Payload> {
        let file = |Attached { pointer, name, r#type, body }| {
            body.bytes().map(|bytes| File { pointer, name, media_type: r#type, bytes })
        };
        Ok(Payload { json: Json::of(&self.value), files: self.files.into_iter().map(file).collect::<Result<_>>()? })
    }
}

fn unfit(what: &str, why: impl std::fmt::Display) -> Error {
    Error::new(Code::Usage, format!("the test gave an invalid {what}: {why}"))
}
