//! One hash chain of entries, with its index and the place where pruning has left its start.

use std::ops::RangeInclusive;

use parking_lot::Mutex;
use switchboard_caps::{
    Result,
    audit::{Filter, Record},
};

use super::{
    entry::{Entry, Link, Role},
    index::{Direction, Index},
};
use crate::store::{self, failed};

/// Entries are numbered from 1, which leaves this key free to say where the chain starts.
const START_KEY: [u8; 8] = [0; 8];

pub struct Chain {
    pub name: &'static str,
    entries: sled::Tree,
    pub index: Index,
    /// The last entry that was pruned.
    start: Mutex<Link>,
    head: Mutex<Link>,
}

impl Chain {
    pub fn open(db: &sled::Db, name: &'static str) -> Result<Self> {
        let entries = db.open_tree(format!("audit {name}")).map_err(failed)?;
        let index = Index::new(db.open_tree(format!("audit {name} index")).map_err(failed)?);
        let start =
            entries.get(START_KEY).map_err(failed)?.map(|json| store::from_json("the audit log's start", &json));
        let start: Link = start.transpose()?.unwrap_or_default();
        let chain = Self { name, entries, index, start: start.into(), head: start.into() };
        if let Some(last) = chain.range(0..=u64::MAX).next_back() {
            *chain.head.lock() = last?.link();
        }
        for entry in chain.range(chain.index.first_unstored()?..=u64::MAX) {
            let entry = entry?;
            // A damaged entry is for `verify` to report, and no reason to stop serving.
            if let (true, Ok(record)) = (entry.is_listed(), entry.record()) {
                chain.index.add(entry.number, &record)?;
            }
        }
        Ok(chain)
    }

    pub fn start(&self) -> Link {
        *self.start.lock()
    }

    pub fn head(&self) -> Link {
        *self.head.lock()
    }

    /// Only the writer calls this.
    pub fn append(&self, number: u64, role: Role, record: &Record) -> Result<()> {
        let entry = Entry::seal(&self.head(), number, role, record);
        self.entries.insert(number.to_be_bytes(), entry.value()).map_err(failed)?;
        *self.head.lock() = entry.link();
        if entry.is_listed() { self.index.add(number, record) } else { Ok(()) }
    }

    pub fn get(&self, number: u64) -> Result<Option<Entry>> {
        if number <= self.start().number {
            return Ok(None);
        }
        let key = number.to_be_bytes();
        Ok(self.entries.get(key).map_err(failed)?.map(|value| Entry::stored(&key, value)))
    }

    pub fn range(&self, numbers: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = Result<Entry>> + use<> {
        let first = (*numbers.start()).max(self.start().number + 1);
        let entries =
            (first <= *numbers.end()).then(|| self.entries.range(first.to_be_bytes()..=numbers.end().to_be_bytes()));
        // sled trims its cache after so many reads, whatever their size. A plain scan reads each page only
        // once, and would grow it by 60 MB; looking each entry up as well keeps that to a few.
        let tree = self.entries.clone();
        let look_up = move |key: sled::IVec| Ok(tree.get(&key)?.map(|value| Entry::stored(&key, value)));
        let keys = entries.into_iter().flat_map(sled::Iter::keys);
        keys.filter_map(move |key| key.and_then(&look_up).map_err(failed).transpose())
    }

    /// The listed entries that the index offers for a filter. Their times still need checking.
    pub fn search<'a>(
        &'a self,
        filter: &'a Filter,
        mut left: RangeInclusive<u64>,
        direction: Direction,
    ) -> impl Iterator<Item = Result<Entry>> + 'a {
        let mut found = Vec::new().into_iter();
        let mut next = move || loop {
            if let Some(number) = direction.next(&mut found) {
                match self.get(number)? {
                    Some(entry) => return Ok(Some(entry)),
                    None => continue,
                }
            }
            let block = if left.is_empty() { None } else { self.index.find(filter, &left, direction)? };
            let Some((covered, numbers)) = block else { return Ok(None) };
            found = numbers.into_iter();
            left = match direction {
                Direction::Forward => covered.end() + 1..=*left.end(),
                Direction::Backward => (*left.start()).max(1)..=covered.start().saturating_sub(1),
            };
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Moves the start, then deletes what lies before it, so that a crash in between harms nothing.
    pub fn prune(&self, start: Link, mut removed: impl FnMut(u64) -> Result<()>) -> Result<()> {
        self.entries.insert(START_KEY, switchboard_caps::Json::of(&start).0.into_bytes()).map_err(failed)?;
        *self.start.lock() = start;
        for key in self.entries.range(1u64.to_be_bytes()..=start.number.to_be_bytes()).keys() {
            let key = key.map_err(failed)?;
            removed(store::number(&key))?;
            self.entries.remove(key).map_err(failed)?;
        }
        self.index.prune(start.number)
    }
}
