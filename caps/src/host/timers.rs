//! `host.timers`: waiting within a call, and calls scheduled for later.

use serde::{Deserialize, Serialize};
use switchboard_manifests::{Capability, Config, Manifest};

use super::{Action, Classify, Effect, Verdict};
use crate::{Error, Json, Result};

#[tarpc::service]
pub trait Timers {
    async fn sleep(millis: u32) -> Result<()>;
    /// Replaces any timer of the same name.
    async fn after(timer: Timer) -> Result<()>;
    async fn every(timer: Timer) -> Result<()>;
    /// Says whether the timer was set.
    async fn cancel(name: String) -> Result<bool>;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Timer {
    pub name: String,
    /// As people write it: `90s`, `1h 30m`, `250ms`.
    pub delay: String,
    pub command: String,
    pub args: Json,
}

impl Classify for TimersRequest {
    const CAPABILITY: Option<Capability> = Some(Capability::Timers);
    const REQUESTS: &[&str] = &["sleep", "after", "every", "cancel"];

    fn action(&self, _: &Manifest, _: &Config) -> Option<Action> {
        let (request, effect, target) = match self {
            Self::Sleep { millis } => ("sleep", Effect::Read, format!("{millis}ms")),
            Self::After { timer } => ("after", Effect::Internal, timer.name.clone()),
            Self::Every { timer } => ("every", Effect::Internal, timer.name.clone()),
            Self::Cancel { name } => ("cancel", Effect::Internal, name.clone()),
        };
        Some(Action::new(Capability::Timers, request, effect, target))
    }
}

impl Verdict for TimersResponse {
    fn failure(&self) -> Option<Error> {
        match self {
            Self::Sleep(result) | Self::After(result) | Self::Every(result) => result.clone().err(),
            Self::Cancel(result) => result.clone().err(),
        }
    }
}
