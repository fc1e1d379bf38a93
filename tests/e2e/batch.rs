//! `batch`: many calls over one connection.

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::{
    harness::{Board, Run},
    probe::{self, Stream},
};

fn call(plugin: &str, command: &str, args: Value) -> String {
    format!("{}\n", json!({ "plugin": plugin, "command": command, "args": args }))
}

fn answers(run: &Run) -> Vec<Value> {
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn calls_run_one_at_a_time_by_default() {
    let board = Board::new();
    let pair = |n: u32| {
        call("echo", "remember", json!({ "key": "k", "value": n.to_string() }))
            + &call("echo", "recall", json!({ "key": "k" }))
    };
    let answers = board.run_with_input(&["batch"], (0..50).map(pair).collect::<String>()).lines();
    assert_eq!(answers.len(), 100);
    for (n, pair) in answers.chunks(2).enumerate() {
        assert_eq!(pair[1], json!({ "ok": true, "result": { "value": n.to_string() } }));
    }
}

#[test]
fn jobs_overlap_and_answers_keep_their_order() {
    let board = probe::board();
    // `work` ends only once the later `go` has run.
    let mut input = call("probe", "work", json!({})) + &call("probe", "go", json!({}));
    input.extend((0..500).map(|n| call("probe", "give", json!({ "value": n }))));
    let answers = board.run_with_input(&["batch", "--jobs", "16"], input).lines();
    assert_eq!(answers[0]["result"], "finished");
    assert!(answers[2..].iter().map(|answer| answer["result"].as_u64().unwrap()).eq(0..500));
    board.sh("batch --jobs 0").fails(2, "--jobs");
}

#[test]
fn a_bad_line_spoils_only_itself() {
    let board = Board::new();
    board.sh("settings set json-size 1KiB").ok();
    let say = r#"{"id":12345678901234567890123,"plugin":"echo","command":"say","args":{"text":"hi"}}"#;
    let mut input = format!("\u{feff}{say}\r\n\r\n  \nnonsense\n").into_bytes();
    input.extend(b"\xff\n");
    input.extend(br#"{"id":"x","plugin":"echo","command":"announce","args":{"text":"hi"},"dryRun":true}"#);
    input.extend(
        format!("\n{}{}", call("echo", "sya", json!({})), call("echo", "say", json!({ "text": "x".repeat(100_000) })))
            .bytes(),
    );
    input.extend(say.bytes());

    let run = board.run_with_input(&["batch"], input);
    let answers = answers(run.fails(1, "5 of 7 calls failed"));
    let codes: Vec<_> = answers.iter().map(|answer| answer["error"]["code"].as_str().unwrap_or("ok")).collect();
    assert_eq!(codes, ["ok", "usage", "usage", "usage", "unknown_command", "limit", "ok"]);
    assert_eq!((&answers[1]["line"], &answers[3]["id"]), (&json!(4), &json!("x")));
    assert!(run.stdout.starts_with(r#"{"id":12345678901234567890123,"ok":true,"#));
    assert!(board.audit("--command announce").is_empty());
    assert_eq!(board.sh("batch").ok(), "");
}

#[test]
fn keys_and_files_work_as_in_a_single_call() {
    let board = probe::board();
    board.write("a.txt", "a");
    let once = r#"{"plugin":"echo","command":"announce","args":{"text":"hi"},"idempotencyKey":"k"}"#;
    let files =
        call("probe", "inspect", json!({ "file": "a.txt" })) + &call("probe", "files", json!({ "names": ["b"] }));
    let answers = board.run_with_input(&["batch", "--output", "out"], format!("{once}\n{once}\n{files}")).lines();
    assert_eq!(board.sh("events --json").lines().len(), 1);
    assert_eq!(answers[2]["result"][0]["bytes"], json!([97]));
    assert_eq!(std::fs::read(board.path("out/b")).unwrap(), [0, 255]);
}

#[test]
fn each_answer_comes_before_the_next_line_and_a_crash_is_told_apart() {
    let board = probe::board();
    let mut batch = Stream::of(board.command(&["batch"]).stdin(Stdio::piped()).spawn().unwrap());
    let mut stdin = batch.child.stdin.take().unwrap();
    stdin.write_all(call("probe", "give", json!({ "value": 1 })).as_bytes()).unwrap();
    assert_eq!(batch.next()["result"], 1);

    stdin.write_all(call("probe", "hangWriting", json!({})).repeat(2).as_bytes()).unwrap();
    probe::wait_for_hangs(&board, 1);
    board.kill_daemon();
    assert_eq!(batch.next()["error"]["code"], "outcome_unknown");
    assert_eq!(batch.next()["error"]["code"], "unreachable");
}

#[test]
fn it_stops_calling_once_nobody_reads() {
    let board = Board::new();
    let input = board.write("calls", call("echo", "announce", json!({ "text": "hi" })).repeat(100));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::of(board.command(&["batch"]).stdin(std::fs::File::open(input).unwrap()).stdout(writer))
        .fails(1, "did not run");
    assert!(board.audit("--command announce --limit 200").len() < 100);
}
