//! MCP: a call and help beside mcporter with its keep-alive daemon, and the cost of 2,000 installed tools.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{
    harness::{Board, Run},
    measure::{Goal, median, medians, peer, report, time},
};

const SERVERS: usize = 20;
const TOOLS_EACH: usize = 100;

/// A server of the current revision that only lists the tools in the file that it is given.
const LISTING_SERVER: &str = r#"
const tools = JSON.parse(require("fs").readFileSync(process.argv[2]));
const common = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
const discovery = { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } };
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = { ...common, ...(method === "tools/list" ? { tools } : discovery) };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"#;

pub fn run() {
    beside_mcporter();
    with_many_tools();
}

pub fn npm_program(name: &str) -> PathBuf {
    let program = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(".ci/node_modules/.bin").join(name);
    assert!(program.exists(), "this benchmark needs `npm install` to have run in .ci");
    program
}

pub fn with_everything() -> Board {
    let board = Board::new();
    let server = npm_program("mcp-server-everything");
    board.run(&["mcp", "add", "everything", "--yes", "--", server.to_str().unwrap(), "stdio"]).ok();
    board.sh("enable everything").ok();
    assert_eq!(Run::of(&mut echo(&board)).ok(), "Echo: hello");
    board
}

fn echo(board: &Board) -> Command {
    board.command(&["everything", "echo", "--message", "hello"])
}

/// Stops mcporter's daemon when it is dropped.
struct Mcporter<'a>(&'a Board);

impl Mcporter<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.0.program(npm_program("mcporter"));
        command.args(args);
        command
    }
}

impl Drop for Mcporter<'_> {
    fn drop(&mut self) {
        Run::of(&mut self.command(&["daemon", "stop"]));
    }
}

fn beside_mcporter() {
    let board = with_everything();
    let server =
        json!({ "command": npm_program("mcp-server-everything"), "args": ["stdio"], "lifecycle": "keep-alive" });
    board.write("config/mcporter.json", json!({ "imports": [], "mcpServers": { "everything": server } }).to_string());
    let mcporter = Mcporter(&board);
    let mut call = mcporter.command(&["call", "everything.echo", "message=hello"]);
    time(&mut mcporter.command(&["daemon", "start"]));
    assert!(Run::of(&mut call).ok().contains("Echo: hello"));
    assert!(Run::of(&mut mcporter.command(&["daemon", "status"])).ok().contains("everything: connected"));

    let (our_help, their_help) = (board.command(&["everything", "--help"]), mcporter.command(&["list", "everything"]));
    for (what, mut ours, mut theirs) in [("a call to echo", echo(&board), call), ("help", our_help, their_help)] {
        let (in_turns, baseline) = medians(40, || time(&mut ours), || time(&mut theirs));
        report(&format!("{what}, in turns"), (in_turns, baseline), "ms", "mcporter", Goal::TimesSmaller(100.0));
        // Between turns, a run of Node has emptied the processor's caches.
        let in_a_row = median((0..1000).map(|_| time(&mut ours)).collect());
        report(&format!("{what}, in a row"), (in_a_row, baseline), "ms", "mcporter", Goal::TimesSmaller(100.0));
    }
}

pub fn tool(number: usize) -> Value {
    const VERBS: [&str; 5] = ["create", "update", "delete", "list", "search"];
    const NOUNS: [&str; 7] = ["issue", "page", "invoice", "message", "branch", "contact", "report"];
    let (verb, noun) = (VERBS[number % VERBS.len()], NOUNS[number % NOUNS.len()]);
    let property = |kind: &str, role: &str| json!({ "type": kind, "description": format!("The {role} of the {noun}") });
    json!({
        "name": format!("{verb}_{noun}_{number}"),
        "description": format!("Use this to {verb} a {noun} in workspace {number}. It returns the {noun} with its \
                                owner, its labels and the time of its last change."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": property("string", "id"), "title": property("string", "title"),
                "rank": property("integer", "rank"), "archived": property("boolean", "state"),
            },
            "required": ["id"],
        },
    })
}

fn with_many_tools() {
    let (usual, crowded) = (with_everything(), with_everything());
    crowded.write("server.cjs", LISTING_SERVER);
    for server in 0..SERVERS {
        let tools: Value = (0..TOOLS_EACH).map(|index| tool(server * TOOLS_EACH + index)).collect();
        crowded.write(&format!("{server}.json"), tools.to_string());
        crowded.sh(&format!("mcp add s{server} --yes -- node server.cjs {server}.json")).ok();
        crowded.sh(&format!("enable s{server}")).ok();
    }
    // Both servers start afresh, so that they are equally warm.
    for board in [&usual, &crowded] {
        board.sh("daemon stop").ok();
    }
    let (mut ours, mut baseline) = (echo(&crowded), echo(&usual));
    let figures = medians(1000, || time(&mut ours), || time(&mut baseline));
    report("a call, with 2,000 tools installed", figures, "ms", "without them", Goal::AtMost(1.2));

    let (mut search, mut bare) = (crowded.command(&["search", "update", "invoice"]), crowded.program(peer("true")));
    assert!(Run::of(&mut search).ok().contains("update_invoice"));
    let figures = medians(500, || time(&mut search), || time(&mut bare));
    report("search, with 2,000 tools installed", figures, "ms", "true", Goal::AtMost(10.0));
}
