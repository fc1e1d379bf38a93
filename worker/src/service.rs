//! The broker's requests, turned into jobs for the engine.

use std::sync::Arc;

use anyhow::bail;
use switchboard_caps::{
    Handle, Json,
    worker::{Handles, Invocation, Program, WorkerRequest, WorkerResponse},
};

use crate::engine::Jobs;

const REHEARSAL: &str =
    "export default { commands: { async run(args) { return { ...args, at: String(new Date()) } } } }";

#[derive(Clone)]
pub struct Service {
    jobs: Jobs,
    layers: Arc<[&'static str]>,
}

impl Service {
    /// `layers` are those of the jail that is already closed.
    pub fn new(jobs: Jobs, layers: Vec<&'static str>) -> Self {
        Self { jobs, layers: layers.into() }
    }

    pub async fn answer(self, request: WorkerRequest) -> WorkerResponse {
        match request {
            WorkerRequest::Ready {} => WorkerResponse::Ready(self.layers.iter().map(ToString::to_string).collect()),
            WorkerRequest::Load { program } => self.jobs.load(program).await,
            WorkerRequest::Invoke { invocation } => self.jobs.invoke(invocation).await,
        }
    }

    /// Runs a trivial plugin, so that a spare worker has paid for what is slow only the first time.
    pub async fn rehearse(&self) -> anyhow::Result<()> {
        self.jobs.load(Program { file: "rehearsal.js".into(), source: REHEARSAL.into() }).await;
        let invocation = Invocation {
            command: "run".into(),
            args: Json(r#"{"text":"hello"}"#.into()).into(),
            config: Json("{}".into()),
            time_zone: "UTC".into(),
            virtual_time: None,
            handles: Handles { call: Handle::mint(), granted: Vec::new() },
        };
        match self.jobs.invoke(invocation).await {
            WorkerResponse::Invoke(Ok(_)) => Ok(()),
            response => bail!("the engine failed its rehearsal: {response:?}"),
        }
    }
}
