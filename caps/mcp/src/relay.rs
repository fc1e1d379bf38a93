//! Answers a command of a plugin that has no JavaScript, by one request to its server.

use std::sync::Arc;

use serde::Deserialize;
use switchboard_caps::{
    Code, Error, Json, Payload, Result,
    host::{Classify, mcp::McpRequest},
    provider::{Admitted, Scope},
};
use switchboard_manifests::{Manifest, mcp::Extra};

use crate::{
    content::{self, Form},
    servers::Servers,
};

pub async fn relay(servers: Arc<Servers>, scope: Arc<dyn Scope>, command: String, args: Payload) -> Result<Payload> {
    if !args.files.is_empty() {
        return Err(Error::new(Code::InvalidArguments, "an MCP server takes no files as arguments"));
    }
    let request = request_for(scope.manifest(), command, args.json)?;
    let action = request.action(scope.manifest(), scope.config()).expect("every request to a server is an action");
    let mut step = Step { scope: scope.as_ref(), admitted: Some(scope.begin(action).await?), sent: false };
    let answer = servers.send(&scope, &request, &mut step.sent).await;
    step.end(answer.as_ref().err());

    let form = if scope.prefers_text() { Form::Text } else { Form::Data };
    match request {
        McpRequest::CallTool { .. } => content::tool_result(answer?, form),
        McpRequest::ReadResource { .. } => content::resource(answer?),
        McpRequest::GetPrompt { .. } => content::prompt(answer?, form),
        McpRequest::ListResources {} | McpRequest::ListResourceTemplates {} | McpRequest::ListPrompts {} => {
            Ok(Json::of(&answer?).into())
        }
    }
}

fn request_for(manifest: &Manifest, command: String, args: Json) -> Result<McpRequest> {
    #[derive(Deserialize)]
    struct Resource {
        uri: String,
    }
    #[derive(Deserialize)]
    struct Prompt {
        name: String,
        #[serde(default)]
        arguments: serde_json::Map<String, serde_json::Value>,
    }

    let extra = manifest.pins().and_then(|pins| pins.extras().find(|(name, _)| *name == command));
    Ok(match extra.map(|(_, extra)| extra) {
        None => McpRequest::CallTool { name: command, args },
        Some(Extra::ListResources) => McpRequest::ListResources {},
        Some(Extra::ListResourceTemplates) => McpRequest::ListResourceTemplates {},
        Some(Extra::ReadResource) => McpRequest::ReadResource { uri: args.parse::<Resource>()?.uri },
        Some(Extra::ListPrompts) => McpRequest::ListPrompts {},
        Some(Extra::GetPrompt) => {
            let Prompt { name, arguments } = args.parse()?;
            McpRequest::GetPrompt { name, args: Json::of(&arguments) }
        }
    })
}

/// An admitted action. If the call ends while the server is still starting, its outcome is known: nothing was sent.
struct Step<'a> {
    scope: &'a dyn Scope,
    admitted: Option<Admitted>,
    sent: bool,
}

impl Step<'_> {
    fn end(&mut self, failure: Option<&Error>) {
        if let Some(admitted) = self.admitted.take() {
            self.scope.end(admitted, failure);
        }
    }
}

impl Drop for Step<'_> {
    fn drop(&mut self) {
        if !self.sent {
            self.end(Some(&Error::new(Code::Cancelled, "the call ended before the server was ready")));
        }
    }
}
