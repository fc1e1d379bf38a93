//! The handles that are alive on one worker's channel.
//!
//! Invariant: each channel has its own table, so a handle means nothing on any other.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use switchboard_caps::{Code, Error, Handle, Result, worker::Handles};
use switchboard_manifests::Capability;

use crate::call::LiveCall;

#[derive(Clone)]
pub struct Held {
    pub call: Arc<LiveCall>,
    pub capability: Option<Capability>,
}

#[derive(Default)]
pub struct HandleTable(Mutex<HashMap<Handle, Held>>);

/// One call's handles. They die when this is dropped.
pub struct Minted<'a> {
    table: &'a HandleTable,
    pub handles: Handles,
}

impl HandleTable {
    pub fn mint(&self, call: &Arc<LiveCall>) -> Minted<'_> {
        let mut table = self.0.lock();
        let mut mint = |capability| {
            let handle = Handle::mint();
            table.insert(handle, Held { call: Arc::clone(call), capability });
            handle
        };
        let granted = call.capabilities().into_iter().map(|it| (it, mint(Some(it)))).collect();
        Minted { table: self, handles: Handles { call: mint(None), granted } }
    }

    /// A dead handle is no violation: a request that nobody awaited can arrive after its call's result.
    pub fn look_up(&self, handle: Handle) -> Result<Held> {
        let held = self.0.lock().get(&handle).cloned();
        held.ok_or_else(|| Error::new(Code::Denied, "this `host` belongs to a call that has ended"))
    }
}

impl Drop for Minted<'_> {
    fn drop(&mut self) {
        let mut table = self.table.0.lock();
        for handle in self.handles.granted.iter().map(|(_, handle)| handle).chain([&self.handles.call]) {
            table.remove(handle);
        }
    }
}
