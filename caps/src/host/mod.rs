//! What a plugin can ask of the broker: one tarpc service for each capability, on one channel.
//!
//! Invariant: no request says who sends it. The channel says that, and the handle says for which call.

pub mod emit;
pub mod fetch;
pub mod mcp;
pub mod progress;
pub mod secrets;
pub mod storage;
pub mod timers;

use serde::{Deserialize, Serialize};
use switchboard_manifests::{Capability, Config, Manifest};
use tarpc::RequestName;

use crate::{Error, Handle, Json, Result};

/// A request, with the handle that permits it. Its answer is a [`HostAnswer`].
#[derive(Debug, Serialize, Deserialize)]
pub struct HostCall {
    pub handle: Handle,
    pub request: HostRequest,
}

/// The outer error is the broker's refusal. The service's own errors are inside the response.
pub type HostAnswer = Result<HostResponse>;

/// How far a request reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Changes only what the broker keeps for the instance: its storage, events or timers.
    Internal,
    /// Changes something outside. Only a write command may.
    Write,
}

/// A request as the gate and the audit log see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub capability: Capability,
    /// The name after the dot in `storage.set`.
    pub request: &'static str,
    pub effect: Effect,
    /// What it acts on, for the audit log: a key, or a method, host and path. Never a query or a body.
    pub target: String,
    /// All that a write would send, for a dry run to show.
    pub preview: Option<Json>,
}

impl Action {
    pub fn new(capability: Capability, request: &'static str, effect: Effect, target: impl Into<String>) -> Self {
        Self { capability, request, effect, target: target.into(), preview: None }
    }

    /// The name by which policy and the audit log know it, such as `storage.set`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.capability, self.request)
    }
}

/// What each service says of its own requests. Its matches have no wildcard arm, so a new request
/// does not compile until it is classed as a read or a write.
pub trait Classify {
    const CAPABILITY: Option<Capability>;
    /// The names that `policy cap-disable` accepts after the capability's.
    const REQUESTS: &[&str];

    /// `None` for a request that only carries on an admitted one, such as reading more of a body.
    fn action(&self, manifest: &Manifest, config: &Config) -> Option<Action>;
}

/// Whether a response reports a failure, for the audit log.
pub trait Verdict {
    fn failure(&self) -> Option<Error>;
}

macro_rules! services {
    ($($service:ident($request:ty, $response:ty),)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum HostRequest { $($service($request),)* }

        #[derive(Debug, Serialize, Deserialize)]
        pub enum HostResponse { $($service($response),)* }

        impl HostRequest {
            pub fn capability(&self) -> Option<Capability> {
                match self { $(Self::$service(_) => <$request>::CAPABILITY,)* }
            }

            pub fn action(&self, manifest: &Manifest, config: &Config) -> Option<Action> {
                match self { $(Self::$service(request) => request.action(manifest, config),)* }
            }

            /// The requests of a capability that policy can cut one by one.
            pub fn names(capability: Capability) -> &'static [&'static str] {
                $(if <$request>::CAPABILITY == Some(capability) { return <$request>::REQUESTS; })*
                &[]
            }
        }

        impl Verdict for HostResponse {
            fn failure(&self) -> Option<Error> {
                match self { $(Self::$service(response) => response.failure(),)* }
            }
        }

        impl RequestName for HostCall {
            fn name(&self) -> &str {
                match &self.request { $(HostRequest::$service(request) => request.name(),)* }
            }
        }
    };
}

services! {
    Progress(progress::ProgressRequest, progress::ProgressResponse),
    Storage(storage::StorageRequest, storage::StorageResponse),
    Emit(emit::EmitRequest, emit::EmitResponse),
    Timers(timers::TimersRequest, timers::TimersResponse),
    Secrets(secrets::SecretsRequest, secrets::SecretsResponse),
    Fetch(fetch::FetchRequest, fetch::FetchResponse),
    Mcp(mcp::McpRequest, mcp::McpResponse),
}
