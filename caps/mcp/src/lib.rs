//! The `mcp` capability: a client for MCP servers, local and remote.
