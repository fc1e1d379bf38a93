//! `mcp serve`: a call and a listing through it, beside the reference server on its own.

use std::time::Instant;

use serde_json::{Value, json};

use crate::{
    harness::Board,
    mcp::{npm_program, tool, with_everything},
    mcp_client::{Client, Era},
    measure::{Goal, medians, peer, report, time},
};

const TOOLS: usize = 2000;

pub fn run() {
    let board = with_everything();
    let mut ours = serve(&board, &[]);
    let mut direct = Client::of(board.program(npm_program("mcp-server-everything")).arg("stdio"), Era::Handshake);
    let (text, message) = (json!({ "text": "hello" }), json!({ "message": "hello" }));
    for (what, tool, arguments) in
        [("a call to a plugin", "echo__say", &text), ("a call to a relayed server", "everything__echo", &message)]
    {
        let figures = medians(2000, || call(&mut ours, tool, arguments), || call(&mut direct, "echo", &message));
        report(what, figures, "ms", "server-everything", Goal::None);
    }

    let crowded = crowded();
    let (mut full, mut compact) = (serve(&crowded, &[]), serve(&crowded, &["--compact"]));
    let mut bare = crowded.program(peer("true"));
    let figures = medians(30, || timed(|| assert!(full.tools().len() > TOOLS)), || time(&mut bare));
    report("listing 2,000 tools, parsed", figures, "ms", "true", Goal::None);
    let figures = medians(2000, || call(&mut full, "echo__say", &text), || call(&mut ours, "echo__say", &text));
    report("a call, with 2,000 tools listed", figures, "ms", "without them", Goal::AtMost(1.2));
    let query = json!({ "query": "update invoice" });
    let figures = medians(300, || call(&mut compact, "search", &query), || time(&mut bare));
    report("--compact search, with 2,000 tools", figures, "ms", "true", Goal::AtMost(10.0));
}

fn serve(board: &Board, flags: &[&str]) -> Client {
    Client::of(board.command(&["mcp", "serve"]).args(flags), Era::Handshake)
}

fn crowded() -> Board {
    let board = Board::new();
    for plugin in 0..TOOLS / 100 {
        let (mut commands, mut functions) = (json!({}), String::new());
        for tool in (0..100).map(|index| tool(plugin * 100 + index)) {
            let name = tool["name"].as_str().unwrap();
            commands[name] = json!({ "description": tool["description"], "input": tool["inputSchema"] });
            functions += &format!("{name}() {{}},");
        }
        let manifest = json!({ "name": format!("p{plugin}"), "commands": commands });
        board.install(manifest, &format!("export default {{ commands: {{ {functions} }} }}"));
    }
    board
}

fn call(client: &mut Client, tool: &str, arguments: &Value) -> f64 {
    timed(|| assert_ne!(client.call(tool, arguments.clone())["isError"], true))
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}
