//! The queue from which JavaScript pulls its work, and the calls that it has yet to answer.

use std::{
    cell::RefCell,
    collections::HashMap,
    rc::Rc,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use deno_core::{OpState, op2};
use serde::Serialize;
use switchboard_caps::{
    Code, Error, Json, Payload, Result,
    settings::Settings,
    worker::{Handles, Invocation, Program, WorkerResponse},
};
use tokio::sync::{mpsc, oneshot};

use super::frame_bytes;
use crate::memory;

/// How long a worker has no call before it counts as idle, and tidies up.
const QUIET: Duration = Duration::from_millis(100);

/// The sending end of the queue, which the channel's bound on requests in flight keeps short.
#[derive(Clone)]
pub struct Jobs(mpsc::UnboundedSender<(Job, Option<Call>)>);

/// The receiving end. JavaScript waits for one job at a time.
struct Queue {
    receiver: mpsc::UnboundedReceiver<(Job, Option<Call>)>,
    tidied: bool,
}

/// What JavaScript sees of a request. `js/ops.d.ts` has its twin.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Job {
    Load { id: u32, file: String, source: String },
    Invoke { id: u32, command: String, args: Payload, config: Json, time_zone: String, virtual_time: Option<f64> },
    Cancel { id: u32 },
    Idle,
}

/// What JavaScript does not see.
struct Call {
    id: u32,
    /// Loading has none.
    handles: Option<Handles>,
    reply: oneshot::Sender<WorkerResponse>,
}

#[derive(Default)]
pub struct Calls(HashMap<u32, Call>);

impl Jobs {
    pub(super) fn attach(state: &mut OpState) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        state.put(Queue { receiver, tidied: false });
        state.put(Calls::default());
        Self(sender)
    }

    pub async fn load(&self, Program { file, source }: Program) -> WorkerResponse {
        self.run(None, |id| Job::Load { id, file, source }).await
    }

    pub async fn invoke(&self, invocation: Invocation) -> WorkerResponse {
        let Invocation { command, args, config, time_zone, virtual_time, handles } = invocation;
        self.run(Some(handles), |id| Job::Invoke { id, command, args, config, time_zone, virtual_time }).await
    }

    /// Dropping this future cancels the job.
    async fn run(&self, handles: Option<Handles>, job: impl FnOnce(u32) -> Job) -> WorkerResponse {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (reply, response) = oneshot::channel();
        self.send(job(id), Some(Call { id, handles, reply }));
        let unanswered = CancelOnDrop { jobs: self, id };
        let response = response.await.expect("a call is dropped only with its answer");
        std::mem::forget(unanswered);
        response
    }

    fn send(&self, job: Job, call: Option<Call>) {
        // The queue closes only as the process ends.
        let _ = self.0.send((job, call));
    }
}

struct CancelOnDrop<'a> {
    jobs: &'a Jobs,
    id: u32,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.jobs.send(Job::Cancel { id: self.id }, None);
    }
}

impl Queue {
    async fn next(&mut self, is_idle: impl Fn() -> bool) -> (Job, Option<Call>) {
        loop {
            tokio::select! {
                biased;
                next = self.receiver.recv() => {
                    self.tidied = false;
                    return next.expect("the service lasts as long as the process");
                }
                () = tokio::time::sleep(QUIET), if !self.tidied => self.tidied = is_idle(),
            }
            if self.tidied {
                memory::release();
                return (Job::Idle, None);
            }
        }
    }
}

impl Calls {
    /// `None` once the call is answered.
    pub fn handles(&self, id: u32) -> Option<&Handles> {
        self.0.get(&id)?.handles.as_ref()
    }
}

#[op2]
#[serde]
pub async fn op_next_job(state: Rc<RefCell<OpState>>) -> Job {
    let mut queue: Queue = state.borrow_mut().take();
    let (job, call) = queue.next(|| state.borrow().borrow::<Calls>().0.is_empty()).await;
    let mut state = state.borrow_mut();
    state.put(queue);
    state.borrow_mut::<Calls>().0.extend(call.map(|call| (call.id, call)));
    job
}

#[op2]
pub fn op_answer(state: &mut OpState, id: u32, #[serde] response: WorkerResponse) {
    // An allocation that failed on the way here may have left the answer incomplete.
    memory::exit_if_exhausted();
    let Some(call) = state.borrow_mut::<Calls>().0.remove(&id) else { return };
    let response = match (check_limits(&response, state.borrow()), response) {
        (Ok(()), response) => response,
        (Err(limit), WorkerResponse::Load(_)) => WorkerResponse::Load(Err(limit)),
        (Err(limit), _) => WorkerResponse::Invoke(Err(limit)),
    };
    // Nobody waits for the answer to a cancelled call.
    let _ = call.reply.send(response);
}

/// A frame past its limit would end the channel, and every other call with it.
fn check_limits(response: &WorkerResponse, settings: &Settings) -> Result<()> {
    if let WorkerResponse::Invoke(Ok(result)) = response {
        result.check_limits("the result", settings)?;
    }
    if frame_bytes(response) > settings.call_frame_bytes() {
        return Err(settings.json_size.exceeded("the result"));
    }
    Ok(())
}

/// Throws unless the text is one of the closed list of codes.
#[op2]
pub fn op_check_code(#[serde] _code: Code) {}

#[op2]
#[serde]
pub fn op_out_of_memory(state: &OpState) -> Error {
    state.borrow::<Settings>().worker_memory.exceeded("the plugin")
}
