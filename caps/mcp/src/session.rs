//! `host.mcp`, for a plugin that has JavaScript of its own in front of its server.

use std::sync::Arc;

use futures::future::BoxFuture;
use switchboard_caps::{
    Code, Error, Json,
    host::{
        HostAnswer, HostRequest, HostResponse,
        mcp::{McpRequest, McpResponse},
    },
    provider::{Scope, Session},
};
use tarpc::context::Context;

use crate::servers::Servers;

pub struct McpSession {
    pub servers: Arc<Servers>,
    pub scope: Arc<dyn Scope>,
}

impl Session for McpSession {
    fn serve(self: Arc<Self>, _: Context, request: HostRequest) -> BoxFuture<'static, HostAnswer> {
        Box::pin(async move {
            let HostRequest::Mcp(request) = request else {
                return Err(Error::new(Code::Internal, "a request of another capability reached the MCP provider"));
            };
            let answer = self.servers.send(&self.scope, &request, &mut false).await.map(|answer| Json::of(&answer));
            let fits =
                |answer: Json| answer.check_limits("the server's answer", self.scope.settings()).map(|()| answer);
            let respond = match request {
                McpRequest::CallTool { .. } => McpResponse::CallTool,
                McpRequest::ListResources {} => McpResponse::ListResources,
                McpRequest::ListResourceTemplates {} => McpResponse::ListResourceTemplates,
                McpRequest::ReadResource { .. } => McpResponse::ReadResource,
                McpRequest::ListPrompts {} => McpResponse::ListPrompts,
                McpRequest::GetPrompt { .. } => McpResponse::GetPrompt,
            };
            Ok(HostResponse::Mcp(respond(answer.and_then(fits))))
        })
    }
}
