//! Approvals: what is held, who can decide, and what a decision runs.

use serde_json::json;

use super::{
    LAB, finish, lab, lab_manifest, newest, read,
    roles::{as_caller, confine},
    write,
};
use crate::{
    harness::{Board, Run, eventually},
    terminal::Terminal,
};

const COUNT: &str = "const n = (await host.storage.get('n')) + 1; await host.storage.set('n', n); return n";

fn asking() -> Board {
    let board = lab();
    board.sh("policy ask lab").ok();
    board
}

/// The id in a held call's error.
fn held(run: &Run) -> String {
    let error = run.fails(4, "needs_approval").error();
    error["message"].as_str().unwrap().rsplit(' ').next().unwrap().to_owned()
}

fn decide(board: &Board, line: &str) -> Run {
    Terminal::start(board, &format!("approvals {line}")).type_keys("y\n").finish()
}

#[test]
fn a_held_call_keeps_its_id_over_a_crash_and_approval_runs_it_once() {
    let board = asking();
    let id = held(&write(&board, COUNT));
    read(&board, "").ok();
    board.kill_daemon();
    assert_eq!(held(&write(&board, COUNT)), id);
    assert_ne!(held(&write(&board, "return 0")), id);
    board.sh(&format!("approvals wait {id} --timeout 10ms")).fails(4, "needs approval");

    decide(&board, &format!("approve {id}")).ok();
    assert_eq!(board.sh(&format!("approvals wait {id}")).json(), 1);
    assert_ne!(decide(&board, &format!("approve {id}")).status, 0);
    assert_eq!(newest(&board, "--writes --outcome ok")["rule"], format!("approval {id}"));
    assert_ne!(held(&write(&board, COUNT)), id);
    assert_eq!(read(&board, "return host.storage.get('n')").json(), 1);
}

#[test]
fn a_waiting_call_gets_the_result_or_the_reason() {
    let board = asking();
    let wait = || {
        let call = board.command(&["lab", "write", COUNT, "--wait", "5m"]).spawn().unwrap();
        let pending = || board.sh("approvals list --json").lines().into_iter().find(|it| it["state"] == "pending");
        eventually("it is held", || pending().is_some());
        (call, pending().unwrap()["id"].as_str().unwrap().to_owned())
    };
    let (call, id) = wait();
    decide(&board, &format!("deny {id} --reason 'not on a Friday'")).ok();
    finish(call).fails(3, "not on a Friday");
    let (call, id) = wait();
    decide(&board, &format!("approve {id}")).ok();
    assert_eq!(finish(call).json(), 1);
}

#[test]
fn approval_is_refused_once_the_plugin_or_its_policy_has_changed() {
    let board = asking();
    let id = held(&write(&board, COUNT));
    board.sh("policy cap-disable lab emit").ok();
    decide(&board, &format!("approve {id}")).fails(1, "have changed");
    board.sh("policy cap-enable lab emit").ok();
    board.install(lab_manifest(), &format!("{LAB} // changed"));
    decide(&board, &format!("approve {id}")).fails(1, "have changed");
    assert_eq!(read(&board, "return host.storage.get('n')").json(), json!(null));
}

#[test]
fn approving_for_a_time_covers_that_command_for_that_caller() {
    let board = asking();
    board.sh("policy ask lab read").ok();
    let id = held(&write(&board, COUNT));
    decide(&board, &format!("approve {id} --for 1h")).ok();
    assert_eq!(write(&board, "return 'again'").json(), "again");
    held(&read(&board, ""));
    held(&Run::of(board.command(&["--json", "lab", "write", ""]).env("SWITCHBOARD_CALLER", "another")));

    assert!(board.sh("approvals list").ok().contains("approved until"));
    board.sh(&format!("approvals cancel {id}")).ok();
    let id = held(&write(&board, "return 'again'"));
    decide(&board, &format!("approve {id} --for 1h")).ok();
    board.sh("pause").ok();
    board.sh("resume").ok();
    held(&write(&board, "return 'once more'"));
}

#[test]
fn a_caller_cannot_approve_nor_see_anothers_request() {
    let board = asking();
    let id = held(&as_caller(&board, "--json lab write 'return 1'"));
    as_caller(&board, &format!("approvals approve {id}")).fails(3, "needs the operator");
    board.run_with_input(&["approvals", "approve", &id], "y\n").fails(4, "terminal");
    assert_eq!(as_caller(&board, "approvals list --json").lines().len(), 1);

    let as_another = |args: &[&str]| Run::of(confine(&board, board.command(args).env("SWITCHBOARD_CALLER", "another")));
    assert_eq!(as_another(&["approvals", "list", "--json"]).ok(), "");
    as_another(&["approvals", "wait", &id]).fails(1, "no request");
    as_another(&["approvals", "cancel", &id]).fails(1, "no request");
    as_caller(&board, &format!("approvals cancel {id}")).ok();
    assert_eq!(board.sh("approvals list --json").ok(), "");
}

#[test]
fn a_request_expires() {
    let board = asking();
    board.sh("settings set approval-expiry 1s").ok();
    board.sh("lab write '' --wait 5m").fails(1, "expired");
    assert_eq!(board.sh("approvals list --json").ok(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_request_raises_a_notification_where_there_is_a_desktop() {
    use std::{fs, os::unix::fs::PermissionsExt};

    let board = Board::new();
    let notifier =
        board.write("bin/notify-send", format!("#!/bin/sh\necho \"$@\" > {}\n", board.path("told").display()));
    fs::set_permissions(&notifier, PermissionsExt::from_mode(0o755)).unwrap();
    let board = board.with_variable("PATH", notifier.parent().unwrap()).with_variable("DISPLAY", ":99");
    board.sh("policy ask echo").ok();
    let id = held(&board.sh("--json echo announce hi"));
    eventually("the desktop is told", || fs::read_to_string(board.path("told")).is_ok_and(|told| told.contains(&id)));
}
