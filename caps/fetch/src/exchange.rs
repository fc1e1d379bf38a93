//! Carries one request to its final response, through retries and redirects.

use std::sync::Arc;

use reqwest::{
    Response, StatusCode,
    header::{CONTENT_ENCODING, LOCATION},
};
use switchboard_caps::{
    Code, Error, Result,
    host::{
        Action, Effect,
        fetch::{self, Chunk, Exchange, Redirect},
    },
    mask::Mask,
    provider::Scope,
};
use url::Url;

use crate::{
    Egress, Stakes,
    credentials::{Credentials, Sent, handed_back, remove_parameters},
    download::Download,
    hop::Hop,
    provider::Shared,
    retry::retry_after,
};

pub(crate) struct Chain<'a> {
    pub scope: &'a Arc<dyn Scope>,
    pub egress: &'a Egress,
    pub shared: &'a Shared,
    pub hop: Hop,
    pub sent: Sent,
}

impl Chain<'_> {
    /// The kernel has admitted the first hop. Returns the rest of the body too, if there is more.
    pub async fn run(mut self) -> Result<(Exchange, Option<Download>)> {
        let effect = self.action().effect;
        let first = self.send(effect).await?;
        let declined = fetch::declined(effect, first.status().as_u16());
        Ok(match self.finish(first).await {
            Ok((response, rest)) => (Exchange { declined, response: Ok(response) }, rest),
            Err(error) => (Exchange { declined, response: Err(self.mask().error(error)) }, None),
        })
    }

    fn action(&self) -> Action {
        self.hop.request.action(self.scope.manifest(), self.scope.config())
    }

    fn mask(&self) -> Mask {
        self.shared.mask(self.scope.instance(), &self.sent.secrets)
    }

    /// Sends the current hop, and again while the server says that it was not carried out but soon can be.
    async fn send(&mut self, effect: Effect) -> Result<Response> {
        // Checked first so that no secret is asked for, or recorded as used, for a place that is refused.
        self.egress.check(&self.hop.url)?;
        let credentials = Credentials { scope: self.scope, egress: self.egress, logins: &self.shared.logins };
        let mut retries = 0;
        loop {
            let mut request = self.hop.outgoing()?;
            let secret = self.hop.at_first_origin && credentials.attach(&mut request, &mut self.sent).await?;
            let response = self.egress.send(request, Stakes { effect, secret }).await?;
            let token = self.sent.token.take();
            if response.status() == StatusCode::UNAUTHORIZED && token.is_some() && self.sent.rejected.is_none() {
                self.sent.rejected = token;
                continue;
            }
            let wait = retry_after(&response, retries, self.scope.deadline()).filter(|_| effect == Effect::Read);
            let Some(wait) = wait else { return Ok(response) };
            drop(response);
            self.shared.connections.clock.sleep(wait).await;
            retries += 1;
        }
    }

    async fn finish(&mut self, mut response: Response) -> Result<(fetch::Response, Option<Download>)> {
        let mut redirects = 0;
        while let Some(location) = self.location(&response)? {
            redirects += 1;
            self.scope.settings().redirects.check("the number of redirects", redirects)?;
            self.hop.redirect(response.status().as_u16(), location);
            drop(response);
            response = self.follow().await?;
        }
        self.deliver(response, redirects > 0).await
    }

    /// Each further hop passes the gate as a request of its own.
    async fn follow(&mut self) -> Result<Response> {
        let action = self.action();
        let effect = action.effect;
        let admitted = self.scope.begin(action).await?;
        let response = self.send(effect).await;
        let failure = match &response {
            Ok(response) => fetch::declined(effect, response.status().as_u16()),
            Err(error) => Some(error.clone()),
        };
        self.scope.end(admitted, failure.as_ref());
        response
    }

    /// Where a response sends the request next, if it is to be followed.
    fn location(&self, response: &Response) -> Result<Option<Url>> {
        let status = response.status().as_u16();
        if !matches!(status, 301 | 302 | 303 | 307 | 308) || self.hop.request.redirect == Redirect::Manual {
            return Ok(None);
        }
        if self.hop.request.redirect == Redirect::Error {
            return Err(Error::new(Code::Failed, format!("got a {status} redirect, and `redirect` is \"error\"")));
        }
        let Some(location) = response.headers().get(LOCATION) else { return Ok(None) };
        let location = self.hop.url.join(&String::from_utf8_lossy(location.as_bytes()));
        let mut location = location.map_err(|why| Error::new(Code::Failed, format!("an invalid redirect: {why}")))?;
        location.set_fragment(None);
        // A server that only adds a slash repeats the query, credential and all.
        if self.hop.at_first_origin && location.origin() == self.hop.url.origin() {
            remove_parameters(&mut location, &self.sent.parameters);
        }
        if self.mask().finds(location.as_str().as_bytes()) {
            return Err(handed_back());
        }
        Ok(Some(location))
    }

    async fn deliver(&self, response: Response, redirected: bool) -> Result<(fetch::Response, Option<Download>)> {
        let (status, secrets) = (response.status(), self.mask());
        let mut headers = Vec::with_capacity(response.headers().len());
        for (name, value) in response.headers() {
            if secrets.finds(name.as_ref()) || secrets.finds(value.as_bytes()) {
                return Err(handed_back());
            }
            headers.push((name.to_string(), value.as_bytes().iter().copied().map(char::from).collect()));
        }
        let length = response.content_length().and_then(|length| length.try_into().ok());
        let (body, rest) = if self.hop.request.method == "HEAD" || matches!(status.as_u16(), 204 | 205 | 304) {
            (Chunk { bytes: Default::default(), last: true }, None)
        } else {
            self.check_readable(&response)?;
            let mut download = Download::new(response, Arc::clone(self.scope.settings()), secrets)?;
            let start = download.start().await?;
            let rest = (!start.last).then_some(download);
            (start, rest)
        };
        let (status_text, url) = (status.canonical_reason().unwrap_or_default().into(), self.hop.url.to_string());
        Ok((fetch::Response { status: status.as_u16(), status_text, url, redirected, headers, body, length }, rest))
    }

    /// Decoding removes `Content-Encoding`. A body that was not decoded could hide a credential.
    fn check_readable(&self, response: &Response) -> Result<()> {
        let mut codings = response.headers().get_all(CONTENT_ENCODING).iter();
        let is_encoded =
            codings.any(|coding| !coding.is_empty() && !coding.as_bytes().eq_ignore_ascii_case(b"identity"));
        if is_encoded && !self.sent.secrets.is_empty() {
            return Err(Error::new(Code::Denied, "the response's encoding cannot be checked for the credential sent"));
        }
        Ok(())
    }
}
