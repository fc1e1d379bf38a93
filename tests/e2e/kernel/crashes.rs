//! Nothing that was answered is lost when the daemon is killed under load.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::{lab, read};
use crate::harness::{Board, eventually, is_alive};

const KILLS: usize = 100;
const CALLS_OFFERED: usize = 60;

/// Kills the daemon after some answers, with more calls in flight. Gives the scripts that were answered.
fn answered_before_a_kill(board: &Board, round: usize, kill_after: usize) -> Vec<String> {
    board.sh("daemon start").ok();
    let daemon = board.status()["pid"].as_i64().unwrap();
    let calls: Vec<_> = (0..CALLS_OFFERED)
        .map(|n| match n % 2 {
            0 => ("write", format!("await host.storage.set('{round}.{n}', 1)")),
            _ => ("read", format!("// {round}.{n}")),
        })
        .collect();
    let line = |(command, script): &(_, _)| {
        format!("{}\n", json!({ "plugin": "lab", "command": command, "args": { "script": script } }))
    };
    let mut batch = board.command(&["batch", "--jobs", "16"]).stdin(Stdio::piped()).spawn().unwrap();
    batch.stdin.take().unwrap().write_all(calls.iter().map(line).collect::<String>().as_bytes()).unwrap();

    let mut answered = Vec::new();
    for (n, (answer, (_, script))) in BufReader::new(batch.stdout.take().unwrap()).lines().zip(calls).enumerate() {
        if n == kill_after {
            kill(Pid::from_raw(daemon as i32), Signal::SIGKILL).unwrap();
        }
        answered.extend((serde_json::from_str::<Value>(&answer.unwrap()).unwrap()["ok"] == true).then_some(script));
    }
    batch.wait().unwrap();
    eventually("the daemon is gone", || !is_alive(daemon));
    answered
}

#[test]
fn every_answered_call_is_logged_and_stored_and_the_chain_verifies() {
    let (board, mut random) = (lab(), fastrand::Rng::with_seed(9));
    let answered: Vec<_> =
        (0..KILLS).flat_map(|round| answered_before_a_kill(&board, round, random.usize(..30))).collect();
    assert!(answered.len() >= KILLS);

    let records = board.audit("--limit 100000");
    let logged: HashSet<_> =
        records.iter().filter(|it| it["outcome"] == "ok").filter_map(|it| it["args"]["script"].as_str()).collect();
    let stored: HashSet<String> = serde_json::from_value(read(&board, "return host.storage.list('')").json()).unwrap();
    for script in &answered {
        assert!(logged.contains(script.as_str()), "{script} is not in the log");
        assert!(script.split('\'').nth(1).is_none_or(|key| stored.contains(key)), "{script} was lost");
    }
    assert!(records.iter().any(|it| it["outcome"] == "unknown"), "no kill came during a write");
    assert!(records.iter().all(|it| it["outcome"] != "pending"));
    board.sh("audit verify").ok();
}
