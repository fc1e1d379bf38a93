//! Streamable HTTP, on a client that has passed the egress check.

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig};
use switchboard_caps::{Code, Error, Result, limits::MAX_CALLS_PER_INSTANCE, provider::Scope};
use switchboard_fetch::Connections;

use crate::launch::Remote;

/// `limit` is the size of the largest message.
pub async fn transport(
    scope: &dyn Scope,
    server: &Remote,
    limit: usize,
) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let secret = server.has_secrets() || server.token.is_some();
    let client = Connections::default().egress(scope).client_for_origin(&server.url, secret).await?;
    let headers = server.headers.iter().map(|(name, value)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok());
        header.ok_or_else(|| Error::new(Code::NeedsSecret, format!("the header {name} holds a control character")))
    });
    let mut config = StreamableHttpClientTransportConfig::with_uri(server.url.as_str())
        .custom_headers(headers.collect::<Result<_>>()?)
        // A new session may have other tools, so it is begun where they are checked against their pins.
        .reinit_on_expired_session(false)
        .max_concurrent_requests(MAX_CALLS_PER_INSTANCE)
        .max_json_response_size(limit)
        .max_sse_event_size(limit);
    config.auth_header = server.token.as_ref().map(|token| token.expose().to_owned());
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
