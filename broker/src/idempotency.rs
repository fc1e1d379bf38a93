//! Idempotency keys: a write that is repeated with its key gets its first answer and does not run again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Json, Payload, Result, audit::Caller, control::Reply, settings::Settings};
use switchboard_manifests::{Digest, InstanceId};
use tokio_util::sync::CancellationToken;

use crate::{
    kept::KeptAnswer,
    store::{self, failed},
};

/// All keys and their answers. A key is never dropped early, so when this is full new keys are refused.
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_ANSWER_BYTES: usize = 1 << 20;
const SWEEP_EVERY: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct Used {
    fingerprint: Digest,
    expires: Timestamp,
    /// `None` from the write's start until its end.
    answer: Option<KeptAnswer>,
}

pub struct Idempotency {
    tree: sled::Tree,
    /// The keys whose calls are running, each with a token that is cancelled when it ends.
    claimed: Mutex<HashMap<String, CancellationToken>>,
    /// When expired keys were last removed, and the bytes in use.
    swept: Mutex<(Timestamp, usize)>,
}

/// The right to run under a key. A second call with that key waits until this is dropped.
pub struct Claim {
    keys: Arc<Idempotency>,
    key: String,
    fingerprint: Digest,
}

impl Idempotency {
    pub fn open(db: &sled::Db) -> Result<Arc<Self>> {
        let tree = db.open_tree("idempotency").map_err(failed)?;
        Ok(Arc::new(Self { tree, claimed: Mutex::default(), swept: Mutex::default() }))
    }

    /// A claim on a new key, or else the answer that the key got before.
    pub async fn claim(
        self: &Arc<Self>,
        instance: &InstanceId,
        caller: &Caller,
        key: &str,
        fingerprint: Digest,
    ) -> Result<Result<Claim, Result<Reply>>> {
        store::check_key("the idempotency key", key)?;
        // The program is left out: a retry from a script or another tool must not write again.
        let owned = Json::of(&(caller.uid, &caller.label, key));
        let stored_key = store::key(instance, Digest::of(owned.0.as_bytes()).as_str());
        while let Some(first) = self.running(&stored_key) {
            first.cancelled().await;
        }
        let Some(used) = self.read(&stored_key)?.filter(|used| used.expires > Timestamp::now()) else {
            self.claimed.lock().insert(stored_key.clone(), CancellationToken::new());
            return Ok(Ok(Claim { keys: Arc::clone(self), key: stored_key, fingerprint }));
        };
        if used.fingerprint != fingerprint {
            return Err(Error::new(Code::InvalidArguments, "that idempotency key was used with other arguments")
                .hint("use a new key for a new write"));
        }
        Ok(Err(used.answer.map_or_else(|| Err(crate::kept::cut_off()), KeptAnswer::into_answer)))
    }

    pub fn remove_instance(&self, instance: &InstanceId) -> Result<()> {
        store::remove_instance(&self.tree, instance)
    }

    fn running(&self, key: &str) -> Option<CancellationToken> {
        self.claimed.lock().get(key).cloned()
    }

    fn read(&self, key: &str) -> Result<Option<Used>> {
        self.tree.get(key).map_err(failed)?.map(|json| store::from_json("an idempotency key", &json)).transpose()
    }

    fn write(&self, key: &str, used: &Used) -> Result<()> {
        let json = Json::of(used).0;
        self.swept.lock().1 += key.len() + json.len();
        self.tree.insert(key, json.into_bytes()).map(drop).map_err(failed)
    }

    fn bytes_in_use(&self) -> Result<usize> {
        let (now, mut swept) = (Timestamp::now(), self.swept.lock());
        if swept.0 + SWEEP_EVERY < now {
            *swept = (now, 0);
            for item in self.tree.iter() {
                let (key, json) = item.map_err(failed)?;
                match serde_json::from_slice::<Used>(&json).is_ok_and(|used| used.expires <= now) {
                    true => drop(self.tree.remove(key).map_err(failed)?),
                    false => swept.1 += key.len() + json.len(),
                }
            }
        }
        Ok(swept.1)
    }
}

impl Claim {
    /// Marks the key as used. The flush of the write's opening record covers this too.
    pub fn start(&self, settings: &Settings) -> Result<()> {
        if self.keys.bytes_in_use()? > MAX_TOTAL_BYTES {
            return Err(Error::new(
                Code::Limit,
                format!("idempotency keys fill their limit of {MAX_TOTAL_BYTES} bytes"),
            )
            .hint("wait for some to expire"));
        }
        let expires = Timestamp::now() + settings.idempotency_expiry.duration();
        self.keys.write(&self.key, &Used { fingerprint: self.fingerprint.clone(), expires, answer: None })
    }

    /// Keeps the answer. A failure that wrote nothing frees the key instead, so that a retry can run.
    pub fn settle(self, audit: u64, result: &Result<Payload>) -> Result<()> {
        if result.as_ref().is_err_and(|error| error.code != Code::OutcomeUnknown && error.writes_done.is_none()) {
            return self.keys.tree.remove(&self.key).map(drop).map_err(failed);
        }
        let Some(used) = self.keys.read(&self.key)? else { return Ok(()) };
        self.keys.write(&self.key, &Used { answer: Some(KeptAnswer::new(audit, result, MAX_ANSWER_BYTES)), ..used })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.keys.claimed.lock().remove(&self.key).inspect(CancellationToken::cancel);
    }
}
