//! Policy: what each rule refuses, when a change holds, and the file itself.

use std::fs;

use serde_json::json;

use super::{finish, lab, newest, read, start, write};
use crate::harness::Board;

#[test]
fn each_rule_refuses_what_it_names_and_the_log_says_which_rule() {
    let board = lab();
    for (rule, undo, name) in [
        ("policy disable lab write", "policy enable lab write", "policy disable"),
        ("policy readonly lab", "policy readonly lab --off", "policy readonly"),
        ("policy only lab read", "policy only lab --off", "policy only"),
    ] {
        board.sh(rule).ok();
        read(&board, "return 1").ok();
        let error = write(&board, "return 1").fails(3, undo).error();
        let record = newest(&board, "");
        assert_eq!(
            [&record["id"], &record["outcome"], &record["rule"]],
            [&error["audit"], &json!("denied"), &json!(name)]
        );
        assert_eq!(board.sh("policy explain lab write --json").json()["rule"], name);
        board.sh(undo).ok();
        write(&board, "return 1").ok();
    }
}

#[test]
fn a_capability_is_cut_whole_or_one_request_at_a_time() {
    let board = lab();
    board.sh("policy cap-disable lab storage.set").ok();
    read(&board, "return host.storage.get('k')").ok();
    write(&board, "return host.storage.set('k', 1)").fails(3, "cap-enable lab storage.set");
    board.sh("policy cap-disable lab storage").ok();
    read(&board, "return host.storage.get('k')").fails(3, "cap-enable lab storage");
    write(&board, "return host.emit('e', 1)").ok();
    assert_eq!(newest(&board, "--outcome denied")["steps"][0]["request"], "storage.get");
}

#[test]
fn a_name_that_would_restrict_nothing_is_refused() {
    let board = lab();
    board.sh("policy disable lab wirte").fails(2, "did you mean `write`");
    board.sh("policy cap-disable lab storage.st").fails(2, "did you mean `set`");
    board.sh("policy cap-disable lab fetch").fails(2, "does not have");
    board.sh("policy limit lab 10/fortnight").fails(2, "not a rate");
    assert_eq!(board.sh("policy disable '*' say --json").json()["changed"], json!(["echo"]));
}

#[test]
fn a_change_holds_from_a_running_calls_next_host_call_and_its_handles_stay_dead() {
    let board = lab();
    for (key, rule, undo) in [
        ("a", "policy cap-disable lab storage", "policy cap-enable lab storage"),
        ("b", "policy readonly lab", "policy readonly lab --off"),
        ("c", "policy ask lab", "policy ask lab --off"),
    ] {
        let script =
            format!("await host.storage.set('{key}', 1); await until('{key}'); await host.storage.set('{key}', 2)");
        let running = start(&board, &["lab", "write", &script], key);
        board.sh(rule).ok();
        board.sh(undo).ok();
        board.run(&["lab", "open", key]).ok();
        finish(running).fails(3, "policy");
        assert_eq!(read(&board, &format!("return host.storage.get('{key}')")).json(), 1);
    }
}

#[test]
fn an_edit_by_hand_holds_at_once_and_is_recorded() {
    let board = lab();
    let running = start(&board, &["lab", "read", "await until('a'); return host.storage.get('k')"], "a");
    board.write(
        "state/policy.json",
        "\u{feff}{\r\n\"instances\": {\"lab\": {\"disabledCapabilities\": [\"storage\"]}}}\r\n",
    );
    board.sh("lab open a").ok();
    finish(running).fails(3, "disables `storage`");
    assert_eq!(
        newest(&board, "--command 'policy edit'")["args"]["instances"]["lab"],
        json!({ "disabledCapabilities": ["storage"] })
    );

    // Edits of one size, faster than a file's timestamp can tell apart.
    for (command, status) in [("read", 3), ("open", 0)].repeat(5) {
        board.write(
            "state/policy.json",
            json!({ "instances": { "lab": { "disabledCommands": [command] } } }).to_string(),
        );
        assert_eq!(read(&board, "").status, status);
    }
}

#[test]
fn a_damaged_file_refuses_calls_names_the_line_and_is_never_overwritten() {
    let board = Board::new();
    board.sh("daemon start").ok();
    for (content, cause) in [
        ("{\n\"instances\": {\n\"echo\": { \"readOnly\": true, }}}", "line 3"),
        ("{\"instances\": {\"echo\": {\n\"readonly\": true}}}", "unknown field `readonly`"),
        ("{\"instances\": {\"echo\": {\"readOnly\": true},\n\"echo@default\": {}}}", "appears twice at line 2"),
        ("{\"instances\": {\"echo\": {\"disabledCapabilities\": [\"emitt\"]}}}", "not a capability"),
        ("{\"instances\": {\"echo\": {\"readOnly\": \"true\"}}}", "expected a boolean"),
        ("{\"instances\": {\"echo\": {\"ask\": [\"ｓａｙ\"]}}}", "no command can be named"),
        ("[]", "line 1"),
        ("", "line 1"),
    ] {
        board.write("state/policy.json", content);
        board.sh("echo say hi").fails(3, cause);
        board.sh("policy readonly echo").fails(3, "policy.json is damaged");
        assert_eq!(fs::read_to_string(board.home().join("policy.json")).unwrap(), content);
    }
    fs::remove_file(board.home().join("policy.json")).unwrap();
    board.sh("daemon stop").ok();
    board.sh("echo say hi").fails(3, "policy.json is missing");
    board.write("state/policy.json", "{}");
    board.sh("echo say hi").ok();
}

#[test]
fn a_slip_in_a_commands_name_refuses_the_command_that_it_meant() {
    let board = Board::new();
    board.sh("daemon start").ok();
    for policy in [
        json!({ "disabledCommands": ["Announce"] }),
        json!({ "ask": ["announce."] }),
        json!({ "limits": { "anounce": "1/hour" } }),
    ] {
        board.write(
            "state/policy.json",
            json!({ "instances": { "echo": policy, "ecoh": { "paused": true } } }).to_string(),
        );
        board.sh("echo announce hi").fails(3, "is near `announce`");
        board.sh("echo say hi").ok();
    }
    assert!(board.sh("doctor").ok().contains("names ecoh, which is not installed"));
}

#[test]
fn a_rate_refuses_the_call_after_its_last_and_says_when_to_retry() {
    let board = Board::new();
    board.sh("policy limit echo say 2/hour").ok();
    board.sh("echo say 1").ok();
    board.sh("echo say 2").ok();
    let error = board.sh("echo say 3 --json").fails(5, "2/hour").error();
    assert!((3000..=3600).contains(&error["retryAfter"].as_u64().unwrap()), "{error}");
    assert_eq!(newest(&board, "")["outcome"], "denied");
    board.sh("echo recall key").ok();
    assert_eq!(board.sh("policy explain echo say --json").json()["rule"], "policy limit");
}
