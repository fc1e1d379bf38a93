//! All that is checked before a call may run, in order.

use std::sync::Arc;

use serde_json::Value;
use switchboard_caps::{
    Code, Error, Json, Payload, Result,
    audit::Record,
    control::{Call, Reply},
    limits::MAX_NAME_BYTES,
    mask::Mask,
    text::clip,
};
use switchboard_manifests::{Command, Digest};

use super::{Origin, summary};
use crate::{
    Kernel,
    gate::{self, Grant, Question, Verdict},
    idempotency::Claim,
    plugins::Instance,
};

/// What the gate makes of a call that it does not refuse.
pub enum Admission {
    Run(Permit),
    /// Its idempotency key has been used: this is the answer that it got then.
    Replay(Result<Reply>),
    /// The id of the request for approval.
    Held(String),
}

pub struct Permit {
    pub instance: Arc<Instance>,
    pub grant: Grant,
    /// For the call's `writeOnly` arguments and settings.
    pub private: Mask,
    pub approved: bool,
    pub claim: Option<Claim>,
}

struct Described {
    /// Only for a write with an idempotency key.
    fingerprint: Option<Digest>,
    private: Mask,
}

impl Kernel {
    /// Fills in the record as far as it gets, so that a refusal says what was asked.
    pub(super) async fn admit(&self, origin: &Origin, call: &Call, record: &mut Record) -> Result<Admission> {
        self.audit.check()?;
        record.plugin = Some(clip(&call.instance, MAX_NAME_BYTES).into_owned());
        let instance = self.plugins.find(&call.instance)?;
        let described = self.describe(&instance, call, record).await?;
        let (id, name) = (&instance.id, call.command.as_str());

        let policies = self.policies()?;
        let policy = policies.of(id);
        let (dry_run, reads_only) = (call.options.dry_run, origin.reads_only);
        let verdict = gate::decide(&policy, Question { dry_run, reads_only, ..instance.question(name, record.write) });
        record.rule = Some(verdict.rule().into());
        if let Verdict::Refuse(_, refusal) = verdict {
            return Err(refusal);
        }
        let Described { fingerprint, private } = described?;
        instance.check_config()?;

        let claim = match call.options.idempotency_key.as_ref().zip(fingerprint) {
            None => None,
            Some((key, fingerprint)) => match self.idempotency.claim(id, &origin.caller, key, fingerprint).await? {
                Ok(claim) => Some(claim),
                Err(first) => return Ok(Admission::Replay(first)),
            },
        };
        let standing = || self.approvals.standing(&instance, &policy, &origin.caller, name);
        let approval = origin.approval.clone().or_else(standing);
        match (verdict, &approval) {
            (Verdict::Ask(_), Some(id)) => record.rule = Some(format!("approval {id}")),
            (Verdict::Ask(_), None) => return self.hold(&instance, &policy, origin, call, record).map(Admission::Held),
            _ => {}
        }
        let counted = self.rates.take(id, &policy, name, self.wiring.clock.now());
        counted.inspect_err(|_| record.rule = Some("policy limit".into()))?;
        claim.as_ref().map(|claim| claim.start(&self.settings())).transpose()?;
        let grant = Grant::new(&policy, record.write);
        Ok(Admission::Run(Permit { instance, grant, private, approved: approval.is_some(), claim }))
    }

    /// Puts what was asked in the record. The inner error is about the arguments, which a refusal comes before.
    async fn describe(&self, instance: &Instance, call: &Call, record: &mut Record) -> Result<Result<Described>> {
        let id = &instance.id;
        (record.plugin, record.instance) = (Some(id.plugin().to_string()), Some(id.name().to_owned()));
        record.digest = Some(instance.digest.to_string());

        // Arguments are kept only when every secret that they might hold is known.
        let can_mask = self.secrets.load(id).await.is_ok();
        let mask = self.secrets.mask(id);
        record.command = Some(mask.clip(&call.command, MAX_NAME_BYTES));
        record.caller.label = record.caller.label.as_ref().map(|label| mask.clip(label, MAX_NAME_BYTES));
        let command = instance.command(&call.command).map_err(|error| mask.error(error))?;
        record.write = command.write;

        let is_keyed = call.options.idempotency_key.is_some() && command.write && !call.options.dry_run;
        Ok(self.check_arguments(command, &call.args).map_err(|error| mask.error(error)).map(|mut args| {
            let fingerprint = is_keyed.then(|| fingerprint(call, &mut args));
            let private = Mask::of_private(command.input.mask_write_only(&mut args)).and(&instance.private);
            record.args = can_mask.then(|| summary::capped(&args, &mask.clone().and(&private)));
            Described { fingerprint, private }
        }))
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
}

/// Equal for calls that ask the same thing, in whatever order their arguments are written. It sorts `args`.
pub fn fingerprint(call: &Call, args: &mut Value) -> Digest {
    args.sort_all_objects();
    let files: Vec<_> = call.args.files.iter().map(|it| (&it.pointer, &it.media_type, Digest::of(&it.bytes))).collect();
    Digest::of(Json::of(&(&call.command, args, files, call.options.dry_run)).0.as_bytes())
}
