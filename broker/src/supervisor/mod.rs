//! One worker for each instance in use, and a spare that is ready for the next.

mod process;
mod watch;

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
pub use process::{Lease, Worker, spawn_worker};
use switchboard_caps::{Code, Error, Result, control::WorkerStatus, provider::Log};
use switchboard_manifests::InstanceId;

use crate::{home::Home, plugins::Instance, settings::SettingsFile};

/// The next spare would otherwise boot while the call that took this one wants the processor.
const SPARE_DELAY: Duration = Duration::from_millis(15);
/// With those that are retired but still finishing calls. Each may hold all the memory that one is allowed.
const MAX_WORKERS_PER_INSTANCE: usize = 4;

/// A worker, with the instance as it was when the worker was given to it.
type Assigned = (Arc<Instance>, Arc<Worker>);

pub struct Supervisor {
    settings: Arc<SettingsFile>,
    /// Only the last of an instance's workers gets new calls.
    assigned: Mutex<BTreeMap<InstanceId, Vec<Assigned>>>,
    spare: Mutex<Option<Arc<Worker>>>,
    /// A throwaway kernel has one plugin, and no use for a second spare.
    replaces_spare: bool,
}

impl Supervisor {
    pub fn start(home: &Home, settings: Arc<SettingsFile>) -> Arc<Self> {
        let replaces_spare = !home.is_throwaway();
        let supervisor =
            Arc::new(Self { settings, assigned: Mutex::default(), spare: Mutex::default(), replaces_spare });
        supervisor.keep_spare();
        supervisor
    }

    /// The instance's worker. It has not loaded its plugin yet if this is its first call.
    pub fn lease(self: &Arc<Self>, instance: &Arc<Instance>, log: impl FnOnce() -> Arc<dyn Log>) -> Result<Lease> {
        let mut assigned = self.assigned.lock();
        let workers = assigned.entry(instance.id.clone()).or_default();
        if let Some((owner, worker)) = workers.last() {
            if owner.digest == instance.digest && owner.source == instance.source && worker.is_in_service() {
                return Ok(worker.lease());
            }
            worker.retire();
        }
        workers.retain(|(_, worker)| worker.is_busy());
        if workers.len() >= MAX_WORKERS_PER_INSTANCE {
            let message =
                format!("{} is at its limit of {MAX_WORKERS_PER_INSTANCE} workers, all being replaced", instance.id);
            return Err(Error::new(Code::Limit, message).hint("try again when their calls have ended"));
        }
        let worker = self.take_spare()?;
        worker.assign(log());
        workers.push((Arc::clone(instance), Arc::clone(&worker)));
        Ok(worker.lease())
    }

    /// The instance's next call gets a new worker. The old one ends when its calls have.
    pub fn retire(&self, instance: &InstanceId) {
        self.assigned.lock().get(instance).into_iter().flatten().for_each(|(_, worker)| worker.retire());
    }

    /// A worker keeps the limits that it started with, so this follows a change of settings.
    pub fn retire_all(&self) {
        self.assigned.lock().values().flatten().for_each(|(_, worker)| worker.retire());
        self.spare.lock().take().inspect(|spare| spare.retire());
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        let assigned = self.assigned.lock();
        let live = assigned.values().flatten().filter(|(_, worker)| worker.is_in_service() || worker.is_busy());
        live.map(|(owner, worker)| WorkerStatus { instance: owner.id.clone(), pid: worker.pid }).collect()
    }

    /// A worker that has seen no plugin.
    pub fn spare(&self) -> Result<Arc<Worker>> {
        let mut spare = self.spare.lock();
        match spare.as_ref().filter(|worker| worker.is_in_service()) {
            Some(worker) => Ok(Arc::clone(worker)),
            None => Ok(Arc::clone(spare.insert(Worker::spawn(self.settings.current())?))),
        }
    }

    pub fn spare_pid(&self) -> Option<u32> {
        self.spare.lock().as_ref().filter(|worker| worker.is_in_service()).map(|worker| worker.pid)
    }

    pub fn keep_spare(&self) {
        if let Err(error) = self.spare() {
            tracing::warn!("there is no spare worker: {error}");
        }
    }

    fn take_spare(self: &Arc<Self>) -> Result<Arc<Worker>> {
        let worker = self.spare()?;
        *self.spare.lock() = None;
        if !self.replaces_spare {
            return Ok(worker);
        }
        let supervisor = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(SPARE_DELAY).await;
            Weak::upgrade(&supervisor).inspect(|supervisor| supervisor.keep_spare());
        });
        Ok(worker)
    }
}
