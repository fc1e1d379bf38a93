//! Stores entries in order, with one flush for all that were waiting.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Weak, mpsc::Receiver},
    thread::{self, Thread},
};

use switchboard_caps::{Code, Error, Result, audit::Record};

use super::{Audit, Retention, entry::Role};
use crate::store::failed;

/// Keeps a steady stream from putting off the flush for ever.
const MAX_BATCH: usize = 1024;

pub struct Queued {
    pub number: u64,
    pub retention: Retention,
    pub role: Role,
    pub record: Record,
}

/// A thread that drains the queue each time that it is unparked, for as long as the log lives.
pub fn start(audit: Weak<Audit>) -> Result<Thread> {
    let run = move || {
        while audit.upgrade().map(|audit| drain(&audit, &audit.unstored.lock())).is_some() {
            thread::park();
        }
    };
    let spawned = thread::Builder::new().name("audit".into()).spawn(run);
    let spawned = spawned.map_err(|error| Error::new(Code::Internal, format!("cannot start a thread: {error}")))?;
    Ok(spawned.thread().clone())
}

pub fn drain(audit: &Audit, queue: &Receiver<Queued>) {
    // After a failure, entries are dropped.
    for first in queue.try_iter().filter(|_| audit.check().is_ok()) {
        let batch = [first].into_iter().chain(queue.try_iter().take(MAX_BATCH));
        let stored = catch_unwind(AssertUnwindSafe(|| store(audit, batch)));
        let stored = stored.unwrap_or_else(|_| Err(Error::new(Code::Internal, "its writer crashed")));
        drop(audit.flushed.send_replace(stored.map_err(refuse_from_now_on)));
    }
}

fn refuse_from_now_on(cause: Error) -> Error {
    tracing::error!("the audit log cannot be written: {cause}");
    Error {
        code: Code::Damaged,
        message: format!("refused, because the audit log cannot be written: {cause}"),
        ..cause
    }
}

fn store(audit: &Audit, batch: impl Iterator<Item = Queued>) -> Result<u64> {
    let mut last = 0;
    for Queued { number, retention, role, record } in batch {
        // In this order, a crash at any point leaves only what `Audit::recover` expects.
        let parent = if record.id == number { record.cause } else { Some(record.id) };
        // A link goes when its parent is pruned, so one to a parent that has gone would stay for ever.
        if let Some(parent) = parent.filter(|parent| audit.entry(*parent).is_ok_and(|entry| entry.is_some())) {
            audit.links.insert([parent, number].map(u64::to_be_bytes).concat(), &[]).map_err(failed)?;
        }
        audit.chain(retention).append(number, role, &record)?;
        match role {
            Role::Opening => drop(audit.open.insert(number.to_be_bytes(), &[]).map_err(failed)?),
            Role::Final if record.id != number => drop(audit.open.remove(record.id.to_be_bytes()).map_err(failed)?),
            Role::Final | Role::Intent | Role::Pruning => {}
        }
        last = number;
    }
    audit.db.flush().map_err(failed)?;
    Ok(last)
}
