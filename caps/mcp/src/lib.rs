//! The `mcp` capability: a client for MCP servers, local and remote.
//!
//! Invariant: a tool is called only while its live definition equals the pin that the operator accepted.

mod client;
mod commands;
mod connection;
mod content;
mod fault;
mod launch;
mod login;
mod pool;
mod process;
mod relay;
mod remote;
mod servers;
mod session;
mod task;
mod tools;

use std::sync::Arc;

pub use commands::commands;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use switchboard_caps::{
    Json, Payload, Result,
    provider::{Provider, Scope, Session},
};
use switchboard_fetch::oauth::{LoginAnswer, LoginStep};
use switchboard_manifests::{InstanceId, Manifest};

use crate::{servers::Servers, session::McpSession};

/// What the operator's commands ask of this provider.
#[derive(Debug, Serialize, Deserialize)]
pub enum Manage {
    /// Answered with the [`switchboard_manifests::mcp::Pins`] that fit the server as it is now.
    Survey,
    #[serde(untagged)]
    Login(LoginStep),
}

#[derive(Default)]
pub struct McpProvider(Arc<Servers>);

impl Provider for McpProvider {
    fn open(&self, scope: Arc<dyn Scope>) -> Arc<dyn Session> {
        Arc::new(McpSession { servers: self.0.clone(), scope })
    }

    fn relay(&self, scope: Arc<dyn Scope>, command: String, args: Payload) -> BoxFuture<'static, Result<Payload>> {
        Box::pin(relay::relay(self.0.clone(), scope, command, args))
    }

    fn manage(&self, scope: Arc<dyn Scope>, request: Json) -> BoxFuture<'static, Result<Json>> {
        let servers = self.0.clone();
        Box::pin(async move {
            match request.parse()? {
                Manage::Survey => Ok(Json::of(&servers.survey(&scope).await?)),
                Manage::Login(step) => {
                    let answer = servers.logins.step(&scope, step).await?;
                    if matches!(answer, LoginAnswer::Done) {
                        servers.pool.slot(scope.instance()).release();
                    }
                    Ok(Json::of(&answer))
                }
            }
        })
    }

    fn release(&self, instance: &InstanceId) {
        self.0.pool.retain(instance, |_| false);
    }

    /// Accepting new pins must not restart the server: tools that it added while running would go with it.
    fn updated(&self, instance: &InstanceId, manifest: &Manifest) {
        self.0.pool.retain(instance, |connection| {
            let old = &connection.manifest;
            let same_server = old.mcp.as_ref().zip(manifest.mcp.as_ref()).is_some_and(|(old, new)| old.is_same(new));
            same_server && old.version == manifest.version && old.network == manifest.network
        });
    }
}
