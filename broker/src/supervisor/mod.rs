//! One worker for each instance in use, and a spare that is ready for the next.

mod process;
mod watch;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
pub use process::{Lease, Worker, spawn_worker};
use switchboard_caps::{Result, control::WorkerStatus, provider::Log};
use switchboard_manifests::InstanceId;

use crate::{home::Home, plugins::Instance, settings::SettingsFile};

/// The next spare would otherwise boot while the call that took this one wants the processor.
const SPARE_DELAY: Duration = Duration::from_millis(15);

/// A worker, with the instance as it was when the worker was given to it.
type Assigned = (Arc<Instance>, Arc<Worker>);

pub struct Supervisor {
    settings: Arc<SettingsFile>,
    assigned: Mutex<HashMap<InstanceId, Assigned>>,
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
        if let Some((owner, worker)) = assigned.get(&instance.id) {
            if owner.digest == instance.digest && owner.source == instance.source && worker.is_in_service() {
                return Ok(worker.lease());
            }
            worker.retire();
        }
        let worker = self.take_spare()?;
        worker.assign(log());
        assigned.insert(instance.id.clone(), (Arc::clone(instance), Arc::clone(&worker)));
        Ok(worker.lease())
    }

    /// The instance's next call gets a new worker. The old one ends when its calls have.
    pub fn retire(&self, instance: &InstanceId) {
        if let Some((_, worker)) = self.assigned.lock().remove(instance) {
            worker.retire();
        }
    }

    /// A worker keeps the limits that it started with, so this follows a change of settings.
    pub fn retire_all(&self) {
        let assigned = std::mem::take(&mut *self.assigned.lock());
        assigned.into_values().map(|(_, worker)| worker).chain(self.spare.lock().take()).for_each(|it| it.retire());
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        let assigned = self.assigned.lock();
        let live = assigned.iter().filter(|(_, (_, worker))| worker.is_in_service());
        let mut workers: Vec<_> =
            live.map(|(id, (_, it))| WorkerStatus { instance: id.clone(), pid: it.pid }).collect();
        workers.sort_by(|a, b| a.instance.cmp(&b.instance));
        workers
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
