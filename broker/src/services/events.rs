//! `host.emit`: the events that plugins announce, of which the newest are kept.

use jiff::Timestamp;
use parking_lot::Mutex;
use switchboard_caps::{
    Code, Error, Json, Result,
    event::Event,
    host::emit::Emit,
    limits::{LONG_POLL, MAX_EVENT_BYTES},
};
use tarpc::context::Context;
use tokio::sync::watch;

use super::Services;
use crate::store::{self, check_key, failed};

const KEPT_BYTES: usize = 32 << 20;
const MAX_PAGE_BYTES: usize = 8 << 20;

pub struct Events {
    tree: sled::Tree,
    newest: watch::Sender<u64>,
    /// Counted at the first event.
    bytes: Mutex<Option<usize>>,
}

impl Events {
    pub fn open(db: &sled::Db) -> Result<Self> {
        let tree = db.open_tree("events").map_err(failed)?;
        let newest = tree.last().map_err(failed)?.map_or(0, |(key, _)| store::number(&key));
        Ok(Self { tree, newest: watch::Sender::new(newest), bytes: Mutex::default() })
    }

    /// Oldest first: those after an id, or without one the newest.
    pub async fn page(&self, after: Option<u64>, limit: u32, wait: bool) -> Result<Vec<(u64, Json)>> {
        if wait {
            let mut newest = self.newest.subscribe();
            let _ = tokio::time::timeout(LONG_POLL, newest.wait_for(|newest| *newest > after.unwrap_or(0))).await;
        }
        let first = after.unwrap_or_else(|| self.newest.borrow().saturating_sub(limit.into())).saturating_add(1);
        let (mut page, mut bytes) = (Vec::new(), 0);
        for item in self.tree.range(first.to_be_bytes()..).take(limit as usize) {
            let (key, json) = item.map_err(failed)?;
            bytes += json.len();
            page.push((store::number(&key), Json(String::from_utf8_lossy(&json).into_owned())));
            if after.is_some() && bytes > MAX_PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    fn append(&self, mut event: Event) -> Result<()> {
        let mut bytes = self.bytes.lock();
        let bytes = bytes.get_or_insert_with(|| self.tree.iter().values().flatten().map(|json| json.len()).sum());
        event.id = *self.newest.borrow() + 1;
        let json = Json::of(&event).0.into_bytes();
        *bytes += json.len();
        self.tree.insert(event.id.to_be_bytes(), json).map_err(failed)?;
        self.newest.send_replace(event.id);
        while *bytes > KEPT_BYTES {
            let Some((_, oldest)) = self.tree.pop_min().map_err(failed)? else { break };
            *bytes -= oldest.len();
        }
        Ok(())
    }
}

impl Emit for Services<'_> {
    async fn event(self, _: Context, name: String, payload: Json) -> Result<()> {
        check_key("the event's name", &name)?;
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return Err(Error::new(
                Code::InvalidArguments,
                "an event's name may hold only letters, digits, `.`, `_` and `-`",
            ));
        }
        check_size("the event's payload", &payload)?;
        payload.check_limits("the event's payload", &self.0.settings)?;
        let payload = payload.parse()?;
        if self.0.is_dry_run() {
            return Ok(());
        }
        let (instance, cause) = (self.0.instance.id.clone(), self.0.record_id().await?);
        let name = format!("{}.{name}", instance.plugin());
        self.0.kernel.events.append(Event { id: 0, time: Timestamp::now(), name, instance, payload, cause })
    }
}

pub(super) fn check_size(what: &str, json: &Json) -> Result<()> {
    if json.0.len() > MAX_EVENT_BYTES {
        return Err(Error::new(Code::Limit, format!("{what} went past the limit of {MAX_EVENT_BYTES} bytes")));
    }
    Ok(())
}
