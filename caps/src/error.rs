//! The one error that every interface reports, and its closed list of codes.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// The cause, with no final full stop.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
    /// Seconds until another try can succeed.
    pub retry_after: Option<u32>,
    /// The audit record of the call.
    pub audit: Option<u64>,
    /// Outside writes that had finished when the call failed.
    pub writes_done: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Failed,
    NotFound,
    Conflict,
    Unavailable,
    Unsupported,
    Cancelled,
    Internal,

    Usage,
    UnknownPlugin,
    UnknownCommand,
    InvalidArguments,
    InvalidManifest,

    Undeclared,
    Denied,
    NotOperator,
    WrongPlatform,
    Unverified,
    Damaged,

    NeedsConfirmation,
    NeedsApproval,
    Disabled,
    Paused,
    NeedsConfig,
    NeedsSecret,
    NeedsLogin,
    NeedsPermission,

    Limit,
    Timeout,
    RateLimited,
    WorkerDied,

    Unreachable,

    OutcomeUnknown,
}

impl Code {
    pub fn exit_status(self) -> u8 {
        use Code::*;
        match self {
            Failed | NotFound | Conflict | Unavailable | Unsupported | Cancelled | Internal => 1,
            Usage | UnknownPlugin | UnknownCommand | InvalidArguments | InvalidManifest => 2,
            Undeclared | Denied | NotOperator | WrongPlatform | Unverified | Damaged => 3,
            NeedsConfirmation | NeedsApproval | Disabled | Paused | NeedsConfig | NeedsSecret | NeedsLogin
            | NeedsPermission => 4,
            Limit | Timeout | RateLimited | WorkerDied => 5,
            Unreachable => 6,
            OutcomeUnknown => 7,
        }
    }

    /// Whether this says that something was not allowed, as opposed to tried without success.
    pub fn is_refusal(self) -> bool {
        self.exit_status() == 3 || matches!(self, Self::Disabled | Self::Paused)
    }

    /// Whether only the broker can truthfully say this.
    pub fn is_brokers_own(self) -> bool {
        use Code::*;
        matches!(self, Internal | NotOperator | Unverified | Damaged | NeedsApproval | Disabled | Paused | Unreachable)
    }

    /// Whether the same call may succeed later with nothing changed.
    fn is_transient(self) -> bool {
        matches!(self, Self::Unavailable | Self::Timeout | Self::RateLimited | Self::WorkerDied | Self::Unreachable)
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, retry_after: None, audit: None, writes_done: None }
    }

    /// The error for a write whose answer will never come.
    pub fn cut_off(cause: &str, instance: &str, command: &str) -> Self {
        let message = format!("{cause} while `{instance} {command}` ran, so it may or may not be done");
        Self::new(Code::OutcomeUnknown, message)
            .hint(format!("check before you try again: an operator sees it in `switchboard audit --plugin {instance}`"))
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Hints at the known name nearest to a mistyped one, or else gives `otherwise` as the hint.
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> Self {
        match switchboard_manifests::nearest(typed, known) {
            Some(name) => self.hint(format!("did you mean `{name}`?")),
            None => self.hint(otherwise),
        }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        let seconds = u32::try_from(wait.as_millis().div_ceil(1000)).unwrap_or(u32::MAX);
        Self { retry_after: Some(seconds), ..self }
    }

    pub fn is_retryable(&self) -> bool {
        self.code.is_transient() && self.writes_done.is_none()
    }

    /// The documented JSON form, without the `error` key around it.
    pub fn to_json(&self) -> Value {
        let mut json = json!({
            "code": self.code,
            "message": self.message,
            "hint": self.hint,
            "retryable": self.is_retryable(),
            "audit": self.audit,
        });
        for (key, value) in [("retryAfter", self.retry_after), ("writesDone", self.writes_done)] {
            if let Some(value) = value {
                json[key] = value.into();
            }
        }
        json
    }
}
