//! `host.timers`: calls scheduled for later. They outlive the daemon, and pass the gate when they fire.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{
    Code, Error, Json, Result,
    audit::{Caller, Kind, Outcome},
    control::{Call, CallOptions},
    host::timers::{self, Timer},
    limits::{MAX_TIMER_DELAY, MAX_TIMERS, MIN_TIMER_INTERVAL},
    policy::Cut,
};
use switchboard_manifests::{Capability, InstanceId};
use tarpc::context::Context;
use tokio::{sync::Notify, task::JoinHandle};

use super::{Services, events::check_size};
use crate::{
    Kernel,
    audit::{Retention, conclude, new_record, own_doing},
    call::Origin,
    store::{self, check_key, failed},
};

const CALLER: &str = "timer";
/// The clock that a sleep uses stops while a laptop does, so the wall clock is read this often.
const CLOCK_CHECK: Duration = Duration::from_secs(30);
const POLICY_RETRY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scheduled {
    instance: InstanceId,
    name: String,
    due: Timestamp,
    every: Option<Duration>,
    command: String,
    args: Json,
    /// Whether a read set it. Such a timer never runs a write, even after an update changes its command.
    reads_only: bool,
    cause: u64,
}

pub struct Timers {
    tree: sled::Tree,
    /// When each stored key is due.
    due: Mutex<BTreeMap<String, Timestamp>>,
    running: Mutex<HashSet<String>>,
    changed: Notify,
}

impl Timers {
    pub fn open(db: &sled::Db) -> Result<Self> {
        let tree = db.open_tree("timers").map_err(failed)?;
        let readable =
            tree.iter().values().flatten().filter_map(|json| serde_json::from_slice::<Scheduled>(&json).ok());
        let due = Mutex::new(readable.map(|timer| (store::key(&timer.instance, &timer.name), timer.due)).collect());
        Ok(Self { tree, due, running: Mutex::default(), changed: Notify::new() })
    }

    pub fn remove_instance(&self, instance: &InstanceId) -> Result<()> {
        let prefix = store::key(instance, "");
        self.due.lock().retain(|key, _| !key.starts_with(&prefix));
        store::remove_instance(&self.tree, instance)
    }

    fn get(&self, key: &str) -> Result<Option<Scheduled>> {
        self.tree.get(key).map_err(failed)?.map(|json| store::from_json("a timer", &json)).transpose()
    }

    fn set(&self, timer: &Scheduled) -> Result<()> {
        let key = store::key(&timer.instance, &timer.name);
        self.tree.insert(&key, Json::of(timer).as_str()).map_err(failed)?;
        self.due.lock().insert(key, timer.due);
        self.changed.notify_one();
        Ok(())
    }

    fn remove(&self, key: &str) -> Result<()> {
        self.due.lock().remove(key);
        self.tree.remove(key).map(drop).map_err(failed)
    }

    fn count(&self, instance: &InstanceId) -> usize {
        let prefix = store::key(instance, "");
        self.due.lock().range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix)).count()
    }
}

impl Kernel {
    /// Fires timers until the daemon stops. With none set, it never wakes.
    pub(crate) async fn run_timers(self: Arc<Self>) {
        while self.check_not_stopping().is_ok() && self.audit.check().is_ok() {
            let now = self.wiring.clock.now();
            self.fire_timers(now);
            let next = self.next_timer();
            let pause = next.map_or(Duration::MAX, |next| next.duration_since(now).unsigned_abs().min(CLOCK_CHECK));
            let _ = tokio::time::timeout(pause, self.timers.changed.notified()).await;
        }
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.due.lock().values().min().copied()
    }

    /// Starts the calls of the timers that are due. A throwaway kernel fires them in no other way.
    pub fn fire_timers(self: &Arc<Self>, now: Timestamp) -> Vec<JoinHandle<()>> {
        let due: Vec<_> = self.timers.due.lock().extract_if(.., |_, due| *due <= now).collect();
        let fire = |(key, _)| self.fire(key, now).inspect_err(|error| tracing::error!("a timer did not fire: {error}"));
        due.into_iter().flat_map(fire).flatten().collect()
    }

    fn fire(self: &Arc<Self>, key: String, now: Timestamp) -> Result<Option<JoinHandle<()>>> {
        let Some(mut timer) = self.timers.get(&key)? else { return Ok(None) };
        // A slip in an edit of the policy must not use up a timer.
        let Ok(policies) = self.policies() else {
            self.timers.due.lock().insert(key, now + POLICY_RETRY);
            return Ok(None);
        };
        match timer.every {
            None => self.timers.remove(&key)?,
            Some(every) => {
                // However many times were missed, it runs once.
                timer.due = Some(timer.due + every).filter(|next| *next > now).unwrap_or(now + every);
                self.timers.set(&timer)?;
            }
        }
        let caller = Caller { label: Some(timer.name), ..own_doing(CALLER) };
        let policy = policies.of(&timer.instance);
        let request = if timer.every.is_some() { "every" } else { "after" };
        let cuts = [None, Some(request)].map(|request| Cut { capability: Capability::Timers, request });
        let reason_to_skip = if policy.paused {
            Some("it came due during a pause")
        } else if cuts.iter().any(|cut| policy.disabled_capabilities.contains(cut)) {
            Some("policy disables its timers")
        } else {
            let is_behind = timer.every.is_some() && !self.timers.running.lock().insert(key.clone());
            is_behind.then_some("its last run had not ended")
        };
        if let Some(reason) = reason_to_skip {
            let mut record = conclude(new_record(Kind::Call, &caller, Some(&timer.instance), &timer.command), None);
            (record.outcome, record.reason, record.cause) = (Outcome::Skipped, Some(reason.into()), Some(timer.cause));
            self.audit.write_soon(Retention::Routine, record);
            return Ok(None);
        }
        let origin = Origin { caller, cause: Some(timer.cause), reads_only: timer.reads_only, ..Origin::default() };
        let (instance, options) = (timer.instance.to_string(), CallOptions::default());
        let call = Call { instance, command: timer.command, args: timer.args.into(), options };
        let kernel = Arc::clone(self);
        Ok(Some(self.tasks.spawn(async move {
            // Its outcome is in its record, and nobody else waits for it.
            let _ = kernel.call(origin, call).await;
            kernel.timers.running.lock().remove(&key);
        })))
    }
}

impl timers::Timers for Services<'_> {
    async fn sleep(self, _: Context, millis: u32) -> Result<()> {
        tokio::select! {
            () = self.0.kernel.wiring.clock.sleep(Duration::from_millis(millis.into())) => Ok(()),
            () = self.0.ended() => Err(Error::new(Code::Cancelled, "the call has ended")),
        }
    }

    async fn after(self, _: Context, timer: Timer) -> Result<()> {
        let delay = parse_delay(&timer.delay)?;
        // A timer that sets itself again at once would keep a core busy for ever.
        let caller = &self.0.origin.caller;
        let floor = if caller.uid.is_none() && caller.program == CALLER { MIN_TIMER_INTERVAL } else { Duration::ZERO };
        self.schedule(timer, delay.max(floor), None).await
    }

    async fn every(self, _: Context, timer: Timer) -> Result<()> {
        let interval = parse_delay(&timer.delay)?;
        if interval < MIN_TIMER_INTERVAL {
            return Err(Error::new(
                Code::Limit,
                format!("a timer cannot repeat more often than every {MIN_TIMER_INTERVAL:?}"),
            ));
        }
        self.schedule(timer, interval, Some(interval)).await
    }

    async fn cancel(self, _: Context, name: String) -> Result<bool> {
        let (key, was_set) = self.own_timer(&name)?;
        if !self.0.is_dry_run() {
            self.0.kernel.timers.remove(&key)?;
        }
        Ok(was_set)
    }
}

impl Services<'_> {
    async fn schedule(self, timer: Timer, delay: Duration, every: Option<Duration>) -> Result<()> {
        let (kernel, instance) = (&self.0.kernel, &self.0.instance);
        let Timer { name, command, args, .. } = timer;
        let definition = instance.command(&command)?;
        if definition.write && !self.0.is_write() {
            return Err(Error::new(
                Code::Undeclared,
                format!("a read command cannot schedule `{command}`, which writes"),
            ));
        }
        check_size("the timer's arguments", &args)?;
        kernel.check_arguments(definition, &args.clone().into())?;
        let cause = self.0.record_id().await?;
        if !self.own_timer(&name)?.1 && kernel.timers.count(&instance.id) >= MAX_TIMERS {
            return Err(Error::new(Code::Limit, format!("an instance is limited to {MAX_TIMERS} timers")));
        }
        if self.0.is_dry_run() {
            return Ok(());
        }
        let (instance, due, reads_only) = (instance.id.clone(), kernel.wiring.clock.now() + delay, !self.0.is_write());
        kernel.timers.set(&Scheduled { instance, name, due, every, command, args, reads_only, cause })
    }

    /// A timer's key and whether it is set, if this call may replace or cancel it.
    fn own_timer(self, name: &str) -> Result<(String, bool)> {
        check_key("the timer's name", name)?;
        let key = store::key(&self.0.instance.id, name);
        let existing = self.0.kernel.timers.get(&key)?;
        let writes = |it: &Scheduled| self.0.instance.command(&it.command).is_ok_and(|command| command.write);
        if !self.0.is_write() && existing.as_ref().is_some_and(writes) {
            return Err(Error::new(
                Code::Undeclared,
                format!("a read command cannot change the timer {name:?}, which writes"),
            ));
        }
        Ok((key, existing.is_some()))
    }
}

fn parse_delay(text: &str) -> Result<Duration> {
    humantime::parse_duration(text.trim()).ok().filter(|delay| *delay <= MAX_TIMER_DELAY).ok_or_else(|| {
        let text = switchboard_caps::text::clip(text, 40);
        Error::new(Code::InvalidArguments, format!("{text:?} is not a delay of up to a year"))
            .hint("write a number and its unit, such as 90s, 5m or 2h")
    })
}
