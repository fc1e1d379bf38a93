//! `mcp serve`: the MCP server on standard input and output, reaching the daemon by its socket.
//!
//! Invariant: no connection here proves that it is an operator's, even when this process could.

use clap::Args;
use futures::future::BoxFuture;
use switchboard_caps::{
    Code, Result,
    control::{CallerRequest, CallerResponse},
};
use switchboard_mcp_server::{Daemon, Line, Offered, Selection, Server, Style};
use tarpc::{
    client::{RpcError, stub::Stub},
    context::Context,
};

use crate::daemon::{AsCaller, Connection, ask, context};

#[derive(Args)]
pub struct Command {
    /// Offer only this plugin: `slack`, `slack@work`, or `slack@*` for all its instances. May be repeated
    #[arg(long, value_delimiter = ',')]
    plugin: Vec<Selection>,
    /// Offer four tools in all: search, describe, read and write
    #[arg(long)]
    compact: bool,
}

struct Socket;

pub async fn run(Command { plugin, compact }: Command) -> Result<()> {
    for selection in &plugin {
        // A daemon that cannot be reached now may be there for the first call.
        let Ok(connection) = Connection::open().await else { break };
        match ask(connection.caller().plugin(context(), selection.instance().to_string(), Vec::new(), 0)).await {
            Err(mistyped) if mistyped.code == Code::UnknownPlugin => return Err(mistyped),
            _ => {}
        }
    }
    let style = if compact { Style::Compact } else { Style::Full };
    switchboard_mcp_server::serve_stdio(Server::new(Socket, Offered(plugin), style)).await
}

impl Daemon for Socket {
    fn connect<'a>(&'a self, client: &'a str) -> BoxFuture<'a, Result<Box<dyn Line>>> {
        Box::pin(async move { Ok(Box::new(Connection::open().await?.on_behalf_of(client)) as _) })
    }

    fn connect_if_running(&self) -> BoxFuture<'_, Option<Box<dyn Line>>> {
        Box::pin(async { Some(Box::new(Connection::if_running().await.ok()??) as _) })
    }
}

impl Line for Connection {
    fn call(&self, context: Context, request: CallerRequest) -> BoxFuture<'_, Result<CallerResponse, RpcError>> {
        Box::pin(async move { AsCaller(self).call(context, request).await })
    }
}
