//! How the server reaches the daemon: on a new line for each request.
//!
//! So no line is ever stale after a restart, and the progress on a line is that of one call.

use std::time::Duration;

use futures::future::BoxFuture;
use switchboard_caps::{
    Code, Error, Result,
    control::{CallerClient, CallerRequest, CallerResponse},
    wire,
};
use tarpc::{
    client::{RpcError, stub::Stub},
    context::Context,
};

/// The daemon owns the time limit of a call. This only outlasts the longest.
const ANSWER_WAIT: Duration = Duration::from_hours(25);

pub trait Daemon: Send + Sync + 'static {
    /// Opens a line whose calls are logged as `client`'s.
    fn connect<'a>(&'a self, client: &'a str) -> BoxFuture<'a, Result<Box<dyn Line>>>;

    /// Opens a line only if that starts no daemon.
    fn connect_if_running(&self) -> BoxFuture<'_, Option<Box<dyn Line>>>;
}

/// A stub of the `Caller` service. tarpc's own trait does not promise the `Send` futures that rmcp needs.
pub trait Line: Send + Sync {
    fn call(&self, context: Context, request: CallerRequest) -> BoxFuture<'_, Result<CallerResponse, RpcError>>;
}

pub(crate) type Caller = CallerClient<OnLine>;

pub(crate) struct OnLine(Box<dyn Line>);

impl Stub for OnLine {
    type Req = CallerRequest;
    type Resp = CallerResponse;

    async fn call(&self, context: Context, request: CallerRequest) -> Result<CallerResponse, RpcError> {
        self.0.call(context, request).await
    }
}

pub(crate) fn caller(line: Box<dyn Line>) -> Caller {
    OnLine(line).into()
}

pub(crate) fn context() -> Context {
    wire::within(ANSWER_WAIT)
}

/// The answer to a request that changes nothing, so that one which is cut off can be made again.
pub(crate) fn answer<T>(reply: Result<Result<T>, RpcError>) -> Result<T> {
    reply.map_err(|_| Error::new(Code::Unreachable, "the daemon stopped before it answered").hint("try again"))?
}

/// Whether the daemon went away with nothing written. An error from a command that ran has an audit record.
pub(crate) fn is_safe_to_repeat(error: &Error) -> bool {
    error.code == Code::Unreachable && error.audit.is_none() && error.writes_done.is_none()
}
