//! Pruning: only ever the oldest entries of a chain, and on the record.

use jiff::Timestamp;
use serde_json::json;
use switchboard_caps::{Result, audit::Kind, settings::Settings};

use super::{
    Audit, Retention, conclude,
    entry::{Link, Role},
    new_record, own_doing,
};
use crate::store::failed;

/// The routine chain is cut by this part of its limit at once, so that it is not cut at every call.
const SLACK_DIVISOR: u64 = 10;

impl Audit {
    pub fn is_oversized(&self, settings: &Settings) -> bool {
        self.routine.head().bytes.saturating_sub(self.routine.start().bytes) > settings.audit_size.value()
    }

    /// Blocks, so it runs on a thread of its own.
    pub fn prune(&self, settings: &Settings) -> Result<()> {
        let _whole_log = self.whole_log.lock();
        if self.is_oversized(settings) {
            let limit = settings.audit_size.value();
            let kept_from = self.routine.head().bytes - (limit - limit / SLACK_DIVISOR);
            self.prune_while(Retention::Routine, |entry| Ok(entry.link().bytes <= kept_from))?;
        }
        let kept_from = Timestamp::now() - settings.audit_age.duration();
        self.prune_while(Retention::Lasting, |entry| Ok(entry.record()?.time < kept_from))
    }

    fn prune_while(&self, retention: Retention, is_old: impl Fn(&super::Entry) -> Result<bool>) -> Result<()> {
        let chain = self.chain(retention);
        let mut start: Option<Link> = None;
        for entry in chain.range(0..=self.present()) {
            let entry = entry?;
            if !is_old(&entry)? {
                break;
            }
            // The last pruning's own entry is no reason for another.
            if start.is_some() || !entry.is(Role::Pruning) {
                start = Some(entry.link());
            }
        }
        let Some(start) = start else { return Ok(()) };
        let mut record = new_record(Kind::Admin, &own_doing("switchboard"), None, "audit prune");
        record.args = Some(json!({ "chain": chain.name, "through": start }));
        futures::executor::block_on(self.flush(self.enqueue(retention, Role::Pruning, conclude(record, None))))?;
        chain.prune(start, |number| {
            let mut links = self.links.scan_prefix(number.to_be_bytes()).keys();
            links.try_for_each(|key| self.links.remove(key?).map(drop)).map_err(failed)
        })
    }
}
