//! Reading the log: pages of records, and the tree around one.

use std::collections::VecDeque;

use itertools::Itertools;
use switchboard_caps::{
    Code, Error, Json, Result,
    audit::{Filter, Order, Page, Query, Record},
    limits::LONG_POLL,
};

use super::{
    Audit,
    entry::Entry,
    index::{Direction, terms_in, terms_of},
};
use crate::store::{self, failed};

/// A page is read on the daemon's one thread, so it stays small.
const MAX_PAGE_ENTRIES: usize = 1000;
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_TREE_RECORDS: usize = 500;
/// How far up a tree goes. A timer that sets itself again has causes without end.
const MAX_TREE_CAUSES: usize = 16;

impl Audit {
    pub async fn query(&self, query: &Query) -> Result<Page> {
        let Query { filter, order, cursor, limit } = query;
        let cursor = if *order == Order::Follow { Some(cursor.unwrap_or_else(|| self.present())) } else { *cursor };
        if let (Order::Follow, Some(seen)) = (order, cursor) {
            tokio::time::timeout(LONG_POLL, self.flush(seen.saturating_add(1))).await.unwrap_or(Ok(()))?;
        } else {
            // A log that has failed can still be read.
            let _ = self.flush_all().await;
        }
        let present = self.present();
        let (range, direction) = match order {
            Order::NewestFirst => (1..=cursor.map_or(present, |seen| seen.saturating_sub(1)), Direction::Backward),
            _ => (cursor.unwrap_or(0).saturating_add(1)..=present, Direction::Forward),
        };
        // A follower sees each record once, when it ends.
        let mut running = if *order == Order::Follow { Vec::new() } else { self.running(filter)? };
        running.retain(|entry| range.contains(&entry.number));
        if direction == Direction::Backward {
            running.reverse();
        }
        let comes_first = |a: &Result<Entry>, b: &Result<Entry>| match (a, b) {
            (Ok(a), Ok(b)) => (a.number < b.number) == (direction == Direction::Forward),
            _ => a.is_err(),
        };
        let [lasting, routine] = [&self.lasting, &self.routine].map(|it| it.search(filter, range.clone(), direction));
        let entries = lasting.merge_by(routine, comes_first).merge_by(running.into_iter().map(Ok), comes_first);

        let mut page = Page { records: Vec::new(), cursor: (*order == Order::Follow).then_some(present), present };
        let mut bytes = 0;
        for (read, entry) in entries.enumerate() {
            let entry = entry?;
            if (filter.since.is_none() && filter.until.is_none()) || is_in_time(filter, &entry.record()?) {
                let json = entry.json();
                bytes += json.0.len();
                page.records.push(json);
            }
            if page.records.len() >= *limit as usize || read >= MAX_PAGE_ENTRIES || bytes >= MAX_PAGE_BYTES {
                page.cursor = Some(entry.number);
                break;
            }
        }
        page.records.truncate(*limit as usize);
        Ok(page)
    }

    /// The record's causes, oldest first, then the record, then all that it caused.
    pub fn tree(&self, id: u64) -> Result<Vec<Json>> {
        let missing = || {
            Error::new(Code::NotFound, format!("the audit log has no record {id}"))
                .hint("`switchboard audit` lists records with their ids; old ones are pruned")
        };
        let (_, named) = self.record(id)?.ok_or_else(missing)?;
        let (_, record) = self.record(named.id)?.ok_or_else(missing)?;
        let mut waiting = VecDeque::from([record.id]);
        let mut records = VecDeque::from([record]);
        while let Some(cause) = records[0].cause.filter(|_| records.len() <= MAX_TREE_CAUSES) {
            let Some((_, cause)) = self.record(cause)? else { break };
            records.push_front(cause);
        }
        while let Some(parent) = waiting.pop_front() {
            let children = self.linked(parent).filter_ok(|(_, child)| child.id != parent);
            for child in children.take(MAX_TREE_RECORDS.saturating_sub(records.len())) {
                let id = child?.1.id;
                waiting.push_back(id);
                records.extend(self.record(id)?.map(|(_, record)| record));
            }
        }
        Ok(records.iter().map(Json::of).collect())
    }

    pub(super) fn present(&self) -> u64 {
        let stored = || self.lasting.head().number.max(self.routine.head().number);
        self.flushed.borrow().clone().unwrap_or_else(|_| stored())
    }

    fn running(&self, filter: &Filter) -> Result<Vec<Entry>> {
        let wanted = terms_in(filter);
        let mut running = Vec::new();
        for key in self.open.iter().keys() {
            let Some((_, entry)) = self.entry(store::number(&key.map_err(failed)?))? else { continue };
            let terms = terms_of(&entry.record()?);
            running.extend(wanted.iter().all(|term| terms.contains(term)).then_some(entry));
        }
        Ok(running)
    }
}

fn is_in_time(filter: &Filter, record: &Record) -> bool {
    filter.since.is_none_or(|since| since <= record.time) && filter.until.is_none_or(|until| record.time < until)
}
