//! The worker, as a plugin meets it: loading, calls, the `host` object, and the engine's defects hidden.

mod calls;
mod host;
mod loading;
mod memory;
mod values;

use serde_json::{Map, Value, json};

use crate::harness::{Board, Run, eventually};

/// The manifest of the plugin `p`, whose commands write and take an optional `text`.
fn manifest<'a>(commands: impl IntoIterator<Item = &'a str>) -> Value {
    let command = json!({ "input": { "type": "object", "properties": { "text": { "type": "string" } } } });
    let commands: Map<_, _> = commands.into_iter().map(|name| (name.into(), command.clone())).collect();
    json!({ "name": "p", "capabilities": ["emit", "secrets", "storage", "timers"], "commands": commands })
}

/// A board whose plugin `p` has these commands. Each is the body of an async function of `args` and `host`,
/// and all share the variable `kept`.
fn plugin(commands: &[(&str, &str)]) -> Board {
    let functions: String =
        commands.iter().map(|(name, body)| format!("async {name}(args, host) {{ {body} }},\n")).collect();
    let board = Board::new();
    let source = format!("let kept; export default {{ commands: {{\n{functions}}} }};");
    board.install(manifest(commands.iter().map(|(name, _)| *name)), &source);
    board
}

fn call(board: &Board, command: &str) -> Run {
    board.sh(&format!("--json p {command}"))
}

/// The result of a plugin's only command.
#[track_caller]
fn result_of(body: &str) -> Value {
    call(&plugin(&[("run", body)]), "run").json()
}

#[track_caller]
fn assert_logged(board: &Board, text: &str) {
    eventually(&format!("the log holds {text:?}"), || board.sh("logs p").ok().contains(text));
}

fn worker_pid(board: &Board) -> i64 {
    board.status()["workers"][0]["pid"].as_i64().unwrap()
}
