//! A call from start to end: help, slips, pages, interruptions and exit statuses.

use std::os::unix::process::ExitStatusExt;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Map, json};

use crate::{
    harness::{Board, Run, eventually},
    probe,
    terminal::Terminal,
};

#[test]
fn help_has_three_levels_and_starts_no_worker() {
    let board = Board::new();
    let top = board.sh("--help");
    assert!(top.ok().find("\n  echo ").unwrap() < top.ok().find("\n  audit ").unwrap());

    assert_eq!(board.sh("--help --json").json()["plugins"][0]["instance"], "echo");

    board.sh("policy ask echo announce").ok();
    board.sh("policy disable echo later").ok();
    let plugin = board.sh("echo --help");
    for line in ["  say <text>\n", "  announce <text>  (write, ask)\n", "  later <delay> <text>  (write, disabled)\n"] {
        assert!(plugin.ok().contains(line), "{line}: {plugin:#?}");
    }

    let command = board.sh("echo say --help");
    assert!(command.ok().contains("Usage: switchboard echo say <text>") && command.ok().contains("--text-file"));
    assert_eq!(board.sh("help echo say").ok(), command.ok());
    assert_eq!(board.sh("echo say --help --json").json()["input"]["required"], json!(["text"]));
    assert_eq!(board.sh("echo --help --json").lines().len(), 5);
    assert_eq!(board.status()["workers"], json!([]));

    assert_eq!(board.sh("echo").fails(2, "say <text>").stdout, "");
    assert_eq!(board.sh("").fails(2, "Built-in commands").stdout, "");
}

#[test]
fn top_level_help_works_without_a_daemon() {
    let board = Board::new();
    board.write("file", "");
    let run = |args: &[&str]| Run::of(board.command(args).env("SWITCHBOARD_HOME", board.path("file/state")));
    let help = run(&["--help"]);
    assert!(help.ok().contains("They cannot be listed") && help.ok().contains("\n  daemon "));
    assert!(run(&["--version"]).ok().starts_with("switchboard "));
    assert_ne!(run(&["echo", "say", "hi"]).status, 0);
}

#[test]
fn a_huge_plugin_has_short_help_that_can_be_narrowed() {
    let board = Board::new();
    let command =
        |n| (format!("tool-{n}"), json!({ "description": if n == 777 { "Feed the zebra" } else { "Plain" } }));
    let commands: Map<_, _> = (0..1000).map(command).collect();
    board.install(json!({ "name": "big", "commands": commands }), "export default { commands: {} }");
    let help = board.sh("big --help");
    assert!(
        help.ok().len() < 8000 && help.ok().contains("of 1000. To narrow the list: switchboard big --help <words>")
    );
    let narrowed = board.sh("big --help zebra");
    assert!(narrowed.ok().contains("tool-777") && !narrowed.ok().contains("tool-1"));
    assert_eq!(board.sh("search feed zebra --json").lines()[0]["command"], "tool-777");
    assert!(board.sh("search zebra").ok().starts_with("big tool-777  (write)\n"));
}

#[test]
fn a_mistyped_name_gets_a_suggestion_and_never_runs() {
    let board = Board::new();
    board.sh("ecoh announce hi").fails(2, "did you mean `echo`?");
    board.sh("echo anounce hi").fails(2, "did you mean `announce`?");
    board.sh("audti").fails(2, "did you mean `audit`?");
    assert_eq!(board.sh("echo anounce hi --json").error()["code"], "unknown_command");
    assert_eq!(board.sh("echo say --nope --json").error()["code"], "usage");
    assert_eq!(board.sh("policy shwo --json").error()["hint"], "did you mean `show`?");
    assert!(board.sh("events --json").lines().is_empty());
}

#[test]
fn own_flags_work_in_every_place() {
    let board = Board::new();
    for line in [
        "--jq .text echo say hi",
        "echo --jq .text say hi",
        "call echo say hi --jq=.text",
        "--jq .text call echo say hi",
    ] {
        assert_eq!(board.sh(line).ok(), "hi\n", "{line}");
    }
    assert_eq!(board.sh("--json list").lines()[0]["name"], "echo");
    board.sh("call list").fails(2, "list");
    board.sh("echo say hi --timeout 30").fails(2, "with its unit");
}

#[test]
fn a_failure_keeps_its_code_and_cannot_forge_a_hint() {
    let board = probe::board();
    let text = board.sh("probe fail");
    assert_eq!((text.status, text.stdout.as_str()), (1, ""));
    assert_eq!(text.stderr.lines().filter(|line| line.starts_with("hint:")).collect::<Vec<_>>(), ["hint: look again"]);
    assert!(!text.stderr.contains('\x1b'));

    let error = board.sh("probe fail --json").error();
    assert_eq!((&error["code"], &error["retryable"]), (&json!("not_found"), &json!(false)));
    assert_eq!(error["audit"], board.audit("--command fail")[0]["id"]);
    assert_eq!(board.sh("probe nap 50000 --timeout 50ms --json").fails(5, "").error()["code"], "timeout");
}

#[test]
fn a_dry_run_and_an_idempotency_key_reach_the_gate() {
    let board = Board::new();
    board.sh("echo announce rehearsal --dry-run").ok();
    board.sh("echo announce once --idempotency-key k").ok();
    board.sh("--idempotency-key k echo announce once").ok();
    assert_eq!(board.sh("events --json").json()["payload"]["text"], "once");
    board.sh("echo announce once --idempotency-key ''").fails(2, "--idempotency-key");
}

#[test]
fn all_follows_pages_and_says_where_to_go_on() {
    let board = probe::board();
    assert_eq!(board.sh("probe pages --all --jq .n").ok(), "0\n1\n4\n5\n6\n7\n");
    assert_eq!(board.audit("--command pages").len(), 4);
    assert_eq!(board.sh("probe pages --all --last ''").lines().len(), 6);

    let broken = board.sh("probe pages --all --fail-at 2");
    assert_eq!(broken.fails(1, "add --cursor=2").stdout, "{\"n\":0}\n{\"n\":1}\n");
    assert_eq!(board.sh("probe pages --all --cursor=2").lines()[0], json!({ "n": 4 }));

    assert_eq!(board.sh("probe pages --all --last 2").fails(1, "came twice").stdout.lines().count(), 6);
    board.sh("probe give 1 --all").fails(2, "takes no cursor");
}

#[test]
fn a_lost_connection_is_exit_7_for_a_write_and_6_for_a_read() {
    let board = probe::board();
    let read = board.command(&["probe", "hang"]).spawn().unwrap();
    let write = board.command(&["probe", "hangWriting"]).spawn().unwrap();
    probe::wait_for_hangs(&board, 2);
    board.kill_daemon();
    Run::from(read.wait_with_output().unwrap()).fails(6, "connection");
    Run::from(write.wait_with_output().unwrap()).fails(7, "may or may not be done");
}

#[test]
fn ctrl_c_cancels_the_call() {
    let board = probe::board();
    let child = board.command(&["probe", "hangWriting"]).spawn().unwrap();
    probe::wait_for_hangs(&board, 1);
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.signal(), Some(Signal::SIGINT as i32));
    eventually("the call has ended as cancelled", || {
        board
            .audit("--command hangWriting")
            .first()
            .is_some_and(|record| record["reason"].as_str().is_some_and(|why| why.contains("cancelled")))
    });
}

#[test]
fn progress_shows_on_a_terminal_and_never_in_a_pipe() {
    let board = probe::board();
    let mut terminal = Terminal::start(&board, "probe work");
    terminal.wait_for("[1/2] half\\u001b[2Jway");
    board.sh("probe go").ok();
    assert!(terminal.finish().ok().ends_with("\r\x1b[Kfinished\n"));
    let piped = board.sh("probe work");
    assert_eq!((piped.ok(), piped.stderr.as_str()), ("finished", ""));
}
