//! Holding a call for approval, and what the operator's decision does.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use switchboard_caps::{
    Code, Error, Result,
    approval::{Approval, FileSummary, State},
    audit::{Caller, Record},
    control::{Call, CallOptions},
    limits::MAX_MESSAGE_BYTES,
    operator::Decision,
    policy::Policy,
    random_bytes,
    text::clip,
};
use switchboard_manifests::Digest;

use super::{Request, terms};
use crate::{
    Kernel,
    audit::Retention,
    call::{Origin, fingerprint},
    kept::{self, KeptAnswer, KeptPayload},
    plugins::Instance,
};

const MAX_OPEN: usize = 128;
/// With those that are over, which make way oldest first.
const MAX_REQUESTS: usize = 256;
const MAX_TOTAL_BYTES: usize = 256 << 20;
/// A person has to read them.
const MAX_ARGUMENT_BYTES: usize = 256 << 10;
const MAX_ANSWER_BYTES: usize = 80 << 20;
const MAX_STANDING: Duration = Duration::from_secs(30 * 24 * 3600);

impl Kernel {
    /// Gives the request's id, which is the same when an open request is repeated.
    pub(crate) fn hold(
        &self,
        instance: &Instance,
        policy: &Policy,
        origin: &Origin,
        call: &Call,
        record: &mut Record,
    ) -> Result<String> {
        if call.args.json.0.len() > MAX_ARGUMENT_BYTES {
            let message = format!("a call that needs approval is limited to {MAX_ARGUMENT_BYTES} bytes of arguments");
            return Err(Error::new(Code::Limit, message));
        }
        let mut args = call.args.json.parse()?;
        let (fingerprint, terms) = (fingerprint(call, &mut args), terms(instance, policy));
        self.approvals.remove_where(Request::has_expired)?;
        let is_repeat = |it: &&Request| {
            (&it.approval.instance, &it.fingerprint, &it.terms) == (&instance.id, &fingerprint, &terms)
                && it.idempotency_key == call.options.idempotency_key
                && it.is_for(Some(&origin.caller))
                && it.is_open()
        };
        if let Some(first) = self.approvals.requests.lock().values().find(is_repeat) {
            record.cause = Some(first.approval.audit);
            return Ok(first.approval.id.clone());
        }
        self.make_room(kept::size(&call.args))?;

        let (id, requested) = (hex::encode(random_bytes::<5>()), Timestamp::now());
        record.id = self.audit.begin(Retention::Routine, record.clone());
        let summarise = |it: &switchboard_caps::File| FileSummary {
            name: clip(&it.name, MAX_MESSAGE_BYTES).into_owned(),
            size: it.bytes.len() as u64,
            sha256: Digest::of(&it.bytes),
        };
        let approval = Approval {
            id: id.clone(),
            state: State::Pending,
            instance: instance.id.clone(),
            command: call.command.clone(),
            write: record.write,
            dry_run: call.options.dry_run,
            args,
            files: call.args.files.iter().map(summarise).collect(),
            caller: origin.caller.clone(),
            requested,
            expires: requested + self.settings().approval_expiry.duration(),
            standing_until: None,
            reason: None,
            audit: record.id,
        };
        let bytes = self.approvals.save_body(&id, &KeptPayload::new(&call.args))?;
        let (CallOptions { idempotency_key, timeout, prefers_text, .. }, reads_only) =
            (call.options.clone(), origin.reads_only);
        let request =
            Request { approval, fingerprint, terms, reads_only, idempotency_key, timeout, prefers_text, bytes };
        self.approvals.save(request)?;
        (self.wiring.notify)(&format!("{} {} needs approval: {id}", instance.id, call.command));
        Ok(id)
    }

    fn make_room(&self, needed: usize) -> Result<()> {
        loop {
            let requests = self.approvals.requests.lock();
            let bytes = needed + requests.values().map(|it| it.bytes).sum::<usize>();
            let has_open_place = requests.values().filter(|it| it.is_open()).count() < MAX_OPEN;
            if has_open_place && requests.len() < MAX_REQUESTS && bytes <= MAX_TOTAL_BYTES {
                return Ok(());
            }
            let over = requests.values().filter(|it| has_open_place && !it.is_open());
            let Some(oldest) = over.min_by_key(|it| it.approval.expires).map(|it| it.approval.id.clone()) else {
                let message = format!("waiting requests are limited to {MAX_OPEN}, and to {MAX_TOTAL_BYTES} bytes");
                return Err(Error::new(Code::Limit, message).hint("see `switchboard approvals list`"));
            };
            drop(requests);
            self.approvals.remove_where(|it| it.approval.id == oldest)?;
        }
    }

    pub(crate) fn pending_approval(&self, id: &str) -> Result<Approval> {
        let approval = self.approvals.find(None, id)?.approval;
        match approval.state {
            State::Pending => Ok(approval),
            _ => Err(Error::new(Code::Conflict, format!("request {id} has already been decided"))),
        }
    }

    /// Withdraws a request that waits, or ends one that was approved for a time.
    pub(crate) fn cancel_approval(&self, caller: Option<&Caller>, id: &str) -> Result<Approval> {
        let approval = self.approvals.find(caller, id)?.approval;
        if !self.approvals.end_standing(|it| it.id == id)? {
            self.pending_approval(id)?;
            self.approvals.remove_where(|it| it.approval.id == id)?;
        }
        Ok(approval)
    }

    pub(crate) fn decide_approval(self: &Arc<Self>, id: &str, decision: Decision) -> Result<()> {
        self.pending_approval(id)?;
        let mut request = self.approvals.find(None, id)?;
        // The caller gets as long to collect the answer as the operator had to give it.
        request.approval.expires = Timestamp::now() + self.settings().approval_expiry.duration();
        match decision {
            Decision::Deny { reason } => {
                request.approval.state = State::Denied;
                request.approval.reason = reason.map(|reason| clip(&reason, MAX_MESSAGE_BYTES).into_owned());
                self.approvals.save(request)
            }
            Decision::Approve { lasting } => self.approve(request, lasting),
        }
    }

    fn approve(self: &Arc<Self>, mut request: Request, lasting: Option<Duration>) -> Result<()> {
        if lasting.is_some_and(|time| time > MAX_STANDING) {
            return Err(Error::new(Code::Usage, "an approval can last 30 days at most"));
        }
        let Approval { id, instance, command, caller, audit, .. } = request.approval.clone();
        let now = self.plugins.find(&instance.to_string())?;
        if terms(&now, &self.policies()?.of(&instance)) != request.terms {
            let message = format!("{instance}, its settings or its policy have changed since request {id} was made");
            return Err(Error::new(Code::Conflict, message).hint("deny it, and have the caller ask again"));
        }
        let args = self.approvals.body::<KeptPayload>(&id)?.into_payload()?;
        let options = CallOptions {
            dry_run: request.approval.dry_run,
            timeout: request.timeout,
            prefers_text: request.prefers_text,
            idempotency_key: request.idempotency_key.clone(),
            ..Default::default()
        };
        let call = Call { instance: instance.to_string(), command, args, options };
        let origin = Origin {
            caller,
            cause: Some(audit),
            reads_only: request.reads_only,
            progress: None,
            approval: Some(id.clone()),
        };

        request.approval.state = State::Running;
        request.approval.standing_until = lasting.map(|time| Timestamp::now() + time);
        request.approval.expires = request.approval.expires.max(request.approval.standing_until.unwrap_or_default());
        self.approvals.save(request)?;
        let kernel = Arc::clone(self);
        self.tasks.spawn(async move {
            let answer = kernel.call(origin, call).await;
            let audit = answer.as_ref().map_or_else(|error| error.audit.unwrap_or(0), |reply| reply.audit);
            let kept = KeptAnswer::new(audit, &answer.map(|reply| reply.result), MAX_ANSWER_BYTES);
            let db = kernel.db.clone();
            let stored = async {
                kernel.approvals.finish(&id, kept)?;
                crate::blocking(move || db.flush().map_err(crate::store::failed)).await
            };
            if let Err(error) = stored.await {
                tracing::error!("the answer to request {id} was lost: {error}");
            }
        });
        Ok(())
    }
}
