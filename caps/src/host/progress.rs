//! `host.progress`: notes for a person who watches the call. It needs no capability.

use serde::{Deserialize, Serialize};
use switchboard_manifests::{Capability, Config, Manifest};

use super::{Action, Classify, Verdict};
use crate::Error;

#[tarpc::service]
pub trait Progress {
    async fn report(note: Note);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub message: String,
    pub done: Option<f64>,
    pub total: Option<f64>,
}

impl Classify for ProgressRequest {
    const CAPABILITY: Option<Capability> = None;
    const REQUESTS: &[&str] = &[];

    fn action(&self, _: &Manifest, _: &Config) -> Option<Action> {
        let Self::Report { .. } = self;
        None
    }
}

impl Verdict for ProgressResponse {
    fn failure(&self) -> Option<Error> {
        None
    }
}
