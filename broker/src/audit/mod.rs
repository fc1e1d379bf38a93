//! The audit log: two hash chains that share one gap-free numbering, written in one order.
//!
//! Writes and operator changes have a chain of their own, so that no flood of reads can push them out.

mod chain;
mod entry;
mod index;
mod query;
mod retention;
mod verify;
mod writer;

use std::{
    sync::{Arc, OnceLock, mpsc},
    thread::Thread,
};

use chain::Chain;
use entry::{Entry, Role};
use jiff::Timestamp;
use parking_lot::Mutex;
use switchboard_caps::{
    Code, Error, Result,
    audit::{Caller, Kind, Outcome, Record, Step},
};
use switchboard_manifests::InstanceId;
use tokio::sync::watch;
use writer::Queued;

use crate::store::{self, failed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Writes that ran and the operator's changes: kept by age.
    Lasting,
    /// Reads and refusals: kept by size.
    Routine,
}

pub struct Audit {
    db: sled::Db,
    lasting: Chain,
    routine: Chain,
    /// The ids of records that have an opening entry and no final one.
    open: sled::Tree,
    /// A record's id, then the number of an entry that continues it or that it caused.
    links: sled::Tree,
    /// The last number given out, and the writer's queue. Whoever adds to it then waits for the flush,
    /// so it is no longer than the calls in flight.
    queue: Mutex<(u64, mpsc::Sender<Queued>)>,
    unstored: Mutex<mpsc::Receiver<Queued>>,
    writer: OnceLock<Thread>,
    /// The last number flushed, or why there will be no more.
    flushed: watch::Sender<Result<u64>>,
    /// Held while pruning or verifying, since each would mislead the other.
    whole_log: Mutex<()>,
}

impl Audit {
    /// Opens the log, and closes whatever a crash left open.
    pub fn open(db: &sled::Db) -> Result<Arc<Self>> {
        let (lasting, routine) = (Chain::open(db, "lasting")?, Chain::open(db, "routine")?);
        let last = lasting.head().number.max(routine.head().number);
        let (sender, receiver) = mpsc::channel();
        let audit = Arc::new(Self {
            db: db.clone(),
            lasting,
            routine,
            open: db.open_tree("audit open").map_err(failed)?,
            links: db.open_tree("audit links").map_err(failed)?,
            queue: Mutex::new((last, sender)),
            unstored: Mutex::new(receiver),
            writer: OnceLock::new(),
            flushed: watch::Sender::new(Ok(last)),
            whole_log: Mutex::default(),
        });
        audit.recover()?;
        let writer = writer::start(Arc::downgrade(&audit))?;
        audit.writer.get_or_init(|| writer);
        Ok(audit)
    }

    /// Refuses to let anything start that could not be recorded.
    pub fn check(&self) -> Result<()> {
        self.flushed.borrow().clone().map(drop)
    }

    /// Gives a record its id, before its work is done. [`Audit::write`] must follow.
    pub fn begin(&self, retention: Retention, record: Record) -> u64 {
        self.enqueue(retention, Role::Opening, record)
    }

    /// Notes an outside write that the open record `id` is about to make.
    pub async fn intend(&self, id: u64, step: Step) -> Result<()> {
        let record = Record { id, time: Timestamp::now(), write: true, steps: vec![step], ..Record::default() };
        self.flush(self.enqueue(Retention::Lasting, Role::Intent, record)).await
    }

    /// Writes a finished record, and gives its id once it is flushed. An `id` of 0 means a new one.
    pub async fn write(&self, retention: Retention, record: Record) -> Result<u64> {
        let (id, number) = self.number(retention, Role::Final, record);
        self.wake_writer();
        self.flush(number).await.map(|()| id)
    }

    /// As [`Audit::write`], but it blocks this thread, which saves waking two. For when nothing else needs it.
    pub fn write_here(&self, retention: Retention, record: Record) -> Result<u64> {
        let (id, _) = self.number(retention, Role::Final, record);
        writer::drain(self, &self.unstored.lock());
        self.check().map(|()| id)
    }

    /// For what the daemon notices by itself, with nobody waiting for an answer.
    pub fn write_soon(&self, retention: Retention, record: Record) {
        self.enqueue(retention, Role::Final, record);
    }

    /// Waits until the entry with this number, and everything stored before it, is flushed.
    pub async fn flush(&self, number: u64) -> Result<()> {
        let mut flushed = self.flushed.subscribe();
        let reached = flushed.wait_for(|state| !matches!(state, Ok(last) if *last < number)).await;
        reached.expect("this log owns the sender").clone().map(drop)
    }

    pub async fn flush_all(&self) -> Result<()> {
        let last = self.queue.lock().0;
        self.flush(last).await
    }

    fn enqueue(&self, retention: Retention, role: Role, record: Record) -> u64 {
        let (_, number) = self.number(retention, role, record);
        self.wake_writer();
        number
    }

    /// Queues an entry, and gives its record's id and its own number.
    fn number(&self, retention: Retention, role: Role, mut record: Record) -> (u64, u64) {
        let (last, queue) = &mut *self.queue.lock();
        *last += 1;
        let id = if record.id == 0 { *last } else { record.id };
        record.id = id;
        queue.send(Queued { number: *last, retention, role, record }).expect("this log owns the receiver");
        (id, *last)
    }

    fn wake_writer(&self) {
        self.writer.get().inspect(|writer| writer.unpark());
    }

    fn chain(&self, retention: Retention) -> &Chain {
        match retention {
            Retention::Lasting => &self.lasting,
            Retention::Routine => &self.routine,
        }
    }

    fn entry(&self, number: u64) -> Result<Option<(Retention, Entry)>> {
        match self.lasting.get(number)? {
            Some(entry) => Ok(Some((Retention::Lasting, entry))),
            None => Ok(self.routine.get(number)?.map(|entry| (Retention::Routine, entry))),
        }
    }

    /// The entries that continue a record or that it caused. A crash can leave a link to a number that
    /// was then given to another entry, so each is checked.
    fn linked(&self, id: u64) -> impl Iterator<Item = Result<(Entry, Record)>> + '_ {
        let load = move |key: sled::Result<sled::IVec>| {
            let Some((_, entry)) = self.entry(store::number(&key.map_err(failed)?))? else { return Ok(None) };
            let record = entry.record()?;
            Ok((record.id == id || record.cause == Some(id)).then_some((entry, record)))
        };
        self.links.scan_prefix(id.to_be_bytes()).keys().filter_map(move |key| load(key).transpose())
    }

    /// A record as it stands: its final entry, or else its opening with the writes intended so far.
    fn record(&self, id: u64) -> Result<Option<(Retention, Record)>> {
        let Some((retention, entry)) = self.entry(id)? else { return Ok(None) };
        let mut record = entry.record()?;
        if entry.is(Role::Opening) {
            for linked in self.linked(id) {
                match linked? {
                    (entry, last) if last.id == id && entry.is(Role::Final) => return Ok(Some((retention, last))),
                    (_, intent) if intent.id == id => record.steps.extend(intent.steps),
                    _ => {}
                }
            }
        }
        Ok(Some((retention, record)))
    }

    fn recover(&self) -> Result<()> {
        for key in self.open.iter().keys() {
            let key = key.map_err(failed)?;
            match self.record(store::number(&key)) {
                Ok(Some((retention, mut record))) if record.duration_ms.is_none() && record.reason.is_none() => {
                    record.outcome = if retention == Retention::Lasting { Outcome::Unknown } else { Outcome::Failed };
                    record.reason = Some("the daemon ended before it did".into());
                    self.write_soon(retention, record);
                }
                _ => drop(self.open.remove(key).map_err(failed)?),
            }
        }
        Ok(())
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.wake_writer();
    }
}

/// A record that begins now.
pub fn new_record(kind: Kind, caller: &Caller, instance: Option<&InstanceId>, command: &str) -> Record {
    Record {
        time: Timestamp::now(),
        kind,
        plugin: instance.map(|id| id.plugin().to_string()),
        instance: instance.map(|id| id.name().to_owned()),
        command: Some(command.to_owned()),
        caller: caller.clone(),
        ..Record::default()
    }
}

/// Ends a record, with the outcome that its error stands for.
pub fn conclude(mut record: Record, failure: Option<&Error>) -> Record {
    let micros = Timestamp::now().duration_since(record.time).as_micros().max(0);
    record.duration_ms = Some(micros as f64 / 1e3);
    record.outcome = outcome_of(failure);
    record.code = failure.map(|error| error.code);
    record.reason = failure.map(|error| error.message.clone());
    record
}

pub fn outcome_of(failure: Option<&Error>) -> Outcome {
    match failure.map(|error| error.code) {
        None => Outcome::Ok,
        Some(Code::OutcomeUnknown) => Outcome::Unknown,
        Some(Code::NeedsApproval) => Outcome::Pending,
        Some(code) if code.is_refusal() => Outcome::Denied,
        Some(_) => Outcome::Failed,
    }
}

/// The caller of what the daemon does by itself.
pub fn own_doing(program: &str) -> Caller {
    Caller { program: program.into(), ..Caller::default() }
}
