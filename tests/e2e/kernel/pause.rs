//! The emergency stop.

use super::{finish, lab, newest, read, start, worker_pid, write};
use crate::harness::{Board, eventually, is_alive};

#[test]
fn a_pause_ends_running_calls_and_workers_and_lists_the_writes() {
    let board = lab();
    let writing = start(&board, &["lab", "write", "await host.emit('e', 1); await until('a')"], "a");
    let reading = start(&board, &["lab", "read", "console.log('waiting for ever'); for (;;);"], "ever");
    let (worker, id) = (worker_pid(&board, "lab").unwrap(), newest(&board, "--writes")["id"].clone());

    let paused = board.sh("pause");
    assert!(
        paused.stderr.contains(&format!("lab write (audit {id})")) && !paused.stderr.contains("lab read"),
        "{paused:?}"
    );
    finish(writing).fails(7, "paused");
    finish(reading).fails(4, "paused");
    eventually("the worker is gone", || !is_alive(worker));

    board.kill_daemon();
    board.sh("echo say hi").fails(4, "switchboard resume");
    board.sh("resume echo").ok();
    board.sh("echo say hi").ok();
    read(&board, "").fails(4, "paused");
    board.sh("resume").ok();
    read(&board, "").ok();
}

#[test]
fn a_pause_works_while_the_daemon_is_down_and_starts_none() {
    let board = lab();
    board.sh("daemon stop").ok();
    board.sh("pause lba").fails(2, "no plugin named");
    board.sh("pause lab").ok();
    board.sh("daemon status").fails(6, "not running");
    read(&board, "").fails(4, "paused");
    board.sh("echo say hi").ok();
    assert_eq!(newest(&board, "--command 'policy edit'")["args"]["instances"]["lab"]["paused"], true);

    let fresh = Board::new();
    fresh.sh("pause").ok();
    fresh.sh("echo say hi").fails(4, "paused");
}

#[test]
fn resuming_replays_no_timer_that_came_due() {
    let board = lab();
    write(&board, "await host.timers.after('t', '3s', 'write', { script: `await host.emit('late', 1)` })").ok();
    board.sh("pause").ok();
    eventually("it has come due", || !board.audit("--caller timer").is_empty());
    board.sh("resume").ok();
    assert_eq!(write(&board, "return host.timers.cancel('t')").json(), false);
    assert_eq!(newest(&board, "--caller timer")["outcome"], "skipped");
    assert_eq!(board.sh("events --json").ok(), "");
}

#[test]
fn a_damaged_policy_does_not_keep_a_pause_from_ending_calls() {
    let board = lab();
    let running = start(&board, &["lab", "read", "await until('never')"], "never");
    board.write("state/policy.json", "{");
    board.sh("pause").fails(3, "everything was stopped");
    finish(running).fails(4, "stopped");
}
