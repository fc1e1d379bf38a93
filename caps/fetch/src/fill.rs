//! Fills a manifest's templates with an instance's settings and secrets.

use std::collections::HashMap;

use switchboard_caps::{Code, Error, Result, Secret, provider::Scope};
use switchboard_manifests::Template;

/// A shorter secret, such as the password `admin`, would be found in ordinary text.
pub const MIN_WATCHED_BYTES: usize = 8;

/// A template's text, and the secrets that went into it.
pub struct Filled {
    pub text: Secret,
    pub secrets: Vec<Secret>,
}

/// Each use of a secret is recorded with `destination`.
pub async fn fill(scope: &dyn Scope, template: &Template, destination: &str) -> Result<Filled> {
    fill_encoded(scope, template, destination, str::to_owned).await
}

/// As [`fill`], with each secret written as `encode` says.
pub async fn fill_encoded(
    scope: &dyn Scope,
    template: &Template,
    destination: &str,
    encode: fn(&str) -> String,
) -> Result<Filled> {
    let (mut encoded, mut secrets) = (HashMap::new(), Vec::new());
    for key in template.secrets() {
        let secret = scope.require_secret(key, destination).await?;
        encoded.insert(key, Secret::new(encode(secret.expose())));
        // A server drops the spaces around a header's value before it can echo it.
        secrets.push(Secret::new(secret.expose().trim()));
    }
    let text = template.render(scope.config(), |key| encoded.get(key).map(Secret::expose));
    Ok(Filled { text: Secret::new(text.map_err(|key| needs_config(scope, key))?), secrets })
}

pub fn needs_config(scope: &dyn Scope, key: &str) -> Error {
    let instance = scope.instance();
    Error::new(Code::NeedsConfig, format!("{instance} needs the setting `{key}`"))
        .hint(format!("an operator can set it with `switchboard config set {instance} {key} <value>`"))
}
