//! The kernel's parts, and how it starts and stops.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use switchboard_caps::{
    Clock, Code, Error, Result, audit::Record, control::Status, provider::Provider, settings::Settings,
};
use switchboard_manifests::{Capability, InstanceId, Package};
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    approvals::Approvals,
    audit::{Audit, Retention},
    call::{Running, Trace},
    home::Home,
    idempotency::Idempotency,
    logs::Logs,
    plugins::Plugins,
    policy::{Policies, PolicyFile, rates::Rates},
    secrets::{Backend, Secrets},
    services::{events::Events, storage::Storage, timers::Timers},
    settings::SettingsFile,
    store,
    supervisor::Supervisor,
};

/// How long a stopping daemon lets its calls run on.
const DRAIN_WAIT: Duration = Duration::from_secs(60);
/// How often old writes are looked for. A log that outgrows its size is pruned at once.
const PRUNE_EVERY: Duration = Duration::from_secs(6 * 3600);
/// Keeps the first pruning away from the call that started the daemon.
const FIRST_PRUNE: Duration = Duration::from_secs(5);

/// All that the kernel is given from outside.
pub struct Wiring {
    pub providers: BTreeMap<Capability, Arc<dyn Provider>>,
    /// The plugin that a new state directory starts with.
    pub reference_plugin: Option<Package>,
    pub secrets: Backend,
    /// The daemon's TCP port, if it has one.
    pub port: Option<u16>,
    pub clock: Clock,
    pub trace: Option<Trace>,
    /// Tells the person at the desktop that something waits for them.
    pub notify: Box<dyn Fn(&str) + Send + Sync>,
}

pub struct Kernel {
    pub(crate) home: Home,
    pub(crate) wiring: Wiring,
    pub(crate) db: sled::Db,
    pub(crate) audit: Arc<Audit>,
    settings: Arc<SettingsFile>,
    pub(crate) policy_file: PolicyFile,
    /// The policy to which running calls have been held.
    pub(crate) enforced: Mutex<Arc<Policies>>,
    pub(crate) rates: Rates,
    pub(crate) plugins: Plugins,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) logs: Logs,
    pub(crate) storage: Storage,
    pub(crate) events: Events,
    pub(crate) timers: Timers,
    pub(crate) approvals: Approvals,
    pub(crate) idempotency: Arc<Idempotency>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) running: Running,
    /// Work that must reach its record before the daemon ends.
    pub(crate) tasks: TaskTracker,
    /// The operator's changes take turns.
    pub(crate) changes: tokio::sync::Mutex<()>,
    pub(crate) stop_requested: CancellationToken,
    prune_now: Notify,
    started: Instant,
}

impl Kernel {
    /// The caller holds the daemon's lock, and runs a single-threaded runtime: between two awaits, a
    /// check and what it permits cannot be parted.
    pub async fn open(home: Home, wiring: Wiring) -> Result<Arc<Self>> {
        let is_initialised = home.is_initialised()?;
        home.make_private()?;
        home.remove_unfinished_files();
        let settings = Arc::new(SettingsFile::open(&home)?);
        // First, so that the spare boots while the rest opens.
        let supervisor = Supervisor::start(&home, Arc::clone(&settings));

        let (policy_file, plugins) = (PolicyFile::new(&home), Plugins::open(&home)?);
        let (db, initialised) = std::thread::scope(|threads| {
            let initialise = || {
                policy_file.create()?;
                wiring.reference_plugin.iter().try_for_each(|package| plugins.seed(package))?;
                home.mark_initialised()
            };
            // Both mostly wait for the disk.
            let initialising = (!is_initialised).then(|| threads.spawn(initialise));
            (store::open(&home), initialising.map(|it| it.join().expect("setting up does not panic")))
        });
        let db = initialised.transpose().and(db)?;

        let secrets = Arc::new(Secrets::new(&home, wiring.secrets));
        let kernel = Arc::new(Self {
            audit: Audit::open(&db)?,
            enforced: Mutex::new(Self::last_enforced(&db)?.into()),
            rates: Rates::default(),
            logs: Logs::open(&home, Arc::clone(&secrets))?,
            storage: Storage::open(&db)?,
            events: Events::open(&db)?,
            timers: Timers::open(&db)?,
            approvals: Approvals::open(&db)?,
            idempotency: Idempotency::open(&db)?,
            running: Running::default(),
            tasks: TaskTracker::new(),
            changes: Default::default(),
            stop_requested: CancellationToken::new(),
            prune_now: Notify::new(),
            started: Instant::now(),
            home,
            wiring,
            db,
            settings,
            policy_file,
            plugins,
            secrets,
            supervisor,
        });
        for name in kernel.plugins.names() {
            if let Err(error) = kernel.finish_moves(&name).await {
                tracing::warn!("{name} cannot run: {error}");
            }
        }
        let Status { faults, warnings, .. } = kernel.status();
        faults.iter().for_each(|fault| tracing::error!("{fault}"));
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if !kernel.home.is_throwaway() {
            tokio::spawn(Arc::clone(&kernel).run_timers());
            tokio::spawn(Arc::clone(&kernel).run_pruning());
        }
        Ok(kernel)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.current()
    }

    pub(crate) fn set_setting(&self, key: &str, value: Option<&str>) -> Result<()> {
        self.settings.set(key, value)?;
        self.supervisor.retire_all();
        self.supervisor.keep_spare();
        self.prune_now.notify_one();
        Ok(())
    }

    pub(crate) fn status(&self) -> Status {
        let policies = self.policies();
        let paused = policies.as_ref().is_ok_and(|it| it.paused);
        let unmatched = policies.as_ref().map(|it| self.unmatched_names(it)).unwrap_or_default();
        let faults = [self.audit.check().err(), policies.err(), self.secrets.instances().err()];
        Status {
            pid: std::process::id(),
            port: self.wiring.port,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime_seconds: self.started.elapsed().as_secs(),
            workers: self.supervisor.workers(),
            spare: self.supervisor.spare_pid(),
            secrets_backend: self.secrets.backend.name().to_owned(),
            paused,
            faults: faults.into_iter().flatten().chain(self.plugins.damage()).collect(),
            warnings: self.secrets.warning().into_iter().chain(unmatched).collect(),
        }
    }

    pub(crate) fn provider(&self, capability: Option<Capability>) -> Result<(Capability, &Arc<dyn Provider>)> {
        capability.and_then(|it| Some((it, self.wiring.providers.get(&it)?))).ok_or_else(|| {
            let name = capability.map_or("such", Capability::name);
            Error::new(Code::Unsupported, format!("this build of Switchboard has no {name} capability"))
        })
    }

    /// Lets go of the worker and whatever else is kept for an instance that has changed or been stopped.
    pub(crate) fn release(&self, instance: &InstanceId) {
        self.supervisor.retire(instance);
        self.wiring.providers.values().for_each(|provider| provider.release(instance));
    }

    /// Writes a record of the kind that callers can make without end.
    pub(crate) async fn record(&self, retention: Retention, record: Record) -> Result<u64> {
        let is_alone = self.tasks.len() <= 1;
        let id = if is_alone {
            self.audit.write_here(retention, record)?
        } else {
            self.audit.write(retention, record).await?
        };
        if self.audit.is_oversized(&self.settings()) {
            self.prune_now.notify_one();
        }
        Ok(id)
    }

    async fn run_pruning(self: Arc<Self>) {
        let mut pause = FIRST_PRUNE;
        loop {
            let _ = tokio::time::timeout(std::mem::replace(&mut pause, PRUNE_EVERY), self.prune_now.notified()).await;
            let kernel = Arc::clone(&self);
            if let Err(error) = crate::blocking(move || kernel.audit.prune(&kernel.settings())).await {
                tracing::error!("the audit log was not pruned: {error}");
                tokio::time::sleep(FIRST_PRUNE).await;
            }
        }
    }

    pub fn request_stop(&self) {
        self.stop_requested.cancel();
    }

    pub(crate) fn check_not_stopping(&self) -> Result<()> {
        match self.tasks.is_closed() {
            true => {
                Err(Error::new(Code::Unreachable, "the daemon is stopping, and did not run this").hint("try again"))
            }
            false => Ok(()),
        }
    }

    /// Takes no more calls, lets the running ones end, and flushes.
    pub async fn shut_down(&self) {
        self.tasks.close();
        if tokio::time::timeout(DRAIN_WAIT, self.tasks.wait()).await.is_err() {
            self.running.all().iter().for_each(|call| call.abort(Error::new(Code::Cancelled, "the daemon stopped")));
            self.tasks.wait().await;
        }
        self.plugins.instances().iter().for_each(|instance| self.release(&instance.id));
        self.supervisor.retire_all();
        if let Err(error) = self.audit.flush_all().await.and(self.db.flush().map_err(store::failed)) {
            tracing::error!("the last flush failed: {error}");
        }
    }
}
