//! Attaches the manifest's `credentials` to a request, and remembers what its response must not hold.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{
    Request,
    header::{HeaderName, HeaderValue},
};
use switchboard_caps::{Code, Error, Result, Secret, provider::Scope};
use switchboard_manifests::{Attachment, Credential};
use url::Url;

use crate::{
    Egress,
    fill::{Filled, MIN_WATCHED_BYTES, fill},
    oauth::Logins,
};

/// The credentials sent so far in one chain of requests.
#[derive(Default)]
pub(crate) struct Sent {
    /// What no response may hold.
    pub secrets: Vec<Secret>,
    /// The query parameters that held them.
    pub parameters: Vec<String>,
    /// The last OAuth access token.
    pub token: Option<Secret>,
    /// An access token that the server turned down.
    pub rejected: Option<Secret>,
}

pub(crate) struct Credentials<'a> {
    pub scope: &'a Arc<dyn Scope>,
    pub egress: &'a Egress,
    pub logins: &'a Logins,
}

impl Credentials<'_> {
    /// Attaches those that name the request's host, and says whether there were any.
    pub async fn attach(&self, request: &mut Request, sent: &mut Sent) -> Result<bool> {
        let (url, mut any) = (request.url().clone(), false);
        let all = &self.scope.manifest().credentials;
        for credential in all.iter().filter(|credential| credential.applies_to(&url, self.scope.config())) {
            match self.attach_one(credential, request, sent).await {
                Err(error) if credential.optional && matches!(error.code, Code::NeedsSecret | Code::NeedsLogin) => {}
                attached => any = attached.map(|()| true)?,
            }
        }
        Ok(any)
    }

    async fn attach_one(&self, credential: &Credential, request: &mut Request, sent: &mut Sent) -> Result<()> {
        let (scope, destination) = (&**self.scope, request.url().authority().to_owned());
        match &credential.attachment {
            Attachment::Header { header, value } => {
                let value = fill(scope, value, &destination).await?;
                set_header(request, header, &value.text)?;
                sent.watch(value);
            }
            Attachment::Query { query, value } => {
                let value = fill(scope, value, &destination).await?;
                remove_parameters(request.url_mut(), std::slice::from_ref(query));
                request.url_mut().query_pairs_mut().append_pair(query, value.text.expose());
                sent.parameters.push(query.clone());
                sent.watch(value);
            }
            Attachment::Basic { basic } => {
                let username = fill(scope, &basic.username, &destination).await?;
                let password = fill(scope, &basic.password, &destination).await?;
                let pair = format!("{}:{}", username.text.expose(), password.text.expose());
                set_header(request, "authorization", &Secret::new(format!("Basic {}", STANDARD.encode(&pair))))?;
                // Beside a password, the user name is often an address that responses rightly hold.
                let secrets = if password.secrets.is_empty() { username.secrets } else { password.secrets };
                sent.watch(Filled { text: Secret::new(pair), secrets });
            }
            Attachment::OAuth2 { .. } => {
                let token = self.logins.access_token(self.scope, self.egress, &destination, sent.rejected.clone());
                let token = token.await?;
                let text = Secret::new(format!("Bearer {}", token.expose()));
                set_header(request, "authorization", &text)?;
                sent.token = Some(token.clone());
                sent.watch(Filled { text, secrets: vec![token] });
            }
        }
        Ok(())
    }
}

impl Sent {
    /// A short secret is looked for only as part of the whole value that was sent.
    fn watch(&mut self, Filled { text, mut secrets }: Filled) {
        if secrets.iter().any(|secret| secret.expose().len() < MIN_WATCHED_BYTES) {
            secrets.retain(|secret| secret.expose().len() >= MIN_WATCHED_BYTES);
            secrets.push(text);
        }
        secrets.retain(|secret| !self.secrets.contains(secret));
        self.secrets.extend(secrets);
    }
}

fn set_header(request: &mut Request, name: &str, value: &Secret) -> Result<()> {
    let name: HeaderName = name.parse().map_err(|_| Error::new(Code::InvalidManifest, "invalid header name"))?;
    let mut value = HeaderValue::from_bytes(value.expose().as_bytes()).map_err(|_| {
        Error::new(Code::Failed, format!("the secret for the {name} header holds a line break or a control character"))
            .hint("an operator can set it again with `switchboard secrets set`")
    })?;
    value.set_sensitive(true);
    request.headers_mut().insert(name, value);
    Ok(())
}

/// The other parameters stay byte for byte, since a signature may cover them.
pub(crate) fn remove_parameters(url: &mut Url, names: &[String]) {
    let is_named =
        |pair: &str| url::form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| names.contains(&name.into()));
    let Some(query) = url.query().filter(|query| is_named(query)) else { return };
    let kept = query.split('&').filter(|pair| !is_named(pair)).collect::<Vec<_>>().join("&");
    url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
}

pub(crate) fn handed_back() -> Error {
    Error::new(Code::Denied, "the response holds the credential that was sent, so it is withheld from the plugin")
        .hint("use an endpoint that does not echo its request")
}
