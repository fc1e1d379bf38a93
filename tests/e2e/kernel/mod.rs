//! The kernel's promises: the daemon, the roles, the gate, the log and the limits.

mod approvals;
mod crashes;
mod daemon;
mod isolation;
mod log;
mod pause;
mod plugins;
mod policy;
mod roles;
mod secrets;
mod timers;
mod writes;

use std::process::Child;

use serde_json::{Value, json};

use crate::harness::{Board, Run, eventually};

/// `read` and `write` each run the script that they are given, so a test shows the plugin's side too.
const LAB: &str = r#"
    const run = ({ script }, host) => new (async () => {}).constructor("host", "until", script)(host, async (key) => {
        console.log(`waiting for ${key}`);
        while (!globalThis[key]) await new Promise((resolve) => setTimeout(resolve, 5));
    });
    export default { commands: { read: run, write: run, open({ script }) { globalThis[script] = true; } } };
"#;

fn lab_manifest() -> Value {
    let properties = json!({ "script": { "type": "string" }, "password": { "type": "string", "writeOnly": true } });
    let command = |write| {
        let input = json!({ "type": "object", "properties": properties });
        json!({ "write": write, "input": input, "positional": ["script"], "receipt": ["id"] })
    };
    json!({
        "name": "lab",
        "capabilities": ["storage", "emit", "timers", "secrets"],
        "commands": { "read": command(false), "write": command(true), "open": command(false) },
    })
}

fn lab() -> Board {
    let board = Board::new();
    board.install(lab_manifest(), LAB);
    board
}

fn read(board: &Board, script: &str) -> Run {
    board.run(&["--json", "lab", "read", script])
}

fn write(board: &Board, script: &str) -> Run {
    board.run(&["--json", "lab", "write", script])
}

/// Starts a command whose script says `await until(key)`, and returns once it is there. `lab open <key>` lets it on.
fn start(board: &Board, args: &[&str], key: &str) -> Child {
    let child = board.command(args).spawn().unwrap();
    eventually("the command is waiting", || board.sh("logs lab").ok().contains(&format!("waiting for {key}")));
    child
}

fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

fn worker_pid(board: &Board, instance: &str) -> Option<i64> {
    board.status()["workers"].as_array().unwrap().iter().find(|it| it["instance"] == instance)?["pid"].as_i64()
}

fn newest(board: &Board, filters: &str) -> Value {
    board.audit(&format!("--limit 1 {filters}")).remove(0)
}
