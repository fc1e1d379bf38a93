//! Tools that revision 2025-11-25 lets a server run only as a task. To the caller they are ordinary calls.

use std::sync::Arc;

use rmcp::{Peer, RoleClient, model::CustomRequest};
use serde_json::{Value, json};
use switchboard_caps::{Code, host::Effect, provider::Scope};

use crate::{client::Client, fault::Fault};

/// rmcp drops the field that marks such a tool, so it is known by the refusal that the revision prescribes.
/// The TypeScript SDK gives that refusal as a result.
pub fn is_demanded(answer: &Result<Value, Fault>) -> bool {
    match answer {
        Err(Fault::Rejected(error)) => error.code == Code::Unsupported && error.message.contains("task"),
        Ok(result) if result["isError"] == true => result["content"][0]["text"].as_str().is_some_and(|text| {
            text.starts_with("MCP error -32601: Tool ") && text.ends_with("(taskSupport: 'required')")
        }),
        _ => false,
    }
}

/// Starts the call as a task, and waits for its result.
pub async fn run(client: &Client, scope: &Arc<dyn Scope>, mut params: Value) -> Result<Value, Fault> {
    params["task"] = json!({});
    let started = client.request(scope, "tools/call", &params).await?;
    let Some(id) = started["task"]["taskId"].as_str() else { return Ok(started) };
    let task = json!({ "taskId": id });
    let mut running = Running(Some((client.0.peer().clone(), task.clone())));
    let result = client.request(scope, "tasks/result", &task).await;
    running.0 = None;
    // The task has begun, so no failure now says that nothing was done.
    result.map_err(|fault| match fault {
        Fault::Lost(_) => fault,
        fault => Fault::Unsettled(fault.into_error(scope.instance(), Effect::Read)),
    })
}

/// Cancels its task if the caller stops waiting.
struct Running(Option<(Peer<RoleClient>, Value)>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((peer, task)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime
                .spawn(async move { peer.send_request(CustomRequest::new("tasks/cancel", Some(task)).into()).await });
        }
    }
}
