//! Parsing and editing URLs. JavaScript holds a URL as its components, which cross as one string.

use deno_core::op2;
use deno_error::JsErrorBox;
use url::{Url, form_urlencoded, quirks};

/// A line for each component, in the order of `COMPONENTS` in `url.cjs`. No parsed URL holds a line break.
fn components(url: &Url) -> String {
    [
        quirks::href(url),
        &quirks::origin(url),
        quirks::protocol(url),
        quirks::username(url),
        quirks::password(url),
        quirks::host(url),
        quirks::hostname(url),
        quirks::port(url),
        quirks::pathname(url),
        quirks::search(url),
        quirks::hash(url),
    ]
    .join("\n")
}

/// Gives null for an invalid URL or base.
#[op2]
#[string]
pub fn op_web_url_parse(#[string] input: &str, #[string] base: Option<String>) -> Option<String> {
    let base = base.as_deref().map(Url::parse).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(input).ok().as_ref().map(components)
}

#[op2]
#[string]
pub fn op_web_url_set(
    #[string] href: &str,
    #[string] component: &str,
    #[string] value: &str,
) -> Result<String, JsErrorBox> {
    let mut url = Url::parse(href).map_err(|error| JsErrorBox::type_error(error.to_string()))?;
    // The standard has a setter ignore a value that it cannot use.
    match component {
        "protocol" => _ = quirks::set_protocol(&mut url, value),
        "username" => _ = quirks::set_username(&mut url, value),
        "password" => _ = quirks::set_password(&mut url, value),
        "host" => _ = quirks::set_host(&mut url, value),
        "hostname" => _ = quirks::set_hostname(&mut url, value),
        "port" => _ = quirks::set_port(&mut url, value),
        "pathname" => quirks::set_pathname(&mut url, value),
        "search" => quirks::set_search(&mut url, value),
        "hash" => quirks::set_hash(&mut url, value),
        other => return Err(JsErrorBox::type_error(format!("a URL's {other} cannot be set"))),
    }
    Ok(components(&url))
}

/// The pairs of `application/x-www-form-urlencoded` bytes, as JSON.
#[op2]
#[string]
pub fn op_web_form_parse(#[buffer] bytes: &[u8]) -> Result<String, JsErrorBox> {
    serde_json::to_string(&form_urlencoded::parse(bytes).collect::<Vec<_>>()).map_err(JsErrorBox::from_err)
}
