//! Warm servers: at most one for each instance, kept until it is idle, dead or released.

use std::{collections::HashMap, ops::Deref, sync::Arc, time::Duration};

use parking_lot::Mutex;
use switchboard_caps::provider::Scope;
use switchboard_manifests::{InstanceId, mcp::Era};
use tokio_util::task::AbortOnDropHandle;

use crate::{connection::Connection, fault::Fault, launch::Launch, process::Exit};

#[derive(Default)]
pub struct Pool(Mutex<HashMap<InstanceId, Arc<Slot>>>);

#[derive(Default)]
pub struct Slot {
    warm: Mutex<Option<Arc<Connection>>>,
    idle_timer: Mutex<Option<AbortOnDropHandle<()>>>,
    /// Held while a server starts, so that concurrent calls share it.
    previous: tokio::sync::Mutex<Previous>,
}

/// What is remembered of an instance's last server.
#[derive(Default)]
struct Previous {
    era: Option<Era>,
    exit: Option<Exit>,
}

/// The use of a server by one request. The server's idle time counts from the end of the last.
pub struct Lease {
    slot: Arc<Slot>,
    connection: Arc<Connection>,
    idle: Duration,
}

impl Pool {
    pub fn slot(&self, instance: &InstanceId) -> Arc<Slot> {
        self.0.lock().entry(instance.clone()).or_default().clone()
    }

    /// Lets an instance's server go unless `keep` wants it. Requests that are running may still finish.
    pub fn retain(&self, instance: &InstanceId, keep: impl FnOnce(&Connection) -> bool) {
        if let Some(slot) = self.0.lock().get(instance) {
            slot.warm.lock().take_if(|connection| !keep(connection));
        }
    }
}

impl Slot {
    pub fn is_warm(&self) -> bool {
        self.warm.lock().is_some()
    }

    pub fn release(&self) {
        self.warm.lock().take();
    }

    /// The warm server if it is alive and was started just as `launch` says, or else a new one.
    pub async fn lease(self: &Arc<Self>, scope: &Arc<dyn Scope>, launch: Launch) -> Result<Lease, Fault> {
        let mut previous = self.previous.lock().await;
        let usable = |connection: &Arc<Connection>| !connection.client.is_closed() && connection.launch == launch;
        let warm = self.warm.lock().clone().filter(usable);
        let connection = match warm {
            Some(connection) => connection,
            None => {
                self.release();
                // The old one may still hold a lock or a port that the new one needs.
                if let Some(exit) = previous.exit.take() {
                    exit.status().await;
                }
                let era = previous.era.or_else(|| scope.manifest().pins().map(|pins| pins.era));
                let connection = Arc::new(Connection::open(scope, launch, era).await?);
                *previous = Previous { era: Some(connection.era()), exit: connection.exit() };
                self.warm.lock().insert(connection).clone()
            }
        };
        Ok(Lease { slot: self.clone(), connection, idle: scope.settings().worker_idle.duration() })
    }
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (slot, idle) = (self.slot.clone(), self.idle);
        let timer = runtime.spawn(async move {
            tokio::time::sleep(idle).await;
            slot.warm.lock().take_if(|connection| Arc::strong_count(connection) == 1);
        });
        *self.slot.idle_timer.lock() = Some(AbortOnDropHandle::new(timer));
    }
}
