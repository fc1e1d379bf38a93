//! Finds a chain's entries by plugin, outcome and so on, without reading the others.
//!
//! Entries are indexed in blocks, with a bitmap for each term. The newest block stays in memory until
//! it is full, so a call pays for no index write, and it is rebuilt from the entries at start.

use std::{collections::HashMap, ops::RangeInclusive};

use parking_lot::Mutex;
use switchboard_caps::{
    Result,
    audit::{Filter, Record},
};

use crate::store::{self, failed};

const BLOCK_ENTRIES: u64 = 1024;
type Bitmap = [u8; BLOCK_ENTRIES as usize / 8];

/// Every listed entry has this term. It is stored last, so it also marks its block as whole.
const ANY: &str = "any";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn next<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        if self == Self::Forward { items.next() } else { items.next_back() }
    }
}

pub fn terms_of(record: &Record) -> Vec<String> {
    let mut terms = vec![ANY.into(), format!("kind {:?}", record.kind), format!("outcome {:?}", record.outcome)];
    terms.extend(record.plugin.iter().map(|plugin| format!("plugin {plugin}")));
    terms.extend(record.plugin.iter().zip(&record.instance).map(|(plugin, name)| format!("plugin {plugin}@{name}")));
    terms.extend(record.command.iter().map(|command| format!("command {command}")));
    terms.extend([&record.caller.program].into_iter().chain(&record.caller.label).map(|name| format!("caller {name}")));
    terms.extend(record.write.then(|| "write".into()));
    terms
}

/// The terms that a record must have to pass the filter.
pub fn terms_in(filter: &Filter) -> Vec<String> {
    let terms = [
        filter.plugin.as_ref().map(|plugin| format!("plugin {plugin}")),
        filter.command.as_ref().map(|command| format!("command {command}")),
        filter.kind.map(|kind| format!("kind {kind:?}")),
        filter.outcome.map(|outcome| format!("outcome {outcome:?}")),
        filter.caller.as_ref().map(|name| format!("caller {name}")),
        filter.writes.then(|| "write".into()),
        Some(ANY.into()),
    ];
    terms.into_iter().flatten().collect()
}

#[derive(Default)]
pub struct Block {
    number: u64,
    bitmaps: HashMap<String, Bitmap>,
    /// The earliest and latest second in which one of its records began.
    span: Option<[i64; 2]>,
}

impl Block {
    /// Adds an entry, and gives back the block before it when it starts a new one.
    pub fn add(&mut self, entry: u64, record: &Record) -> Option<Self> {
        let number = entry / BLOCK_ENTRIES;
        let full = (number != self.number).then(|| std::mem::replace(self, Self { number, ..Self::default() }));
        let bit = (entry % BLOCK_ENTRIES) as usize;
        for term in terms_of(record) {
            self.bitmaps.entry(term).or_insert([0; _])[bit / 8] |= 1 << (bit % 8);
        }
        let second = record.time.as_second();
        self.span = Some(self.span.map_or([second; 2], |[first, last]| [first.min(second), last.max(second)]));
        full.filter(|block| block.span.is_some())
    }
}

pub struct Index {
    tree: sled::Tree,
    newest: Mutex<Block>,
}

impl Index {
    pub fn new(tree: sled::Tree) -> Self {
        Self { tree, newest: Mutex::default() }
    }

    /// The first entry that is in no stored block.
    pub fn first_unstored(&self) -> Result<u64> {
        let last = self.stored(ANY, 0..=u64::MAX, Direction::Backward)?;
        Ok(last.map_or(0, |block| (block + 1) * BLOCK_ENTRIES))
    }

    pub fn add(&self, entry: u64, record: &Record) -> Result<()> {
        let mut newest = self.newest.lock();
        let Some(mut full) = newest.add(entry, record) else { return Ok(()) };
        let any = full.bitmaps.remove(ANY).unwrap_or([0; _]);
        for (term, bitmap) in &full.bitmaps {
            self.tree.insert(key(term, full.number), &bitmap[..]).map_err(failed)?;
        }
        let span = full.span.unwrap_or_default().map(i64::to_be_bytes);
        self.tree.insert(key(ANY, full.number), [&any[..], &span[0], &span[1]].concat()).map_err(failed)?;
        Ok(())
    }

    /// The entries within `range` that have all the terms, from the nearest block that may have any,
    /// with the numbers that the block covers.
    pub fn find(
        &self,
        filter: &Filter,
        range: &RangeInclusive<u64>,
        direction: Direction,
    ) -> Result<Option<(RangeInclusive<u64>, Vec<u64>)>> {
        let terms = terms_in(filter);
        let newest = self.newest.lock();
        let blocks = range.start() / BLOCK_ENTRIES..=range.end() / BLOCK_ENTRIES;
        let mut farthest = None;
        for term in &terms {
            let in_memory = Some(newest.number).filter(|it| blocks.contains(it) && newest.bitmaps.contains_key(term));
            let mut nearest = self.stored(term, blocks.clone(), direction)?.into_iter().chain(in_memory);
            let Some(block) = direction.next(&mut nearest) else { return Ok(None) };
            let farther = if direction == Direction::Forward { u64::max } else { u64::min };
            farthest = Some(farthest.map_or(block, |other| farther(block, other)));
        }
        let Some(block) = farthest else { return Ok(None) };
        let covered = block * BLOCK_ENTRIES..=(block + 1) * BLOCK_ENTRIES - 1;
        let mut common: Bitmap = [if self.overlaps(&newest, block, filter)? { u8::MAX } else { 0 }; _];
        for term in &terms {
            let bitmap = self.bitmap(&newest, term, block)?;
            common.iter_mut().zip(bitmap).for_each(|(common, bits)| *common &= bits);
        }
        let is_set = |entry: &u64| common[(entry % BLOCK_ENTRIES / 8) as usize] & (1 << (entry % 8)) != 0;
        Ok(Some((covered.clone(), covered.filter(|entry| is_set(entry) && range.contains(entry)).collect())))
    }

    /// The first entry of a rebuilt block that this index would hide from a search.
    pub fn first_hidden(&self, rebuilt: &Block) -> Result<Option<u64>> {
        let newest = self.newest.lock();
        let start = rebuilt.number * BLOCK_ENTRIES;
        let [first, last] = self.span(&newest, rebuilt.number)?;
        if rebuilt.span.is_some_and(|[from, to]| from < first || to > last) {
            return Ok(Some(start));
        }
        for (term, expected) in &rebuilt.bitmaps {
            let missing =
                expected.iter().zip(self.bitmap(&newest, term, rebuilt.number)?).map(|(want, got)| want & !got);
            if let Some((byte, bits)) = missing.enumerate().find(|(_, bits)| *bits != 0) {
                return Ok(Some(start + byte as u64 * 8 + u64::from(bits.trailing_zeros())));
            }
        }
        Ok(None)
    }

    /// Drops the blocks that lie wholly before an entry.
    pub fn prune(&self, before: u64) -> Result<()> {
        for key in self.tree.iter().keys() {
            let key = key.map_err(failed)?;
            if store::number(&key) < before / BLOCK_ENTRIES {
                self.tree.remove(key).map_err(failed)?;
            }
        }
        Ok(())
    }

    fn stored(&self, term: &str, blocks: RangeInclusive<u64>, direction: Direction) -> Result<Option<u64>> {
        let mut keys = self.tree.range(key(term, *blocks.start())..=key(term, *blocks.end())).keys();
        Ok(direction.next(&mut keys).transpose().map_err(failed)?.map(|key| store::number(&key)))
    }

    fn bitmap(&self, newest: &Block, term: &str, block: u64) -> Result<Bitmap> {
        let bitmap = match block == newest.number {
            true => newest.bitmaps.get(term).copied(),
            false => self.tree.get(key(term, block)).map_err(failed)?.and_then(|value| value.first_chunk().copied()),
        };
        Ok(bitmap.unwrap_or([0; _]))
    }

    fn span(&self, newest: &Block, block: u64) -> Result<[i64; 2]> {
        if block == newest.number {
            return Ok(newest.span.unwrap_or_default());
        }
        let value = self.tree.get(key(ANY, block)).map_err(failed)?.unwrap_or_default();
        Ok([&value[..value.len().saturating_sub(8)], &value].map(|bytes| store::number(bytes) as i64))
    }

    fn overlaps(&self, newest: &Block, block: u64, filter: &Filter) -> Result<bool> {
        let [first, last] = self.span(newest, block)?;
        Ok(filter.since.is_none_or(|since| since.as_second() <= last)
            && filter.until.is_none_or(|until| first <= until.as_second()))
    }
}

/// The length comes first, so that no term's keys fall among another's.
fn key(term: &str, block: u64) -> Vec<u8> {
    [&(term.len() as u16).to_be_bytes()[..], term.as_bytes(), &block.to_be_bytes()].concat()
}
