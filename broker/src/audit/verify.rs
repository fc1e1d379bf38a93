//! Checks that the log is as it was written.

use itertools::Itertools;
use serde_json::json;
use switchboard_caps::{Code, Error, Result, audit::Verified};

use super::{
    Audit,
    chain::Chain,
    entry::{Entry, Link, Role},
    index::Block,
};

/// Of each hash, a head holds this much.
const HEAD_HASH_BYTES: usize = 16;

impl Audit {
    /// Reads every entry once. Blocks, so it runs on a thread of its own.
    pub fn verify(&self, saved_head: Option<&str>) -> Result<Verified> {
        let saved = saved_head.map(parse_head).transpose()?.unwrap_or_default();
        let _whole_log = self.whole_log.lock();
        let present = self.present();
        let chains = [&self.lasting, &self.routine];
        let mut walks = [0, 1].map(|side| Walk::new(chains[side], saved[side].clone()));
        let [lasting, routine] = [0, 1].map(|side| chains[side].range(0..=present).map_ok(move |it| (side, it)));
        let in_order = lasting.merge_by(routine, |a, b| match (a, b) {
            (Ok((_, a)), Ok((_, b))) => a.number < b.number,
            _ => a.is_err(),
        });

        // Below the later of the two starts, a missing number may simply have been pruned.
        let mut expected = self.lasting.start().number.max(self.routine.start().number) + 1;
        let mut entries = 0;
        for item in in_order {
            let (side, entry) = item?;
            if entry.number > expected {
                return Err(tampered(format!("record {expected} was removed")));
            }
            expected = expected.max(entry.number + 1);
            walks[side].step(&entry)?;
            entries += 1;
        }
        if expected <= present {
            return Err(tampered(format!("record {expected} was removed")));
        }
        let notes = walks.iter().filter_map(|walk| walk.finish().transpose()).collect::<Result<_>>()?;
        Ok(Verified { entries, head: walks.iter().map(|walk| mark(&walk.last)).join("."), notes })
    }
}

struct Walk<'a> {
    chain: &'a Chain,
    last: Link,
    start_is_recorded: bool,
    /// This chain's half of a saved head, until the walk has passed it.
    saved: Option<(u64, String)>,
    block: Block,
}

impl<'a> Walk<'a> {
    fn new(chain: &'a Chain, saved: Option<(u64, String)>) -> Self {
        let start = chain.start();
        let saved = saved.filter(|(_, text)| *text != mark(&start));
        Self { chain, last: start, start_is_recorded: start == Link::default(), saved, block: Block::default() }
    }

    fn step(&mut self, entry: &Entry) -> Result<()> {
        let number = entry.number;
        if !entry.follows(&self.last) {
            return Err(tampered(format!("record {number} was changed or moved, or the one before it was removed")));
        }
        self.last = entry.link();
        if self.saved.take_if(|(saved, _)| *saved == number).is_some_and(|(_, text)| text != mark(&self.last)) {
            return Err(tampered(format!("the log up to record {number} was rewritten since that head was saved")));
        }
        if !entry.is_listed() {
            return Ok(());
        }
        let record = entry.record()?;
        if entry.is(Role::Pruning) {
            self.start_is_recorded |= record.args.as_ref().is_some_and(|it| it["through"] == json!(self.chain.start()));
        }
        self.block.add(number, &record).map_or(Ok(()), |full| self.check_index(&full))
    }

    /// An entry that the index leaves out would be in the chain, and yet in no listing.
    fn check_index(&self, block: &Block) -> Result<()> {
        match self.chain.index.first_hidden(block)? {
            Some(number) => Err(tampered(format!("record {number} was hidden from listings"))),
            None => Ok(()),
        }
    }

    /// Gives a note for what could not be checked.
    fn finish(&self) -> Result<Option<String>> {
        self.check_index(&self.block)?;
        let start = self.chain.start().number;
        if !self.start_is_recorded {
            return Err(tampered(format!("the records up to {start} were removed, and not by pruning")));
        }
        match self.saved {
            None => Ok(None),
            Some((number, _)) if number < start => Ok(Some(format!(
                "record {number}, which that head names in the {} chain, has been pruned",
                self.chain.name
            ))),
            Some((number, _)) => {
                Err(tampered(format!("record {number}, which that head names, is gone: the log was cut")))
            }
        }
    }
}

fn mark(link: &Link) -> String {
    format!("{}-{}", link.number, hex::encode(&link.hash[..HEAD_HASH_BYTES]))
}

fn parse_head(head: &str) -> Result<[Option<(u64, String)>; 2]> {
    let half = |text: &str| {
        let (number, hash) = text.split_once('-')?;
        hex::decode_to_slice(hash, &mut [0; HEAD_HASH_BYTES]).ok()?;
        Some((number.parse().ok()?, text.to_lowercase()))
    };
    match head.trim().split('.').map(half).collect_array() {
        Some(halves @ [Some(_), Some(_)]) => Ok(halves),
        _ => Err(Error::new(Code::Usage, "that is not a head that `switchboard audit verify` printed")),
    }
}

fn tampered(what: String) -> Error {
    Error::new(Code::Unverified, format!("the audit log does not verify: {what}"))
}
