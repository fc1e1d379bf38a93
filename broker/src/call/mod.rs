//! One call, from the gate to its record.
//!
//! Invariant: every call, whoever makes it, goes through [`Kernel::call`], and no answer leaves it
//! before the record is flushed.

mod host;
mod live;
mod run;
mod scope;
pub mod summary;
mod trail;

use std::{sync::Arc, time::Instant};

pub use host::answer_host_call;
pub use live::{LiveCall, Purpose, Running};
pub use run::{Ended, time_limit};
use serde_json::Value;
use switchboard_caps::{
    Code, Error, Payload, Result,
    audit::{Caller, Kind, Outcome, Record},
    control::{Call, Reply},
    host::progress::Note,
    text::clip,
};
use switchboard_manifests::{Command, Digest};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
pub use trail::Trace;

use crate::{
    Kernel,
    audit::{Retention, conclude, new_record},
    gate::{self, Question, Verdict},
    idempotency::Claim,
    plugins::Instance,
};

const MAX_NAME_BYTES: usize = 200;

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

/// What the gate makes of a call that it does not refuse.
enum Admission {
    Run {
        instance: Arc<Instance>,
        approved: bool,
        claim: Option<Claim>,
    },
    /// Its idempotency key has been used: this is the answer that it got then.
    Replay(Result<Reply>),
    Held(String),
}

impl Kernel {
    /// Dropping the future cancels the call, which still gets its record.
    pub async fn call(self: &Arc<Self>, origin: Origin, call: Call) -> Result<Reply> {
        self.check_not_stopping()?;
        let cancelled = CancellationToken::new();
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let (caller, wait) = (origin.caller.clone(), call.options.wait);
        let (answer, held) =
            crate::joined(self.tasks.spawn(Arc::clone(self).gate(origin, call, cancelled)).await.map(Ok))?;
        match held.zip(wait) {
            Some((id, wait)) => self.approvals.wait(Some(&caller), &id, wait).await,
            None => answer,
        }
    }

    /// Gives the answer, and the approval's id if the call is held for one.
    async fn gate(
        self: Arc<Self>,
        origin: Origin,
        call: Call,
        cancelled: CancellationToken,
    ) -> (Result<Reply>, Option<String>) {
        let mut record = new_record(Kind::Call, &origin.caller, None, &clip(&call.command, MAX_NAME_BYTES));
        (record.cause, record.dry_run) = (origin.cause, call.options.dry_run);
        let answer = match self.admit(&origin, &call, &mut record).await {
            Ok(Admission::Run { instance, approved, claim }) => {
                let (retention, Ended { result, record }) =
                    self.run(instance, origin, call, approved, record, &cancelled).await;
                let wrote = record.steps.iter().any(|step| step.write && step.outcome != Outcome::Denied);
                let kept = claim.map_or(Ok(()), |claim| claim.settle(record.id, &result));
                let answer = self.answer(retention, record, result).await;
                match kept.and(self.audit.check()) {
                    Err(error) if wrote => Err(Error { code: Code::OutcomeUnknown, ..error }),
                    _ => answer,
                }
            }
            Ok(Admission::Replay(first)) => {
                let mut record = conclude(record, None);
                record.cause = first.as_ref().map_or_else(|error| error.audit, |reply| Some(reply.audit));
                (record.outcome, record.reason) = (Outcome::Skipped, Some("its idempotency key had been used".into()));
                self.audit.write(Retention::Routine, record).await.and(first)
            }
            Ok(Admission::Held(id)) => {
                let error = crate::approvals::still_pending(&id);
                let answer = self.answer(Retention::Routine, conclude(record, Some(&error)), Err(error)).await;
                return (answer, Some(id).filter(|_| self.audit.check().is_ok()));
            }
            Err(error) => self.answer(Retention::Routine, conclude(record, Some(&error)), Err(error)).await,
        };
        (answer, None)
    }

    async fn admit(self: &Arc<Self>, origin: &Origin, call: &Call, record: &mut Record) -> Result<Admission> {
        self.audit.check()?;
        record.plugin = Some(clip(&call.instance, MAX_NAME_BYTES).into_owned());
        let instance = self.plugins.find(&call.instance)?;
        let id = &instance.id;
        (record.plugin, record.instance) = (Some(id.plugin().to_string()), Some(id.name().to_owned()));
        record.digest = Some(instance.digest.to_string());

        // Arguments are kept only when every secret that they might hold is known.
        let can_mask = self.secrets.load(id).await.is_ok();
        let mask = self.secrets.mask(id);
        record.command = Some(mask.clip(&call.command, MAX_NAME_BYTES));
        record.caller.label = origin.caller.label.as_ref().map(|label| mask.clip(label, MAX_NAME_BYTES));
        let command = instance.command(&call.command).map_err(|error| mask.error(error))?;
        record.write = command.write;
        let args = self.check_arguments(command, &call.args).map_err(|error| mask.error(error));
        let is_keyed = call.options.idempotency_key.is_some() && command.write && !call.options.dry_run;
        let fingerprint = args.as_ref().ok().filter(|_| is_keyed).map(|args| self::fingerprint(call, args));
        let args = args.map(|args| record.args = can_mask.then(|| summary::arguments(command, args, &mask)));

        let policies = self.policies()?;
        let policy = policies.of(id);
        let question = instance.question(&call.command, command.write);
        let verdict = gate::decide(
            &policy,
            Question { dry_run: call.options.dry_run, reads_only: origin.reads_only, ..question },
        );
        record.rule = Some(verdict.rule().into());
        if let Verdict::Refuse(_, refusal) = verdict {
            return Err(refusal);
        }
        args?;
        instance.check_config()?;

        let claim = match call.options.idempotency_key.as_ref().zip(fingerprint) {
            None => None,
            Some((key, fingerprint)) => match self.idempotency.claim(id, &origin.caller, key, fingerprint).await? {
                Ok(claim) => Some(claim),
                Err(first) => return Ok(Admission::Replay(first)),
            },
        };
        let approval = origin
            .approval
            .clone()
            .or_else(|| self.approvals.standing(&instance, &policy, &origin.caller, &call.command));
        match (verdict, &approval) {
            (Verdict::Ask(_), Some(id)) => record.rule = Some(format!("approval {id}")),
            (Verdict::Ask(_), None) => return self.hold(&instance, &policy, origin, call, record).map(Admission::Held),
            _ => {}
        }
        self.rates
            .take(id, &policy, &call.command, self.wiring.clock.now())
            .inspect_err(|_| record.rule = Some("policy limit".into()))?;
        claim.as_ref().map(|claim| claim.start(&self.settings())).transpose()?;
        Ok(Admission::Run { approved: approval.is_some(), instance, claim })
    }

    pub(crate) fn check_arguments(&self, command: &Command, args: &Payload) -> Result<Value> {
        args.check_limits("the arguments", &self.settings())?;
        let invalid = |why: String| Error::new(Code::InvalidArguments, format!("invalid arguments: {why}"));
        let value: Value = args.json.parse()?;
        if !value.is_object() {
            return Err(invalid("they must be a JSON object".into()));
        }
        if let Some(file) = args.files.iter().find(|file| !value.pointer(&file.pointer).is_some_and(Value::is_string)) {
            return Err(invalid(format!("there is no place for a file at {:?}", clip(&file.pointer, MAX_NAME_BYTES))));
        }
        let hint = "the command's --help shows what it takes";
        command.input.validate(&value).map_err(|problems| invalid(problems.to_string()).hint(hint))?;
        Ok(value)
    }

    async fn run(
        self: &Arc<Self>,
        instance: Arc<Instance>,
        origin: Origin,
        call: Call,
        approved: bool,
        record: Record,
        cancelled: &CancellationToken,
    ) -> (Retention, Ended) {
        let Call { command: name, args, options, .. } = call;
        let (manifest, settings) = (Arc::clone(&instance.manifest), self.settings());
        let command = &manifest.commands[&name];
        let (time, out_of_time) = time_limit(&settings.call_timeout, command.timeout, options.timeout);
        let (dry_run, prefers_text) = (options.dry_run, options.prefers_text);
        let purpose = Purpose::Command { name: name.clone(), write: command.write, dry_run, approved, prefers_text };
        let live = LiveCall::new(self, instance, origin, purpose, Instant::now() + time, record);
        let mut ended = live.supervise(live.run_command(name, args), cancelled, out_of_time).await;
        if let Ok(result) = &ended.result {
            ended.record.receipt = summary::receipt(command, &result.json, &live.mask());
        }
        (live.retention(), ended)
    }

    async fn answer(self: &Arc<Self>, retention: Retention, record: Record, result: Result<Payload>) -> Result<Reply> {
        let audit = self.audit.write(retention, record).await?;
        self.prune_if_oversized();
        result.map(|result| Reply { result, audit }).map_err(|error| Error { audit: Some(audit), ..error })
    }
}

/// Equal for calls that ask the same thing, in whatever order their arguments are written.
pub fn fingerprint(call: &Call, args: &Value) -> Digest {
    let mut args = args.clone();
    args.sort_all_objects();
    let files: Vec<_> = call.args.files.iter().map(|it| (&it.pointer, &it.media_type, Digest::of(&it.bytes))).collect();
    Digest::of(switchboard_caps::Json::of(&(&call.command, args, files, call.options.dry_run)).0.as_bytes())
}
