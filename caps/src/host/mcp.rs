//! `host.mcp`: the plugin's own MCP server. A tool is a write unless its pin says that it only reads.

use switchboard_manifests::{Capability, Config, Manifest};

use super::{Action, Classify, Effect, Verdict};
use crate::{Error, Json, Result};

/// Each answer is the server's own result, or for a listing the items of all its pages.
#[tarpc::service]
pub trait Mcp {
    async fn call_tool(name: String, args: Json) -> Result<Json>;
    async fn list_resources() -> Result<Json>;
    async fn list_resource_templates() -> Result<Json>;
    async fn read_resource(uri: String) -> Result<Json>;
    async fn list_prompts() -> Result<Json>;
    async fn get_prompt(name: String, args: Json) -> Result<Json>;
}

impl Classify for McpRequest {
    const CAPABILITY: Option<Capability> = Some(Capability::Mcp);
    const REQUESTS: &[&str] = &["tools", "resources", "prompts"];

    fn action(&self, manifest: &Manifest, _: &Config) -> Option<Action> {
        let read = |request, target: &str| Action::new(Capability::Mcp, request, Effect::Read, target);
        Some(match self {
            Self::CallTool { name, .. } if manifest.pinned_tool(name).is_some_and(|tool| tool.is_read_only()) => {
                read("tools", name)
            }
            Self::CallTool { name, args } => {
                Action { preview: Some(args.clone()), ..Action::new(Capability::Mcp, "tools", Effect::Write, name) }
            }
            Self::ListResources {} | Self::ListResourceTemplates {} => read("resources", "list"),
            Self::ReadResource { uri } => read("resources", uri.split(['?', '#']).next().unwrap_or(uri)),
            Self::ListPrompts {} => read("prompts", "list"),
            Self::GetPrompt { name, .. } => read("prompts", name),
        })
    }
}

impl Verdict for McpResponse {
    fn failure(&self) -> Option<Error> {
        let (Self::CallTool(result)
        | Self::ListResources(result)
        | Self::ListResourceTemplates(result)
        | Self::ReadResource(result)
        | Self::ListPrompts(result)
        | Self::GetPrompt(result)) = self;
        result.as_ref().err().cloned()
    }
}
