//! One call, from the gate to its record.
//!
//! Invariant: every call, whoever makes it, goes through [`Kernel::call`], and no answer leaves it
//! before the record is flushed.

mod admit;
mod host;
mod live;
mod run;
mod scope;
pub mod summary;
mod trail;

use std::{sync::Arc, time::Instant};

pub use admit::fingerprint;
use admit::{Admission, Permit};
pub use host::answer_host_call;
pub use live::{LiveCall, Purpose, Running};
pub use run::{Ended, time_limit};
use switchboard_caps::{
    Code, Error, Payload, Result,
    audit::{Caller, Kind, Outcome, Record},
    control::{Call, Reply},
    host::progress::Note,
    limits::MAX_NAME_BYTES,
    text::clip,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
pub use trail::Trace;

use crate::{
    Kernel,
    approvals::still_pending,
    audit::{Retention, conclude, new_record},
};

/// Where a call comes from, and the limits that come with it.
#[derive(Clone, Default)]
pub struct Origin {
    pub caller: Caller,
    /// The audit record that led to it.
    pub cause: Option<u64>,
    pub reads_only: bool,
    pub progress: Option<watch::Sender<Note>>,
    /// The approval that lets this very call past `policy ask`.
    pub(crate) approval: Option<String>,
}

enum Answer {
    Final(Result<Reply>),
    Held { approval: String, refusal: Result<Reply> },
}

impl Kernel {
    /// Dropping the future cancels the call, which still gets its record.
    pub async fn call(self: &Arc<Self>, origin: Origin, call: Call) -> Result<Reply> {
        self.check_not_stopping()?;
        let cancelled = CancellationToken::new();
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let waiter = call.options.wait.map(|wait| (origin.caller.clone(), wait));
        let task = self.tasks.spawn(Box::pin(Arc::clone(self).pass_gate(origin, call, cancelled)));
        match (crate::joined(task.await.map(Ok))?, waiter) {
            (Answer::Held { approval, .. }, Some((caller, wait))) => {
                self.audit.check()?;
                self.approvals.wait(Some(&caller), &approval, wait).await
            }
            (Answer::Held { refusal: answer, .. } | Answer::Final(answer), _) => answer,
        }
    }

    async fn pass_gate(self: Arc<Self>, origin: Origin, call: Call, cancelled: CancellationToken) -> Answer {
        let mut record = new_record(Kind::Call, &origin.caller, None, &clip(&call.command, MAX_NAME_BYTES));
        (record.cause, record.dry_run) = (origin.cause, call.options.dry_run);
        // Admission can wait for the keychain, or for a running call that has the same idempotency key.
        let settings = self.settings();
        let (time, out_of_time) = time_limit(&settings.call_timeout, None, call.options.timeout);
        let admission = tokio::time::timeout(time, self.admit(&origin, &call, &mut record)).await;

        Answer::Final(match admission.unwrap_or_else(|_| Err(out_of_time())) {
            Ok(Admission::Run(permit)) => self.run(permit, origin, call, record, &cancelled).await,
            Ok(Admission::Replay(first)) => {
                let mut record = conclude(record, None);
                record.cause = first.as_ref().map_or_else(|error| error.audit, |reply| Some(reply.audit));
                (record.outcome, record.reason) = (Outcome::Skipped, Some("its idempotency key had been used".into()));
                self.record(Retention::Routine, record).await.and(first)
            }
            Ok(Admission::Held(approval)) => {
                return Answer::Held { refusal: self.refuse(record, still_pending(&approval)).await, approval };
            }
            Err(refusal) => self.refuse(record, refusal).await,
        })
    }

    async fn run(
        self: &Arc<Self>,
        Permit { instance, grant, private, approved, claim }: Permit,
        origin: Origin,
        Call { command: name, args, options, .. }: Call,
        record: Record,
        cancelled: &CancellationToken,
    ) -> Result<Reply> {
        let (manifest, settings) = (Arc::clone(&instance.manifest), self.settings());
        let command = &manifest.commands[&name];
        let (time, out_of_time) = time_limit(&settings.call_timeout, command.timeout, options.timeout);
        let (dry_run, prefers_text) = (options.dry_run, options.prefers_text);
        let purpose =
            Purpose::Command { name: name.clone(), write: command.write, dry_run, approved, prefers_text, private };
        let live = LiveCall::new(self, instance, origin, purpose, grant, Instant::now() + time, record);

        let Ended { result, mut record } = live.supervise(live.run_command(name, args), cancelled, out_of_time).await;
        record.receipt = result.as_ref().ok().and_then(|result| summary::receipt(command, &result.json, &live.mask()));
        let wrote = record.steps.iter().any(|step| step.write && step.outcome != Outcome::Denied);
        let kept = claim.map_or(Ok(()), |claim| claim.settle(record.id, &result));
        let answer = self.answer(live.retention(), record, result).await;
        match kept.and(self.audit.check()) {
            Err(error) if wrote => Err(Error { code: Code::OutcomeUnknown, ..error }),
            _ => answer,
        }
    }

    async fn refuse(&self, record: Record, refusal: Error) -> Result<Reply> {
        let mut record = conclude(record, Some(&refusal));
        // Before a call runs, only policy has a rate.
        if refusal.code == Code::RateLimited {
            record.outcome = Outcome::Denied;
        }
        self.answer(Retention::Routine, record, Err(refusal)).await
    }

    async fn answer(&self, retention: Retention, record: Record, result: Result<Payload>) -> Result<Reply> {
        let audit = self.record(retention, record).await?;
        result.map(|result| Reply { result, audit }).map_err(|error| Error { audit: Some(audit), ..error })
    }
}
