//! A bare MCP client over stdio, for either era of the protocol.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::harness::Board;

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

pub struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
    era: Era,
    last_id: u64,
    /// Messages that have been read and not yet asked for.
    unclaimed: Vec<Value>,
}

impl Client {
    pub fn start(board: &Board, flags: &[&str]) -> Self {
        Self::of(board.command(&["mcp", "serve"]).args(flags), Era::Stateless)
    }

    pub fn of(server: &mut Command, era: Era) -> Self {
        let mut child = server.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self { child, output, era, last_id: 0, unclaimed: Vec::new() };
        if era == Era::Handshake {
            let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity() });
            assert_eq!(client.request("initialize", hello)["result"]["protocolVersion"], "2025-11-25");
            client.notify("notifications/initialized", json!({}));
        }
        client
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Gives the request's id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = identity();
        }
        self.last_id += 1;
        self.write(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// The first message that is `wanted`.
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&wanted) {
                return self.unclaimed.remove(index);
            }
            let mut line = String::new();
            assert!(self.output.read_line(&mut line).unwrap() > 0, "the server ended after {:?}", self.unclaimed);
            self.unclaimed.push(serde_json::from_str(&line).unwrap());
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id)
    }

    pub fn tools(&mut self) -> Vec<Value> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        loop {
            let mut page = self.request("tools/list", params);
            tools.append(page["result"]["tools"].as_array_mut().unwrap());
            match page["result"].get("nextCursor") {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return tools,
            }
        }
    }

    /// The result, which may be a tool's error.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut answer = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].take()
    }

    fn write(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn identity() -> Value {
    json!({ "name": "tester", "version": "1.0.0" })
}
