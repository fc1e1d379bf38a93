//! Arguments and answers in the form in which the database keeps them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, File, Json, Payload, Result, control::Reply};

/// Apart from the wire's type, which may change while what is stored must still open.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeptPayload {
    json: Json,
    /// Pointer, name, media type, and bytes in base64.
    files: Vec<[String; 4]>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KeptAnswer {
    audit: u64,
    result: Result<KeptPayload>,
}

impl KeptPayload {
    pub fn new(payload: &Payload) -> Self {
        let keep =
            |it: &File| [it.pointer.clone(), it.name.clone(), it.media_type.clone(), BASE64_STANDARD.encode(&it.bytes)];
        Self { json: payload.json.clone(), files: payload.files.iter().map(keep).collect() }
    }

    pub fn into_payload(self) -> Result<Payload> {
        let restore = |[pointer, name, media_type, bytes]: [String; 4]| {
            let bytes = BASE64_STANDARD.decode(bytes).map_err(|_| crate::store::unreadable("a kept file"))?;
            Ok(File { pointer, name, media_type, bytes: bytes.into() })
        };
        let mut payload = Payload::from(self.json);
        payload.files = self.files.into_iter().map(restore).collect::<Result<_>>()?;
        Ok(payload)
    }
}

impl KeptAnswer {
    pub fn new(audit: u64, result: &Result<Payload>, max_bytes: usize) -> Self {
        let result = result.as_ref().map_err(Clone::clone).and_then(|payload| {
            let too_large = || {
                let message =
                    format!("the call succeeded, but its result was past the {max_bytes} bytes that are kept");
                Error::new(Code::Conflict, message).hint("do not run it again")
            };
            (size(payload) <= max_bytes).then(|| KeptPayload::new(payload)).ok_or_else(too_large)
        });
        Self { audit, result }
    }

    pub fn into_answer(self) -> Result<Reply> {
        let audit = self.audit;
        let result = self.result.and_then(KeptPayload::into_payload);
        result
            .map(|result| Reply { result, audit })
            .map_err(|error| Error { audit: (audit > 0).then_some(audit), ..error })
    }
}

pub fn size(payload: &Payload) -> usize {
    payload.json.0.len() + payload.files.iter().map(|file| file.bytes.len()).sum::<usize>()
}

/// The answer for a write that a crash interrupted.
pub fn cut_off() -> Error {
    Error::new(Code::OutcomeUnknown, "the daemon ended while that write ran, so it may have taken effect")
        .hint("check what happened before trying again")
}
