//! One request of a chain: checked when the plugin gives it, and rewritten by each redirect.

use reqwest::{
    Method,
    header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, RANGE},
};
use switchboard_caps::{
    Code, Error, Result,
    host::fetch::{Headers, Request},
    text::clip,
};
use url::Url;

use crate::upload::Spool;

const MAX_URL_BYTES: usize = 60 << 10;
const MAX_HEADERS: usize = 256;
const MAX_HEADER_BYTES: usize = 128 << 10;

/// Headers that route or frame a request. Each could take it somewhere that was not checked.
const REFUSED_HEADERS: [&str; 6] = ["expect", "host", "te", "trailer", "transfer-encoding", "upgrade"];
/// Headers that libraries set by habit, and that the broker decides for itself.
const REPLACED_HEADERS: [&str; 4] = ["accept-encoding", "connection", "content-length", "keep-alive"];
const BODY_HEADERS: [&str; 4] = ["content-encoding", "content-language", "content-location", "content-type"];
const ORIGIN_HEADERS: [&str; 2] = ["authorization", "cookie"];

pub(crate) struct Hop {
    /// What the gate is asked about. It never holds a credential.
    pub request: Request,
    pub url: Url,
    /// False for good once a redirect has led to another origin.
    pub at_first_origin: bool,
    spool: Spool,
}

impl Hop {
    pub fn first(request: Request, spool: Spool) -> Result<Self> {
        let header_bytes: usize = request.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        if request.headers.len() > MAX_HEADERS || header_bytes > MAX_HEADER_BYTES {
            let limit = format!("{MAX_HEADERS} headers and {} KiB", MAX_HEADER_BYTES >> 10);
            return Err(Error::new(Code::Limit, format!("the request's headers went past the limit of {limit}")));
        }
        if request.url.len() > MAX_URL_BYTES {
            return Err(Error::new(Code::Limit, format!("the URL went past the limit of {} KiB", MAX_URL_BYTES >> 10)));
        }
        if ["CONNECT", "TRACE", "TRACK"].iter().any(|method| request.method.eq_ignore_ascii_case(method)) {
            return Err(Error::new(Code::Denied, format!("the method {} is not allowed", request.method)));
        }
        let bodiless = matches!(request.method.as_str(), "GET" | "HEAD");
        if spool.length() != u64::from(request.staged) || (bodiless && request.body.is_some()) {
            return Err(malformed("body"));
        }
        let mut url = Url::parse(&request.url).map_err(|error| malformed(&format!("URL ({error})")))?;
        url.set_fragment(None);
        Ok(Self { request, url, at_first_origin: true, spool })
    }

    /// The next request, by the rules of the Fetch standard.
    pub fn redirect(&mut self, status: u16, location: Url) {
        let method = self.request.method.as_str();
        if (matches!(status, 301 | 302) && method == "POST") || (status == 303 && !matches!(method, "GET" | "HEAD")) {
            (self.request.method, self.request.body, self.request.staged) = ("GET".into(), None, 0);
            self.spool = Spool::default();
            self.remove_headers(&BODY_HEADERS);
        }
        if location.origin() != self.url.origin() {
            self.at_first_origin = false;
            self.remove_headers(&ORIGIN_HEADERS);
        }
        self.request.url = location.to_string();
        self.url = location;
    }

    fn remove_headers(&mut self, names: &[&str]) {
        self.request.headers.retain(|(name, _)| !names.iter().any(|removed| name.eq_ignore_ascii_case(removed)));
    }

    pub fn outgoing(&self) -> Result<reqwest::Request> {
        let method: Method = self.request.method.parse().map_err(|_| malformed("method"))?;
        let mut headers = header_map(&self.request.headers)?;
        // A part of a compressed body cannot be decoded.
        if headers.contains_key(RANGE) {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let expects_body = matches!(method, Method::POST | Method::PUT | Method::PATCH);
        let mut outgoing = reqwest::Request::new(method, self.url.clone());
        if let Some(start) = self.request.body.clone().or_else(|| expects_body.then(Default::default)) {
            headers.insert(CONTENT_LENGTH, (start.len() as u64 + self.spool.length()).into());
            *outgoing.body_mut() = Some(self.spool.body(start));
        }
        *outgoing.headers_mut() = headers;
        Ok(outgoing)
    }
}

fn header_map(headers: &Headers) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let invalid = || malformed(&format!("header {:?}", clip(name, 64)));
        let name: HeaderName = name.parse().map_err(|_| invalid())?;
        if REFUSED_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("proxy-") {
            return Err(Error::new(Code::Denied, format!("a plugin may not set the {name} header")));
        }
        if !REPLACED_HEADERS.contains(&name.as_str()) {
            let bytes: Vec<_> = value.chars().map(u8::try_from).collect::<Result<_, _>>().map_err(|_| invalid())?;
            map.append(name, HeaderValue::from_bytes(&bytes).map_err(|_| invalid())?);
        }
    }
    Ok(map)
}

fn malformed(part: &str) -> Error {
    Error::new(Code::Failed, format!("the request has an invalid {part}"))
}
