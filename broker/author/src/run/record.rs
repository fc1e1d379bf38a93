//! Keeps what the providers answered in one call, and makes a fixture of it with no secret in it.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::future::BoxFuture;
use jiff::{Timestamp, tz::TimeZone};
use parking_lot::Mutex;
use serde_json::{Value, json};
use switchboard_caps::{
    Clock, Code, Error, File, Payload, Result, Secret,
    control::{Call, Reply},
    host::{Effect, HostAnswer, HostRequest},
    mask::{MASK, Mask},
    provider::{Provider, Scope, Session},
    settings::Settings,
};
use switchboard_fetch::{FetchProvider, Onward, Tap, cause_of};
use switchboard_manifests::{Capability, Config, InstanceId, Manifest};
use tarpc::context::Context;
use url::Url;

use super::{Providers, private};
use crate::exchange::{Body, Content, HostQuestion, headers, in_pieces};

/// They are private, or say how a body travelled and not what it is.
const LEFT_OUT: [&str; 5] = ["connection", "content-length", "keep-alive", "set-cookie", "transfer-encoding"];
/// JavaScript would round a larger integer on its way through a test.
const MAX_EXACT: f64 = (1u64 << 53) as f64;
/// A larger `writeOnly` file is withheld, but not looked for in the replies.
const MAX_SOUGHT_FILE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Recorder(Mutex<Tape>);

#[derive(Default)]
struct Tape {
    secrets: Vec<Secret>,
    call: Option<(Timestamp, Call)>,
    exchanges: Vec<Exchange>,
    outcome: Option<Result<Payload>>,
}

enum Exchange {
    Http { method: String, url: Url, reply: Result<http::Response<Bytes>> },
    Host { name: String, result: Result<Value> },
}

impl Recorder {
    /// HTTP is recorded below the rules, where a test's fake will be.
    pub fn around(self: &Arc<Self>, providers: Providers) -> Providers {
        let wrap = |(capability, inner)| match capability {
            Capability::Fetch => (capability, Arc::new(FetchProvider::tapped(self.clone(), Clock::default())) as _),
            _ => (capability, Arc::new(Recorded { recorder: Arc::clone(self), inner }) as _),
        };
        providers.into_iter().map(wrap).collect()
    }

    pub fn hide(&self, secret: Secret) {
        self.0.lock().secrets.push(secret);
    }

    pub fn begin(&self, call: &Call) {
        self.0.lock().call.get_or_insert_with(|| (Timestamp::now(), call.clone()));
    }

    pub fn end(&self, reply: &Result<Reply>) {
        self.0.lock().outcome.get_or_insert_with(|| reply.clone().map(|reply| reply.result));
    }

    fn add(&self, exchange: Exchange) {
        let mut tape = self.0.lock();
        if tape.outcome.is_none() {
            tape.exchanges.push(exchange);
        }
    }

    pub fn fixture(&self, manifest: &Manifest, config: Config) -> Result<Option<Value>> {
        let Tape { secrets, call, exchanges, outcome } = &*self.0.lock();
        let (Some((time, call)), Some(outcome)) = (call, outcome) else { return Ok(None) };
        // Its replies hold tokens, and a test starts logged in.
        let token_url = manifest.oauth2().and_then(|oauth| oauth.token_url.resolve(&config));
        let is_login = |it: &&Exchange| matches!(it, Exchange::Http { url, .. } if Some(url) == token_url.as_ref());

        let (mut config, mut args) = (Value::Object(config), Content::of(&call.args)?);
        let (mut secrets, given) = (secrets.clone(), args.value.clone());
        secrets.extend(manifest.config.iter().flat_map(|schema| private::hide(schema, &mut config)));
        let command = manifest.commands.get(&call.command);
        secrets.extend(command.into_iter().flat_map(|command| private::hide(&command.input, &mut args.value)));
        let is_private = |file: &File| args.value.pointer(&file.pointer) != given.pointer(&file.pointer);
        let sought = call.args.files.iter().filter(|it| is_private(it) && it.bytes.len() <= MAX_SOUGHT_FILE_BYTES);
        secrets.extend(sought.filter_map(|file| str::from_utf8(&file.bytes).ok()).map(|it| Secret::new(it.trim())));
        let mask = Mask::new(&secrets);
        for (saved, file) in args.files.iter_mut().zip(&call.args.files) {
            saved.body = if is_private(file) { Body::Text(MASK.into()) } else { body(&file.bytes, &mask) };
        }
        let mut fixture = json!({
            "time": null,
            "timeZone": TimeZone::system().iana_name().unwrap_or("UTC"),
            "config": config,
            "command": call.command,
            "args": args,
            "dryRun": call.options.dry_run,
            "exchanges": exchanges.iter().filter(|it| !is_login(it)).map(|it| it.json(&mask)).collect::<Value>(),
        });
        match outcome {
            Ok(result) => fixture["result"] = result.json.parse()?,
            Err(error) => fixture["error"] = brief(error),
        }
        mask.json(&mut fixture);
        // A few private digits may be in it by chance.
        fixture["time"] = format!("{time:.3}").into();
        Ok(Some(fixture))
    }
}

impl Exchange {
    fn json(&self, mask: &Mask) -> Value {
        let (mut json, reply) = match self {
            Self::Http { method, url, reply } => {
                (json!({ "fetch": format!("{method} {url}") }), reply.as_ref().map(|reply| http_reply(reply, mask)))
            }
            Self::Host { name, result } => (json!({ "host": name }), result.as_ref().map(|it| mask_bytes(it, mask))),
        };
        match reply {
            Ok(reply) => json["reply"] = reply,
            Err(error) => json["error"] = brief(error),
        }
        json
    }
}

fn http_reply(reply: &http::Response<Bytes>, mask: &Mask) -> Value {
    let mut headers = headers(reply.headers());
    headers.retain(|name, _| !LEFT_OUT.contains(&name.as_str()));
    let is_json = headers.get("content-type").is_some_and(|kind| kind.contains("json"));
    let mut json = json!({ "status": reply.status().as_u16(), "headers": headers });
    match (serde_json::from_slice(reply.body()), body(reply.body(), mask)) {
        (Ok(parsed), _) if is_json && is_exact(&parsed) => json["json"] = parsed,
        (_, Body::Text(text)) => json["text"] = text.into(),
        (_, Body::Base64(text)) => json["base64"] = text.into(),
    }
    json
}

fn is_exact(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|number| number.abs() < MAX_EXACT),
        Value::Array(items) => items.iter().all(is_exact),
        Value::Object(fields) => fields.values().all(is_exact),
        _ => true,
    }
}

/// Text is masked later. Other bytes that hold a secret are withheld whole.
fn body(bytes: &[u8], mask: &Mask) -> Body {
    match Body::of(bytes) {
        Body::Base64(_) if mask.finds(bytes) => Body::Text(MASK.into()),
        body => body,
    }
}

/// A service's bytes are a list of numbers here, in which the mask would find nothing.
fn mask_bytes(value: &Value, mask: &Mask) -> Value {
    match value {
        Value::Array(items) => {
            let bytes: Option<Vec<u8>> = items.iter().map(|item| item.as_u64()?.try_into().ok()).collect();
            match bytes.is_some_and(|bytes| mask.finds(&bytes)) {
                true => MASK.into(),
                false => items.iter().map(|item| mask_bytes(item, mask)).collect(),
            }
        }
        Value::Object(fields) => fields.iter().map(|(key, field)| (key, mask_bytes(field, mask))).collect(),
        other => other.clone(),
    }
}

fn brief(Error { code, message, hint, retry_after, .. }: &Error) -> Value {
    json!({ "code": code, "message": message, "hint": hint, "retryAfter": retry_after })
}

impl Tap for Recorder {
    fn send<'a>(
        &'a self,
        request: reqwest::Request,
        _: Effect,
        onward: Onward<'a>,
    ) -> BoxFuture<'a, Result<reqwest::Response>> {
        // A token that the broker has just obtained is known only from the header that carries it.
        let attached = request.headers().values().filter(|value| value.is_sensitive());
        let tokens = attached.filter_map(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        tokens.for_each(|token| self.hide(Secret::new(token)));
        Box::pin(async move {
            let (method, url) = (request.method().to_string(), request.url().clone());
            let (reply, passed_on) = match onward(request).await {
                Err(error) => (Err(error.clone()), Err(error)),
                Ok(response) => read_whole(response).await,
            };
            self.add(Exchange::Http { method, url, reply });
            passed_on
        })
    }
}

/// Gives the response for the fixture, and the same again for the plugin.
async fn read_whole(mut response: reqwest::Response) -> (Result<http::Response<Bytes>>, Result<reqwest::Response>) {
    let mut head = http::Response::new(());
    (*head.status_mut(), *head.headers_mut()) = (response.status(), response.headers().clone());
    let (limit, mut body) = (Settings::default().file_size, BytesMut::new());
    let broke = |error| Error::new(Code::Unavailable, format!("cannot read the response's body: {}", cause_of(&error)));
    let read = async {
        while let Some(piece) = response.chunk().await.map_err(broke)? {
            body.extend_from_slice(&piece);
            limit.check("the response's body", body.len() as u64)?;
        }
        Ok(body.freeze())
    };
    let body: Result<Bytes> = read.await;
    // The server has answered, so a body that broke off must not read as a request that was never carried out.
    let again = body
        .clone()
        .map_or_else(|it| reqwest::Body::wrap_stream(futures::stream::iter([Err::<Bytes, _>(it)])), in_pieces);
    (body.map(|body| head.clone().map(|()| body)), Ok(head.map(|()| again).into()))
}

/// A provider or one of its sessions, with what it answers kept.
struct Recorded<T: ?Sized> {
    recorder: Arc<Recorder>,
    inner: Arc<T>,
}

impl Provider for Recorded<dyn Provider> {
    fn open(&self, scope: Arc<dyn Scope>) -> Arc<dyn Session> {
        Arc::new(Recorded { recorder: Arc::clone(&self.recorder), inner: self.inner.open(scope) })
    }

    fn release(&self, instance: &InstanceId) {
        self.inner.release(instance);
    }
}

impl Session for Recorded<dyn Session> {
    fn serve(self: Arc<Self>, context: Context, request: HostRequest) -> BoxFuture<'static, HostAnswer> {
        Box::pin(async move {
            let name = HostQuestion::of(&request).name;
            let answer = Arc::clone(&self.inner).serve(context, request).await;
            let result = answer.as_ref().map_err(Clone::clone).and_then(HostQuestion::result);
            self.recorder.add(Exchange::Host { name, result });
            answer
        })
    }
}
