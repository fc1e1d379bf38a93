//! What the broker asks of a worker.
//!
//! A worker starts as `switchboard __worker <settings as JSON>` with three sockets. Descriptor 0
//! carries this service, descriptor 1 carries [`crate::host`] calls the other way, and descriptor 2
//! carries lines of text for the instance's log.

use serde::{Deserialize, Serialize};
use switchboard_manifests::Capability;

use crate::{Handle, Json, Payload, Result, limits::MAX_CALLS_PER_INSTANCE, settings::Settings, wire::Bounds};

/// The first argument, which makes the executable a worker.
pub const ROLE: &str = "__worker";
/// A worker's whole environment.
pub const ENVIRONMENT: [(&str, &str); 3] = [("QJS_NO_WASM", "1"), ("V82JSC_NO_BC_CACHE", "1"), ("TZ", "UTC0")];
/// The exit status of a worker that could not set up its jail. Its last log line says why.
pub const EXIT_NO_JAIL: i32 = 70;
/// The exit status of a worker that ran out of memory.
pub const EXIT_OUT_OF_MEMORY: i32 = 71;

#[tarpc::service]
pub trait Worker {
    /// Answers once the worker is jailed and its engine is up, with the jail's active layers.
    async fn ready() -> Vec<String>;
    /// Evaluates the plugin, once, and names the commands that it exports.
    async fn load(program: Program) -> Result<Vec<String>>;
    /// Runs a command. Cancelling this request aborts `host.signal`.
    async fn invoke(invocation: Invocation) -> Result<Payload>;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    /// The entry file's path in its package, for stack traces.
    pub file: String,
    pub source: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub command: String,
    pub args: Payload,
    pub config: Json,
    pub time_zone: String,
    /// Milliseconds since 1970, when the broker's clock is a virtual one.
    pub virtual_time: Option<f64>,
    pub handles: Handles,
}

/// All that one call may do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handles {
    /// Grants nothing but reporting progress. Any other request that names it is told why it is refused.
    pub call: Handle,
    pub granted: Vec<(Capability, Handle)>,
}

impl Handles {
    /// The handle to send with a request that needs this capability.
    pub fn for_capability(&self, needed: Option<Capability>) -> Handle {
        let granted = self.granted.iter().find(|(capability, _)| Some(*capability) == needed);
        granted.map_or(self.call, |(_, handle)| *handle)
    }
}

/// The bounds on the channel that carries this service.
pub fn command_bounds(settings: &Settings) -> Bounds {
    Bounds { frame_bytes: settings.call_frame_bytes(), in_flight: MAX_CALLS_PER_INSTANCE }
}

/// The bounds on the channel that carries host calls.
pub fn host_bounds(settings: &Settings) -> Bounds {
    Bounds { frame_bytes: settings.host_frame_bytes(), in_flight: settings.host_calls.value() as usize }
}
