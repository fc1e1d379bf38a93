//! The enabled commands as an MCP server.
//!
//! Invariant: this is a mere caller. It has only the `Caller` service, so every call passes the gate, and it
//! touches no file, so a client that is confined gains nothing from a server that is not.

mod approval;
mod call;
mod catalogue;
mod compact;
mod daemon;
mod files;
mod name;
mod result;
mod server;
mod tool;

pub use catalogue::{Offered, Selection};
pub use daemon::{Daemon, Line};
use rmcp::{ServiceExt, service::ServerInitializeError, transport::async_rw::AsyncRwTransport};
pub use server::{Server, Style};
use switchboard_caps::{Code, Error, Result};

/// Room for the default limits on arguments and files, with the files in base64.
const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// Serves one client, until it closes standard input.
pub async fn serve_stdio(server: Server) -> Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    let failed = |why: &dyn std::fmt::Display| Error::new(Code::Failed, format!("the MCP session failed: {why}"));
    match server.serve(transport).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(failed(&error)),
    }
}
