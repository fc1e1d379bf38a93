//! The daemon's socket, and what any caller may ask there.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use switchboard_manifests::{Capability, Digest, InstanceId};
use tarpc::RequestName;

use crate::{
    Json, Payload, Result,
    host::progress::Note,
    operator::{OperatorRequest, OperatorResponse, Source},
    settings::Settings,
};

/// Raised whenever a type that crosses the daemon's socket changes shape.
pub const PROTOCOL: u64 = 1;

/// The daemon's first bytes on a connection. Its layout never changes, so any CLI can read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub protocol: u64,
    /// When the daemon's executable was written, in nanoseconds since 1970.
    pub built: u64,
    /// The byte of the state directory's lock file that proves this connection an operator's.
    pub challenge: u64,
}

impl Greeting {
    pub const BYTES: usize = 24;

    pub fn to_bytes(self) -> Vec<u8> {
        [self.protocol, self.built, self.challenge].map(u64::to_be_bytes).concat()
    }

    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let word = |index: usize| u64::from_be_bytes(bytes.as_chunks().0[index]);
        Self { protocol: word(0), built: word(1), challenge: word(2) }
    }
}

/// Both services on one channel. Every operator request passes one check on its way in.
#[derive(Debug, Serialize, Deserialize)]
pub struct ControlRequest {
    /// What the caller says it is. Recorded, never trusted.
    pub label: Option<String>,
    pub service: Service,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Service {
    Caller(CallerRequest),
    Operator(OperatorRequest),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ControlResponse {
    Caller(CallerResponse),
    Operator(OperatorResponse),
    /// The request needs the operator, and this connection is not one.
    NotOperator,
}

impl RequestName for ControlRequest {
    fn name(&self) -> &str {
        match &self.service {
            Service::Caller(request) => request.name(),
            Service::Operator(request) => request.name(),
        }
    }
}

/// Names are sent as typed, so that the daemon can suggest the nearest.
#[tarpc::service]
pub trait Caller {
    async fn whoami() -> Result<Identity>;
    async fn status() -> Result<Status>;
    async fn limits() -> Result<Box<Settings>>;

    /// Every instance of every plugin.
    async fn plugins() -> Result<Vec<PluginSummary>>;
    /// An instance, with up to `limit` of the commands whose name or description has all of `words`.
    async fn plugin(instance: String, words: Vec<String>, limit: u32) -> Result<PluginDetail>;
    /// The instance's plugin's `manifest.json`.
    async fn manifest(instance: String) -> Result<Json>;
    async fn command(instance: String, command: String) -> Result<CommandDetail>;
    /// Commands across all plugins, best first.
    async fn search(words: Vec<String>, limit: u32) -> Result<Vec<CommandDetail>>;

    /// Cancelling this request, or hanging up, cancels the call.
    async fn call(call: Call) -> Result<Reply>;
    /// Waits for the next note from this connection's calls. `None` means: ask again.
    async fn progress() -> Result<Option<Note>>;

    /// The caller's own requests for approval; all of them for an operator. Each is a
    /// [`crate::approval::Approval`].
    async fn approvals() -> Result<Vec<Json>>;
    /// The result of a held call, once it is approved and has run.
    async fn await_approval(id: String, wait: Duration) -> Result<Reply>;
    async fn cancel_approval(id: String) -> Result<()>;

    /// Differs whenever the commands, or what the gate would do with one, may differ.
    async fn commands_digest() -> Result<Digest>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub instance: String,
    pub command: String,
    pub args: Payload,
    pub options: CallOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallOptions {
    /// Can only shorten the time that the settings and the manifest allow.
    pub timeout: Option<Duration>,
    /// How long to wait for an approval before answering that one is needed.
    pub wait: Option<Duration>,
    pub dry_run: bool,
    pub idempotency_key: Option<String>,
    /// A result that has both forms comes as text for a reader, not as data.
    pub prefers_text: bool,
    /// The gate refuses the call if its command writes.
    pub reads_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// Valid JSON on one line. For a dry run that reached a write: `{"dryRun":true,"request","target","preview"}`.
    pub result: Payload,
    pub audit: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginSummary {
    pub instance: InstanceId,
    pub version: String,
    pub description: String,
    pub enabled: bool,
    pub capabilities: Vec<Capability>,
    pub commands: u32,
    pub source: Source,
    pub digest: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PluginDetail {
    pub summary: PluginSummary,
    /// How many commands match, shown or not.
    pub matching: u32,
    pub commands: Vec<CommandDetail>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandDetail {
    pub instance: InstanceId,
    pub name: String,
    pub standing: Standing,
    /// A [`switchboard_manifests::Command`].
    pub definition: Json,
}

/// What the gate would do with a command now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Allowed,
    Ask,
    Disabled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub operator: bool,
    /// An [`crate::audit::Caller`]: how the audit log would show this caller.
    pub caller: Json,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub pid: u32,
    pub port: Option<u16>,
    pub version: String,
    pub uptime_seconds: u64,
    pub workers: Vec<WorkerStatus>,
    /// The process of the worker that is kept ready for the next plugin.
    pub spare: Option<u32>,
    pub secrets_backend: String,
    /// Whether everything is.
    pub paused: bool,
    /// What is damaged or has failed, and so refuses calls.
    pub faults: Vec<crate::Error>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub instance: InstanceId,
    pub pid: u32,
}
