//! The time by which timers, waits and rates go: the system's, or a virtual one for tests.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::sync::oneshot;

/// The default is the system's clock.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Mutex<Virtual>>>);

/// It stands still until it is set or slept on.
struct Virtual {
    now: Timestamp,
    deadlines: Vec<(Timestamp, oneshot::Sender<()>)>,
}

impl Clock {
    pub fn virtual_at(now: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(Virtual { now, deadlines: Vec::new() }))))
    }

    pub fn now(&self) -> Timestamp {
        self.virtual_now().unwrap_or_else(Timestamp::now)
    }

    pub fn virtual_now(&self) -> Option<Timestamp> {
        self.lock().map(|time| time.now)
    }

    /// A virtual clock jumps ahead instead of waiting.
    pub async fn sleep(&self, length: Duration) {
        match self.virtual_now() {
            Some(start) => self.set(after(start, length)),
            None => tokio::time::sleep(length).await,
        }
    }

    /// Waits for a deadline, which a virtual clock can also reach by its own time.
    pub async fn deadline(&self, deadline: Instant) {
        let reached = self.lock().map(|mut time| {
            let (reach, reached) = oneshot::channel();
            let due = after(time.now, deadline.saturating_duration_since(Instant::now()));
            time.deadlines.retain(|(_, reach)| !reach.is_closed());
            time.deadlines.push((due, reach));
            reached
        });
        match reached {
            Some(reached) => drop(tokio::time::timeout_at(deadline.into(), reached).await),
            None => tokio::time::sleep_until(deadline.into()).await,
        }
    }

    /// Sets a virtual clock.
    pub fn set(&self, now: Timestamp) {
        if let Some(mut time) = self.lock() {
            time.now = now;
            time.deadlines.retain(|(due, _)| *due > now);
        }
    }

    /// Sets a virtual clock to the nearest deadline that anything waits for.
    pub fn skip_to_deadline(&self) {
        let nearest = |time: MutexGuard<Virtual>| {
            time.deadlines.iter().filter(|(_, reach)| !reach.is_closed()).map(|(due, _)| *due).min()
        };
        self.lock().and_then(nearest).into_iter().for_each(|due| self.set(due));
    }

    fn lock(&self) -> Option<MutexGuard<'_, Virtual>> {
        self.0.as_ref().map(|time| time.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn after(start: Timestamp, length: Duration) -> Timestamp {
    start.checked_add(length).unwrap_or(Timestamp::MAX)
}
