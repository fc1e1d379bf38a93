//! A call while it runs: what it may still do, and what it has done.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;
use switchboard_caps::{
    Code, Error, Json, Payload, Result, audit::Record, mask::Mask, policy::Policy, provider::Session,
    settings::Settings,
};
use switchboard_manifests::Capability;
use tokio::sync::SetOnce;

use super::{Origin, trail::Trail};
use crate::{
    Kernel,
    audit::Retention,
    gate::{self, Grant, Question, Verdict},
    plugins::Instance,
};

pub struct LiveCall {
    pub kernel: Arc<Kernel>,
    pub instance: Arc<Instance>,
    pub origin: Origin,
    pub settings: Arc<Settings>,
    pub purpose: Purpose,
    pub deadline: Instant,
    /// Set when something other than the plugin ends the call.
    pub(super) stopped: SetOnce<Result<Payload>>,
    pub(super) state: Mutex<State>,
}

pub enum Purpose {
    Command {
        name: String,
        write: bool,
        dry_run: bool,
        approved: bool,
        prefers_text: bool,
        /// For its `writeOnly` arguments and settings.
        private: Mask,
    },
    /// A provider works for the operator, in an instance that may be disabled.
    Management,
}

pub(super) struct State {
    pub grant: Grant,
    pub trail: Trail,
    /// Its id is 0 until it has an opening entry.
    pub record: Record,
    pub sessions: Vec<(Capability, Arc<dyn Session>)>,
    pub rehearsal: Rehearsal,
}

/// What a dry run has put in storage, or deleted from it, as only that run sees.
#[derive(Default)]
pub struct Rehearsal {
    pub values: BTreeMap<String, Option<Json>>,
    pub bytes: u64,
}

impl LiveCall {
    pub fn new(
        kernel: &Arc<Kernel>,
        instance: Arc<Instance>,
        origin: Origin,
        purpose: Purpose,
        grant: Grant,
        deadline: Instant,
        record: Record,
    ) -> Arc<Self> {
        let state = State {
            grant,
            trail: Trail::new(kernel.wiring.trace.clone()),
            record,
            sessions: Vec::new(),
            rehearsal: Rehearsal::default(),
        };
        let (kernel, settings) = (Arc::clone(kernel), kernel.settings());
        Arc::new(Self {
            kernel,
            instance,
            origin,
            settings,
            purpose,
            deadline,
            stopped: SetOnce::new(),
            state: state.into(),
        })
    }

    pub fn is_write(&self) -> bool {
        matches!(self.purpose, Purpose::Command { write: true, .. })
    }

    pub fn is_dry_run(&self) -> bool {
        matches!(self.purpose, Purpose::Command { dry_run: true, .. })
    }

    pub fn retention(&self) -> Retention {
        let is_lasting = (self.is_write() && !self.is_dry_run()) || matches!(self.purpose, Purpose::Management);
        if is_lasting { Retention::Lasting } else { Retention::Routine }
    }

    pub fn is_still_installed(&self) -> bool {
        self.kernel.plugins.get(&self.instance.id).ok().flatten().is_some_and(|now| now.source == self.instance.source)
    }

    pub fn mask(&self) -> Mask {
        self.kernel.secrets.mask(&self.instance.id).and(match &self.purpose {
            Purpose::Command { private, .. } => private,
            Purpose::Management => &self.instance.private,
        })
    }

    pub fn capabilities(&self) -> Vec<Capability> {
        self.state.lock().grant.capabilities(&self.instance.manifest).collect()
    }

    pub fn rehearsal<T>(&self, with: impl FnOnce(&mut Rehearsal) -> T) -> T {
        with(&mut self.state.lock().rehearsal)
    }

    /// The id of this call's record, which is flushed so that what it causes can name it.
    pub async fn record_id(&self) -> Result<u64> {
        let id = {
            let mut state = self.state.lock();
            state.grant.check_live()?;
            if state.record.id == 0 {
                state.record.id = self.kernel.audit.begin(self.retention(), state.record.clone());
            }
            state.record.id
        };
        self.kernel.audit.flush(id).await?;
        self.state.lock().grant.check_live().map(|()| id)
    }

    pub async fn ended(&self) {
        self.stopped.wait().await;
    }

    /// Ends the call now, with this error.
    pub fn abort(&self, why: Error) {
        self.stop(why.clone(), Err(why));
    }

    pub(super) fn stop(&self, why: Error, result: Result<Payload>) {
        self.state.lock().grant.revoke(why);
        let _ = self.stopped.set(result);
    }

    /// Holds the call to a policy. Names it, if it is a write that this cuts off.
    pub fn reconsider(&self, policy: &Policy) -> Option<String> {
        let id = &self.instance.id;
        let mut state = self.state.lock();
        state.grant.narrow(policy);
        let Purpose::Command { name, write, dry_run, approved, .. } = &self.purpose else { return None };
        let question = self.instance.question(name, *write);
        let why = match gate::decide(
            policy,
            Question { dry_run: *dry_run, reads_only: self.origin.reads_only, ..question },
        ) {
            Verdict::Refuse(_, why) => why,
            Verdict::Ask(_) if !approved => {
                Error::new(Code::Denied, format!("policy now asks before `{id} {name}` runs"))
            }
            Verdict::Ask(_) | Verdict::Run => return None,
        };
        let is_cut_off = self.retention() == Retention::Lasting && state.grant.check_live().is_ok();
        let description = is_cut_off.then(|| format!("{id} {name} (audit {})", state.record.id));
        state.grant.revoke(why.clone());
        drop(state);
        if matches!(why.code, Code::Paused | Code::Disabled) {
            self.abort(why);
        }
        description
    }
}

/// The calls that are running, so that a change of policy can reach them.
#[derive(Default)]
pub struct Running(Mutex<HashMap<usize, Arc<LiveCall>>>);

pub struct Registered<'a>(&'a Running, usize);

impl Running {
    pub fn add(&self, call: &Arc<LiveCall>) -> Registered<'_> {
        let key = Arc::as_ptr(call).addr();
        self.0.lock().insert(key, Arc::clone(call));
        Registered(self, key)
    }

    pub fn all(&self) -> Vec<Arc<LiveCall>> {
        self.0.lock().values().cloned().collect()
    }
}

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
