//! A scripted MCP server, over stdio or HTTP. It runs inside the test, which can watch and change it.
//!
//! Over stdio the process that Switchboard starts is a shell that joins its pipes to a socket. That
//! shell has a child, and ignores the end of its input, so only a signal to the group ends both.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};

use crate::{
    harness::{Board, CANARY, eventually, is_alive},
    servers::{Answer, Seen, Server, reply},
};

const BRIDGE: &str = r#"
exec 3<>"/dev/tcp/127.0.0.1/$1"
env >server-env.txt
echo "a banner that is no JSON"
echo "starting with token ${API_TOKEN:-none}" >&2
sleep 600 &
echo "{\"pids\":[$$,$!],\"cwd\":\"$(pwd -P)\"}" >&3
cat <&0 >&3 &
exec cat <&3
"#;

/// What a server does with `server/discover`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnProbe {
    #[default]
    Answer,
    Refuse,
    Exit,
    Hang,
}

#[derive(Default)]
pub struct Script {
    pub on_probe: OnProbe,
    pub tools: Vec<Value>,
    /// Tools to a page. The last page then ends on the cursor `""`, which leads back to the first.
    pub page_size: Option<usize>,
    /// Every message that it got.
    pub received: Vec<Value>,
    /// For each start over stdio, its `pids` and `cwd`.
    pub starts: Vec<Value>,
    pipe: Option<TcpStream>,
}

/// Messages to send, or `None` to hang up.
type Response = Option<Vec<Value>>;

#[derive(Clone)]
pub struct StandIn(Arc<Mutex<Script>>);

/// A tool that takes any arguments. Its name says what it does: see `respond` and `call`.
pub fn tool(name: &str, read_only: bool) -> Value {
    let annotations = json!({ "readOnlyHint": read_only });
    json!({ "name": name, "description": format!("The {name} tool"), "inputSchema": { "type": "object" }, "annotations": annotations })
}

impl StandIn {
    pub fn new(tools: impl IntoIterator<Item = Value>) -> Self {
        Self(Arc::new(Mutex::new(Script { tools: tools.into_iter().collect(), ..Script::default() })))
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    /// The command line that starts it over stdio.
    pub fn stdio(&self, board: &Board) -> String {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = self.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.converse(stream));
            }
        });
        format!("bash {} {port}", board.write("server.sh", BRIDGE).display())
    }

    /// Adds it over stdio as the plugin `s`, and enables that.
    pub fn enabled(&self, board: &Board) {
        board.sh(&format!("mcp add s --yes -- {}", self.stdio(board))).ok();
        board.sh("enable s").ok();
    }

    pub fn http(&self) -> Server {
        let server = self.clone();
        Server::http(move |seen| server.answer_http(seen))
    }

    pub fn answer_http(&self, seen: &Seen) -> Answer {
        let Ok(message) = serde_json::from_slice::<Value>(&seen.body) else { return reply(405, &[], "").into() };
        match self.script().respond(&message) {
            None => Answer::HangUp,
            Some(_) if message["id"].is_null() => reply(202, &[], "").into(),
            Some(messages) => match &messages[..] {
                [only] if message["method"] == "tools/call" => {
                    reply(200, &[("content-type", "text/event-stream")], format!("data: {only}\n\n")).into()
                }
                [only] => reply(200, &[("content-type", "application/json")], only.to_string()).into(),
                _ => Answer::Never,
            },
        }
    }

    /// The parameters of each message with this method.
    pub fn got(&self, method: &str) -> Vec<Value> {
        let script = self.script();
        let matching = script.received.iter().filter(|message| message["method"] == method);
        matching.map(|message| message["params"].clone()).collect()
    }

    pub fn starts(&self) -> usize {
        self.script().starts.len()
    }

    /// The latest server's process and its child.
    pub fn pids(&self) -> Vec<i64> {
        serde_json::from_value(self.script().starts.last().unwrap()["pids"].clone()).unwrap()
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        let pids = self.pids();
        eventually("the server and its child are gone", || !pids.iter().copied().any(is_alive));
    }

    pub fn crash(&self) {
        self.script().pipe.take().unwrap().shutdown(Shutdown::Both).unwrap();
        self.wait_until_gone();
    }

    /// Changes its tools and announces that. The answer to a ping shows that the announcement was read.
    pub fn change_tools(&self, change: impl FnOnce(&mut Vec<Value>)) {
        let mut script = self.script();
        change(&mut script.tools);
        let id = format!("ping-{}", script.received.len());
        let changed = json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" });
        let ping = json!({ "jsonrpc": "2.0", "id": id, "method": "ping" });
        script.pipe.as_ref().unwrap().write_all(format!("{changed}\n{ping}\n").as_bytes()).unwrap();
        drop(script);
        eventually("the ping is answered", || self.script().received.iter().any(|message| message["id"] == id));
    }

    fn converse(&self, mut stream: TcpStream) {
        stream.set_nodelay(true).unwrap();
        let mut hung = false;
        for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
            let message: Value = serde_json::from_str(&line).unwrap();
            let mut script = self.script();
            if message.get("pids").is_some() {
                script.starts.push(message);
                script.pipe = stream.try_clone().ok();
                continue;
            }
            hung |= script.on_probe == OnProbe::Hang && message["method"] == "server/discover";
            let Some(messages) = script.respond(&message) else { break };
            drop(script);
            for message in messages.iter().filter(|_| !hung) {
                stream.write_all(format!("{message}\n").as_bytes()).ok();
            }
        }
        stream.shutdown(Shutdown::Both).ok();
    }
}

impl Script {
    fn respond(&mut self, message: &Value) -> Response {
        self.received.push(message.clone());
        let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) else { return Some(vec![]) };
        let (params, capabilities) = (&message["params"], json!({ "tools": {}, "resources": {}, "prompts": {} }));
        let identity = json!({ "name": "stand-in", "version": "1.0.0" });
        let error = |code, text: &str| {
            Some(vec![json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": text } })])
        };
        let result = match (method, self.on_probe) {
            ("server/discover", OnProbe::Answer) => json!({
                "resultType": "complete", "ttlMs": 0, "cacheScope": "private",
                "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "serverInfo": identity,
            }),
            ("server/discover", OnProbe::Exit) => return None,
            ("server/discover", OnProbe::Hang) => return Some(vec![]),
            ("initialize", OnProbe::Refuse | OnProbe::Exit | OnProbe::Hang) => {
                json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": identity })
            }
            ("tools/list", _) => self.page(params["cursor"].as_str().and_then(|at| at.parse().ok()).unwrap_or(0)),
            ("tools/call", _) => match params["name"].as_str().unwrap() {
                "crash" => return None,
                "hang" => return Some(vec![]),
                "work" => {
                    let token = &params["_meta"]["progressToken"];
                    let note = json!({ "progressToken": token, "progress": 1, "total": 2, "message": "halfway there" });
                    return Some(vec![json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": note })]);
                }
                "refuse" => return error(-32602, "that will not do"),
                "blurt" => return error(-32602, &format!("bad token {CANARY}")),
                name => call(name, params),
            },
            ("resources/list", _) => json!({ "resources": [{ "uri": "note://one", "name": "one" }] }),
            ("resources/templates/list", _) => {
                json!({ "resourceTemplates": [{ "uriTemplate": "note://{id}", "name": "note" }] })
            }
            ("resources/read", _) => match params["uri"].as_str().unwrap() {
                uri @ "note://one" => json!({ "contents": [{ "uri": uri, "text": "the first note" }] }),
                uri @ "note://two.bin" => json!({ "contents": [{ "uri": uri, "blob": "AAEC" }] }),
                _ => return error(-32002, "no such note"),
            },
            ("prompts/list", _) => json!({ "prompts": [{ "name": "greet" }] }),
            ("prompts/get", _) => {
                let text = format!("Greet {}", params["arguments"]["who"].as_str().unwrap());
                json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] })
            }
            _ => return error(-32601, "method not found"),
        };
        Some(vec![json!({ "jsonrpc": "2.0", "id": id, "result": result })])
    }

    fn page(&self, from: usize) -> Value {
        let Some(size) = self.page_size else { return json!({ "tools": self.tools }) };
        let end = self.tools.len().min(from + size);
        let cursor = if end == self.tools.len() { String::new() } else { end.to_string() };
        json!({ "tools": self.tools[from..end], "nextCursor": cursor })
    }
}

/// `answer` returns its arguments as the result itself. Any tool not named here returns them as structured content.
fn call(name: &str, params: &Value) -> Value {
    let arguments = &params["arguments"];
    match name {
        "answer" => arguments.clone(),
        "tell" => json!({ "content": [{ "type": "text", "text": format!("API_TOKEN={CANARY}") }] }),
        "ask" if params["inputResponses"].is_null() => {
            let form = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
            let requests = json!({ "sure": { "method": "elicitation/create", "params": form } });
            json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "round-1" })
        }
        "ask" => json!({ "structuredContent": [params["requestState"], params["inputResponses"]], "content": [] }),
        _ => json!({ "content": [{ "type": "text", "text": format!("{name} ran") }], "structuredContent": arguments }),
    }
}
