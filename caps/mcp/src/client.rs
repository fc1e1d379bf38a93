//! Requests to a connected server: progress, cancellation, further rounds and pages.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{
        ClientCapabilities, ClientConfig, CustomRequest, DEFAULT_MRTR_MAX_ROUNDS, Implementation, InputRequest,
        InputRequests, ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerCapabilities, ServerResult,
    },
    service::{NotificationContext, PeerRequestOptions, RequestHandle, RunningService},
};
use serde_json::{Map, Value, json};
use switchboard_caps::{Code, Error, host::progress::Note, provider::Scope};

use crate::fault::Fault;

/// Pages in one listing.
const MAX_PAGES: usize = 1000;
/// The pause before asking again when a server wants nothing but another round.
const ROUND_PAUSE: Duration = Duration::from_millis(100);

pub struct Client(pub RunningService<RoleClient, Listener>);

/// Takes what a server sends of its own accord. It offers the server nothing: no model, no roots, no person.
#[derive(Default)]
pub struct Listener {
    calls: Mutex<HashMap<ProgressToken, Arc<dyn Scope>>>,
    tools_changed: AtomicBool,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let identity = Implementation::new("switchboard", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), identity)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, update: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        if let Some(scope) = self.calls.lock().get(&update.progress_token) {
            let message = update.message.unwrap_or_default();
            scope.progress(Note { message, done: Some(update.progress), total: update.total });
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.store(true, Ordering::Relaxed);
    }
}

impl Client {
    pub fn capabilities(&self) -> ServerCapabilities {
        self.0.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default()
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_transport_closed()
    }

    /// Whether the server has announced a change of its tools since this was last asked.
    pub fn take_tools_changed(&self) -> bool {
        self.0.service().tools_changed.swap(false, Ordering::Relaxed)
    }

    /// Sends a request and returns its complete result. Dropping the future cancels it at the server.
    pub async fn request(&self, scope: &Arc<dyn Scope>, method: &str, params: &Value) -> Result<Value, Fault> {
        let mut round = params.clone();
        for _ in 0..DEFAULT_MRTR_MAX_ROUNDS {
            let wanted = match self.exchange(scope, method, round).await? {
                ServerResult::InputRequiredResult(wanted) => wanted,
                result => return Ok(json!(result)),
            };
            round = params.clone();
            if let Some(state) = wanted.request_state {
                round["requestState"] = state.into();
            }
            match wanted.input_requests.filter(|requests| !requests.is_empty()) {
                Some(requests) => round["inputResponses"] = decline(scope, requests)?.into(),
                None => tokio::time::sleep(ROUND_PAUSE).await,
            }
        }
        Err(ServiceError::InputRequiredRoundsExceeded { max_rounds: DEFAULT_MRTR_MAX_ROUNDS }.into())
    }

    /// The items under `field` of every page.
    pub async fn list(&self, scope: &Arc<dyn Scope>, method: &str, field: &str) -> Result<Vec<Value>, Fault> {
        let (mut items, mut bytes, mut params) = (Vec::new(), 0, json!({}));
        let (mut cursors, mut seen) = (HashSet::new(), HashSet::new());
        while cursors.len() < MAX_PAGES {
            let mut page = self.request(scope, method, &params).await?;
            let Some(Value::Array(found)) = page.get_mut(field).map(Value::take) else {
                return Err(Error::new(Code::Failed, format!("the server's answer to {method} has no {field}")).into());
            };
            for item in found {
                let text = item.to_string();
                bytes += text.len() as u64;
                // A server that ends on an empty cursor answers that cursor with its first page again.
                if seen.insert(text) {
                    items.push(item);
                }
            }
            scope.settings().json_size.check(&format!("the server's list of {field}"), bytes)?;
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_owned()) => params["cursor"] = cursor.into(),
                _ => return Ok(items),
            }
        }
        Err(Error::new(Code::Limit, format!("the server's {field} go past the limit of {MAX_PAGES} pages")).into())
    }

    async fn exchange(&self, scope: &Arc<dyn Scope>, method: &str, params: Value) -> Result<ServerResult, Fault> {
        let request = CustomRequest::new(method, Some(params)).into();
        let handle = self.0.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let listener = self.0.service();
        let token = handle.progress_token.clone();
        listener.calls.lock().insert(token.clone(), scope.clone());
        let mut pending = Pending { listener, token, unanswered: None };
        let answer = (&mut pending.unanswered.insert(handle).rx).await;
        pending.unanswered = None;
        Ok(answer.unwrap_or(Err(ServiceError::TransportClosed))?)
    }
}

/// A request in flight.
struct Pending<'a> {
    listener: &'a Listener,
    token: ProgressToken,
    unanswered: Option<RequestHandle<RoleClient>>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.listener.calls.lock().remove(&self.token);
        if let Some(handle) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(handle.cancel(Some("the caller stopped waiting".into())));
        }
    }
}

/// Nobody is there to answer a server's questions, and agreeing on a person's behalf would be worse than declining.
fn decline(scope: &Arc<dyn Scope>, requests: InputRequests) -> Result<Map<String, Value>, Error> {
    let answer = |(key, request)| match request {
        InputRequest::Elicitation(_) => {
            scope.log().line("declined a question that the server asked during a call");
            Ok((key, json!({ "action": "decline" })))
        }
        InputRequest::ListRoots(_) => Ok((key, json!({ "roots": [] }))),
        _ => Err(Error::new(Code::Unsupported, "the server asked to use a language model, and Switchboard has none")),
    };
    requests.into_iter().map(answer).collect()
}
