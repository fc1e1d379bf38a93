//! Timers outlive the daemon, and call through the gate.

use serde_json::json;

use super::{lab, newest, read, write};
use crate::harness::{Board, eventually};

fn timer_runs(board: &Board) -> Vec<serde_json::Value> {
    board.audit("--caller timer").into_iter().filter(|record| record["outcome"] != "pending").collect()
}

#[test]
fn a_timer_survives_a_crash_and_its_call_names_its_cause() {
    let board = Board::new();
    board.sh("echo later 2s hello").ok();
    let cause = newest(&board, "--command later")["id"].clone();
    board.kill_daemon();
    eventually("it has fired", || !timer_runs(&board).is_empty());
    assert_eq!(timer_runs(&board)[0]["cause"], cause);
    let events = board.sh("events --json").lines();
    assert_eq!(
        events.iter().map(|it| json!([it["name"], it["payload"]])).collect::<Vec<_>>(),
        [json!(["echo.announced", { "text": "hello" }])]
    );
}

#[test]
fn a_timer_meets_the_policy_of_the_moment_when_it_fires() {
    let board = Board::new();
    board.sh("policy disable echo announce").ok();
    board.sh("echo later 1ms hello").ok();
    eventually("it has fired", || !timer_runs(&board).is_empty());
    assert_eq!(timer_runs(&board)[0]["outcome"], "denied");
    assert_eq!(board.sh("events --json").ok(), "");
}

#[test]
fn a_read_can_set_and_cancel_only_timers_that_read() {
    let board = lab();
    read(&board, "await host.timers.after('r', '1h', 'read', {})").ok();
    read(&board, "await host.timers.after('w', '1h', 'write', {})").fails(3, "cannot schedule");
    write(&board, "await host.timers.after('w', '1h', 'write', {})").ok();
    read(&board, "await host.timers.cancel('w')").fails(3, "cannot change the timer");
    read(&board, "await host.timers.after('w', '1h', 'read', {})").fails(3, "cannot change the timer");
    assert_eq!(read(&board, "return host.timers.cancel('r')").json(), true);
}

#[test]
fn a_timer_that_could_never_run_is_refused_when_it_is_set() {
    let board = lab();
    write(&board, "await host.timers.after('t', '1h', 'wirte', {})").fails(2, "did you mean `write`");
    write(&board, "await host.timers.after('t', '1h', 'write', { script: 1 })").fails(2, "invalid arguments");
    write(&board, "await host.timers.every('t', '999ms', 'write', {})").fails(5, "more often");
}

#[test]
fn a_repeating_timer_runs_until_it_is_cancelled() {
    let board = lab();
    let count = "const n = (await host.storage.get('n')) + 1; await host.storage.set('n', n); \
                 return n == 2 && { id: await host.timers.cancel('t') }";
    write(&board, &format!("await host.timers.every('t', '1s', 'write', {})", json!({ "script": count }))).ok();
    eventually("it has cancelled itself", || timer_runs(&board).iter().any(|run| run["receipt"]["id"] == true));
    assert_eq!(write(&board, "return host.timers.cancel('t')").json(), false);
}

#[test]
fn cutting_the_capability_stops_timers_that_are_already_set() {
    let board = lab();
    write(&board, "await host.timers.every('t', '1s', 'read', { script: '' })").ok();
    eventually("it runs", || timer_runs(&board).iter().any(|run| run["outcome"] == "ok"));
    board.sh("policy cap-disable lab timers").ok();
    eventually("it is skipped", || timer_runs(&board)[0]["reason"] == "policy disables its timers");
}

#[test]
fn a_timer_waits_for_a_damaged_policy_to_be_corrected() {
    let board = Board::new();
    board.sh("echo later 1s hello").ok();
    board.write("state/policy.json", "{");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    board.write("state/policy.json", "{}");
    eventually("it has fired", || !board.sh("events --json").ok().is_empty());
}
