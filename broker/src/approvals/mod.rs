//! Calls that wait for the operator. They outlive the daemon, and expire.

mod decide;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{
    Code, Error, Json, Result,
    approval::{Approval, State},
    audit::Caller,
    control::Reply,
    policy::Policy,
};
use switchboard_manifests::{Digest, InstanceId};
use tokio::sync::Notify;

use crate::{
    kept::{KeptAnswer, cut_off},
    plugins::Instance,
    store::{self, failed},
};

/// A request and its terms. Its arguments, and later its answer, are stored apart, since they can be large.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    approval: Approval,
    fingerprint: Digest,
    /// The plugin, its settings and its policy when the request was made.
    terms: Digest,
    reads_only: bool,
    idempotency_key: Option<String>,
    timeout: Option<Duration>,
    prefers_text: bool,
    bytes: usize,
}

pub struct Approvals {
    tree: sled::Tree,
    bodies: sled::Tree,
    requests: Mutex<BTreeMap<String, Request>>,
    changed: Notify,
}

impl Approvals {
    pub fn open(db: &sled::Db) -> Result<Self> {
        let (tree, bodies) =
            (db.open_tree("approvals").map_err(failed)?, db.open_tree("approval bodies").map_err(failed)?);
        let approvals = Self { tree, bodies, requests: Mutex::default(), changed: Notify::new() };
        for json in approvals.tree.iter().values() {
            // One that cannot be read cannot be approved, which is the safe way to fail.
            let Ok(request) = serde_json::from_slice::<Request>(&json.map_err(failed)?) else { continue };
            let (id, state) = (request.approval.id.clone(), request.approval.state);
            approvals.requests.lock().insert(id.clone(), request);
            if state == State::Running {
                approvals.finish(&id, KeptAnswer::new(0, &Err(cut_off()), 0))?;
            }
        }
        Ok(approvals)
    }

    /// Oldest first. Without a caller, everybody's.
    pub fn list(&self, caller: Option<&Caller>) -> Result<Vec<Approval>> {
        self.remove_where(Request::has_expired)?;
        let requests = self.requests.lock();
        let mut visible: Vec<_> =
            requests.values().filter(|it| it.is_for(caller)).map(|it| it.approval.clone()).collect();
        visible.sort_by_key(|approval| approval.requested);
        Ok(visible)
    }

    /// The approval that lets this caller run this command for now, if there is one.
    pub fn standing(&self, instance: &Instance, policy: &Policy, caller: &Caller, command: &str) -> Option<String> {
        let requests = self.requests.lock();
        let covers = |it: &&Request| {
            it.approval.standing_until.is_some_and(|until| Timestamp::now() < until)
                && it.is_for(Some(caller))
                && (&it.approval.instance, it.approval.command.as_str()) == (&instance.id, command)
                && it.terms == terms(instance, policy)
        };
        requests.values().find(covers).map(|it| it.approval.id.clone())
    }

    /// Ends the standing approvals that `chosen` picks, and says whether there were any.
    pub fn end_standing(&self, chosen: impl Fn(&Approval) -> bool) -> Result<bool> {
        let is_chosen = |it: &&Request| it.approval.standing_until.is_some() && chosen(&it.approval);
        let ended: Vec<_> = self.requests.lock().values().filter(is_chosen).cloned().collect();
        for mut request in ended.iter().cloned() {
            request.approval.standing_until = None;
            self.save(request)?;
        }
        Ok(!ended.is_empty())
    }

    pub async fn wait(&self, caller: Option<&Caller>, id: &str, wait: Duration) -> Result<Reply> {
        let started = Timestamp::now();
        loop {
            let changed = self.changed.notified();
            let approval = self.find(caller, id)?.approval;
            let now = Timestamp::now();
            let left = wait.saturating_sub(now.duration_since(started).unsigned_abs());
            let pause = match approval.state {
                State::Pending if left.is_zero() => {
                    return Err(Error { audit: Some(approval.audit), ..still_pending(id) });
                }
                State::Pending => left.min(approval.expires.duration_since(now).unsigned_abs()),
                // The call's own time limit ends this.
                State::Running => Duration::MAX,
                State::Done => return self.body::<KeptAnswer>(id)?.into_answer(),
                State::Denied => {
                    let reason = approval.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                    return Err(Error::new(Code::Denied, format!("the operator denied it{reason}")));
                }
            };
            let _ = tokio::time::timeout(pause, changed).await;
        }
    }

    pub fn remove_instance(&self, instance: &InstanceId) -> Result<()> {
        self.remove_where(|request| request.approval.instance == *instance)
    }

    /// Another caller's request is as unknown as one that never was.
    fn find(&self, caller: Option<&Caller>, id: &str) -> Result<Request> {
        let found = self.requests.lock().get(id).filter(|it| it.is_for(caller) && !it.has_expired()).cloned();
        found.ok_or_else(|| {
            let id = switchboard_caps::text::clip(id, 40);
            Error::new(Code::NotFound, format!("there is no request {id:?}: it may have expired or been cancelled"))
                .hint("`switchboard approvals list` shows the requests")
        })
    }

    fn save(&self, request: Request) -> Result<()> {
        self.tree.insert(&request.approval.id, Json::of(&request).as_str()).map_err(failed)?;
        self.requests.lock().insert(request.approval.id.clone(), request);
        self.changed.notify_waiters();
        Ok(())
    }

    fn body<T: serde::de::DeserializeOwned>(&self, id: &str) -> Result<T> {
        store::from_json("a request for approval", &self.bodies.get(id).map_err(failed)?.unwrap_or_default())
    }

    fn save_body(&self, id: &str, body: &impl Serialize) -> Result<usize> {
        let json = Json::of(body).0.into_bytes();
        let bytes = json.len();
        self.bodies.insert(id, json).map(|_| bytes).map_err(failed)
    }

    fn finish(&self, id: &str, answer: KeptAnswer) -> Result<()> {
        let Some(mut request) = self.requests.lock().get(id).cloned() else { return Ok(()) };
        request.bytes = self.save_body(id, &answer)?;
        request.approval.state = State::Done;
        self.save(request)
    }

    fn remove_where(&self, condition: impl Fn(&Request) -> bool) -> Result<()> {
        for (id, _) in self.requests.lock().extract_if(.., |_, request| condition(request)) {
            self.tree.remove(&id).and_then(|_| self.bodies.remove(&id)).map_err(failed)?;
            self.changed.notify_waiters();
        }
        Ok(())
    }
}

impl Request {
    fn is_for(&self, caller: Option<&Caller>) -> bool {
        let own = &self.approval.caller;
        caller.is_none_or(|it| (it.uid, &it.program, &it.label) == (own.uid, &own.program, &own.label))
    }

    fn is_open(&self) -> bool {
        matches!(self.approval.state, State::Pending | State::Running)
    }

    fn has_expired(&self) -> bool {
        self.approval.state != State::Running && self.approval.expires <= Timestamp::now()
    }
}

fn terms(instance: &Instance, policy: &Policy) -> Digest {
    Digest::of(Json::of(&(&instance.digest, &instance.config, policy)).0.as_bytes())
}

pub fn still_pending(id: &str) -> Error {
    Error::new(Code::NeedsApproval, format!("this call needs approval: request {id}")).hint(format!(
        "ask a person to run `switchboard approvals approve {id}`; `switchboard approvals wait {id}` then gives the result"
    ))
}
