//! The one op through which JavaScript makes every host call.
//!
//! A request is the serde form of [`HostRequest`], so a new capability needs no code here.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use deno_core::{OpState, op2};
use switchboard_caps::{
    Code, Error, Result,
    host::{HostAnswer, HostCall, HostRequest},
    settings::Settings,
    wire,
};
use tokio::sync::oneshot;

use super::{frame_bytes, jobs::Calls};
use crate::memory;

/// tarpc needs a deadline. This one is later than any call's, which is the broker's to enforce.
const DEADLINE: Duration = Duration::from_secs(7 * 24 * 3600);

pub type Broker = tarpc::client::Channel<HostCall, HostAnswer>;

/// The requests in flight, by the ids that JavaScript gave them. Dropping a sender aborts its request.
#[derive(Default)]
pub struct Requests(HashMap<u32, oneshot::Sender<()>>);

#[op2]
#[serde]
pub async fn op_request(state: Rc<RefCell<OpState>>, call: u32, id: u32, #[serde] request: HostRequest) -> Answer {
    // An allocation that failed on the way here may have left the request incomplete.
    memory::exit_if_exhausted();
    let (keep, aborted) = oneshot::channel();
    state.borrow_mut().borrow_mut::<Requests>().0.insert(id, keep);
    let answer = tokio::select! {
        biased;
        _ = aborted => Err(Error::new(Code::Cancelled, "the call ended before the host answered")),
        answer = send(&state, call, request) => answer,
    };
    state.borrow_mut().borrow_mut::<Requests>().0.remove(&id);
    Answer(answer)
}

/// Keeps `op2` from taking a refusal for the op's own failure, which would lose its code.
#[derive(serde::Serialize)]
pub struct Answer(HostAnswer);

#[op2(fast)]
pub fn op_abort_request(state: &mut OpState, id: u32) {
    state.borrow_mut::<Requests>().0.remove(&id);
}

async fn send(state: &RefCell<OpState>, call: u32, request: HostRequest) -> HostAnswer {
    let host_call = with_handle(&state.borrow(), call, request)?;
    let broker = state.borrow().borrow::<Broker>().clone();
    let answer = broker.call(wire::within(DEADLINE), host_call).await;
    answer.map_err(|error| Error::new(Code::Internal, format!("the daemon did not answer: {error}")))?
}

fn with_handle(state: &OpState, call: u32, request: HostRequest) -> Result<HostCall> {
    let handles = state.borrow::<Calls>().handles(call).ok_or_else(|| {
        Error::new(Code::Denied, "this `host` belongs to a call that has ended")
            .hint("use the `host` that each command is given, and keep none for later")
    })?;
    let host_call = HostCall { handle: handles.for_capability(request.capability()), request };
    let settings = state.borrow::<Settings>();
    if frame_bytes(&host_call) > settings.host_frame_bytes() {
        return Err(settings.json_size.exceeded("a request to the host"));
    }
    Ok(host_call)
}

/// Reads a delay such as `5m` as the broker does. Anything else is not a number.
#[op2(fast)]
pub fn op_milliseconds(#[string] text: &str) -> f64 {
    humantime::parse_duration(text.trim()).map_or(f64::NAN, |delay| delay.as_millis() as f64)
}
