//! One host call: its handle is looked up, its request checked and recorded, and then it is carried out.

use std::sync::Arc;

use serde_json::{Value, json};
use switchboard_caps::{
    Code, Error, Json, Result,
    audit::{Outcome, Step},
    host::{
        Action, Effect, HostAnswer, HostRequest, HostResponse, Verdict, emit::Emit, progress::Progress,
        secrets::Secrets, storage::Storage, timers::Timers,
    },
    provider::{Admitted, Session},
};
use switchboard_manifests::Capability;
use tarpc::{context::Context, server::Serve};

use super::LiveCall;
use crate::{handles::Held, services::Services};

const MAX_TARGET_BYTES: usize = 256;

pub async fn answer_host_call(held: Result<Held>, context: Context, request: HostRequest) -> HostAnswer {
    let Held { call, capability } = held?;
    let action = request.action(&call.instance.manifest, &call.instance.config);
    let checked = call.check_handle(capability, request.capability());
    let admitted = match (checked, action) {
        (Ok(()), Some(action)) => Some(call.admit(action).await?),
        (Ok(()), None) => None,
        (Err(refusal), Some(action)) => return Err(call.refuse(&action, refusal)),
        (Err(refusal), None) => {
            call.state.lock().trail.note(Some(&refusal));
            return Err(refusal);
        }
    };
    let mut step = Unanswered { call: &call, admitted };
    let answer = call.carry_out(context, request).await.map_err(|error| call.mask().error(error));
    let failure = answer.as_ref().map_or_else(|error| Some(error.clone()), HostResponse::failure);
    match step.admitted.take() {
        Some(admitted) => call.close(admitted, failure.as_ref()),
        None => call.state.lock().trail.note(failure.as_ref()),
    }
    answer
}

/// Closes a step even if the worker cancels its request, or dies, in the middle of it.
struct Unanswered<'a> {
    call: &'a LiveCall,
    admitted: Option<Admitted>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(Admitted(index)) = self.admitted.take() {
            self.call.state.lock().trail.abandon(index);
        }
    }
}

impl LiveCall {
    fn check_handle(&self, held: Option<Capability>, needed: Option<Capability>) -> Result<()> {
        let Some(needed) = needed else { return Ok(()) };
        self.kernel.policies()?;
        self.state.lock().grant.admit_capability(&self.instance.id, &self.instance.manifest, needed)?;
        match held == Some(needed) {
            true => Ok(()),
            false => Err(Error::new(Code::Denied, format!("that handle is not one for `{needed}`"))),
        }
    }

    /// Checks an action and starts its step. An outside write is on disk before this returns.
    pub(super) async fn admit(&self, action: Action) -> Result<Admitted> {
        let check = || {
            self.kernel.audit.check()?;
            let admitted = self.state.lock().grant.admit(&self.instance.id, &self.instance.manifest, &action);
            admitted.map_err(|refusal| self.refuse(&action, refusal))
        };
        check()?;
        let step = self.step(&action);
        if action.effect == Effect::Write {
            if self.is_dry_run() {
                return Err(self.stop_dry_run(step, action));
            }
            self.kernel.audit.intend(self.record_id().await?, step.clone()).await?;
            // Policy may have changed during the flush.
            check()?;
        }
        Ok(Admitted(self.state.lock().trail.begin(step)))
    }

    pub(super) fn close(&self, Admitted(index): Admitted, failure: Option<&Error>) {
        self.state.lock().trail.end(index, failure.map(|error| self.brief(error)).as_ref());
    }

    fn refuse(&self, action: &Action, refusal: Error) -> Error {
        let refusal = self.mask().error(refusal);
        self.state.lock().trail.refuse(self.step(action), &self.brief(&refusal));
        refusal
    }

    fn brief(&self, error: &Error) -> Error {
        Error::new(error.code, self.mask().clip(&error.message, MAX_TARGET_BYTES))
    }

    fn step(&self, action: &Action) -> Step {
        // An event or a timer leads to effects that running the command again would repeat.
        let has_consequences = action.effect == Effect::Internal && action.capability != Capability::Storage;
        Step {
            request: action.name(),
            target: self.mask().clip(&action.target, MAX_TARGET_BYTES),
            write: action.effect == Effect::Write || (has_consequences && self.is_write() && !self.is_dry_run()),
            outcome: Outcome::Unknown,
            reason: None,
            count: None,
        }
    }

    fn stop_dry_run(&self, step: Step, action: Action) -> Error {
        let mut preview: Value = action.preview.and_then(|json| json.parse().ok()).unwrap_or_default();
        self.mask().json(&mut preview);
        let shown = json!({ "dryRun": true, "request": step.request, "target": step.target, "preview": preview });
        let why = Error::new(Code::Cancelled, "not sent, because this is a dry run");
        self.state.lock().trail.skip(step, &why.message);
        self.stop(why.clone(), Ok(Json::of(&shown).into()));
        why
    }

    async fn carry_out(self: &Arc<Self>, context: Context, request: HostRequest) -> HostAnswer {
        let services = Services(self);
        let served = match request {
            HostRequest::Progress(it) => Progress::serve(services).serve(context, it).await.map(HostResponse::Progress),
            HostRequest::Storage(it) => Storage::serve(services).serve(context, it).await.map(HostResponse::Storage),
            HostRequest::Emit(it) => Emit::serve(services).serve(context, it).await.map(HostResponse::Emit),
            HostRequest::Timers(it) => Timers::serve(services).serve(context, it).await.map(HostResponse::Timers),
            HostRequest::Secrets(it) => Secrets::serve(services).serve(context, it).await.map(HostResponse::Secrets),
            request => return self.provide(context, request).await,
        };
        served.map_err(|error| Error::new(Code::Internal, error.to_string()))
    }

    async fn provide(self: &Arc<Self>, mut context: Context, request: HostRequest) -> HostAnswer {
        context.deadline = self.deadline;
        let session = self.session(request.capability())?;
        tokio::select! {
            answer = session.serve(context, request) => answer,
            () = self.ended() => Err(Error::new(Code::OutcomeUnknown, "the call ended before this request did")),
        }
    }

    fn session(self: &Arc<Self>, capability: Option<Capability>) -> Result<Arc<dyn Session>> {
        let (capability, provider) = self.kernel.provider(capability)?;
        if let Some((_, session)) = self.state.lock().sessions.iter().find(|(open, _)| *open == capability) {
            return Ok(Arc::clone(session));
        }
        let session = provider.open(Arc::clone(self) as _);
        self.state.lock().sessions.push((capability, Arc::clone(&session)));
        Ok(session)
    }
}
