//! The main job: calls and help, warm and cold, and what an idle worker costs.

use std::{
    io::{BufRead, BufReader},
    process::Command,
    thread::sleep,
    time::Duration,
};

use serde_json::json;

use crate::{
    harness::{Board, eventually},
    measure::{Goal, medians, memory, peer, report, time},
};

/// Lets a process finish what it does after it has answered.
const SETTLE: Duration = Duration::from_millis(50);

pub fn run() {
    warm();
    first_call();
    cold_start();
    idle_memory();
}

fn warm() {
    let board = Board::new();
    let mut bare = board.program(peer("true"));
    for (what, args) in [
        ("warm call, audit flushed", &["echo", "say", "hello"][..]),
        ("help: plugins", &["--help"]),
        ("help: a plugin", &["echo", "--help"]),
        ("help: a command", &["echo", "say", "--help"]),
    ] {
        let mut ours = board.command(args);
        report(what, medians(1000, || time(&mut ours), || time(&mut bare)), "ms", "true", Goal::AtMost(3.0));
    }
}

fn deno(board: &Board, script: &str) -> Command {
    let mut deno = board.program(peer("deno"));
    deno.env("DENO_NO_UPDATE_CHECK", "1").arg("run").arg(board.write("script.js", script));
    deno
}

fn first_call() {
    let board = Board::new();
    let mut deno = deno(&board, "console.log('hello')");
    let mut instances = (0..).map(|number| format!("n{number}"));
    let ours = || {
        let name = instances.next().unwrap();
        board.run(&["instance", "add", "echo", &name]).ok();
        eventually("a spare is ready", || !board.status()["spare"].is_null());
        sleep(SETTLE);
        let elapsed = time(&mut board.command(&[&format!("echo@{name}"), "say", "hello"]));
        sleep(SETTLE);
        elapsed
    };
    report("a plugin's first call", medians(40, ours, || time(&mut deno)), "ms", "deno run", Goal::TimesSmaller(5.0));
}

fn cold_start() {
    let board = Board::new();
    let mut deno = deno(&board, "console.log('hello')");
    let ours = || time(&mut Board::new().command(&["echo", "say", "hello"]));
    let figures = medians(30, ours, || time(&mut deno));
    report("first call, no daemon, fresh state", figures, "ms", "deno run", Goal::TimesSmaller(2.0));
}

fn idle_memory() {
    let board = Board::new();
    assert_eq!(board.sh("echo say hello").json(), json!({ "text": "hello" }));
    let mut deno = deno(&board, "console.log('ready'); setTimeout(() => {}, 60000)").spawn().unwrap();
    BufReader::new(deno.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    sleep(10 * SETTLE);
    let dirty = |pid| memory(pid, "smaps_rollup", "Private_Dirty");
    let status = board.status();
    let figures = (dirty(status["workers"][0]["pid"].as_i64().unwrap()), dirty(deno.id().into()));
    deno.kill().unwrap();
    deno.wait().unwrap();
    report("an idle worker's private dirty memory", figures, "MB", "deno", Goal::TimesSmaller(3.0));
    let resident = memory(status["pid"].as_i64().unwrap(), "status", "VmRSS");
    report("an idle daemon's resident memory", (resident, 25.0), "MB", "the budget", Goal::AtMost(1.0));
}
