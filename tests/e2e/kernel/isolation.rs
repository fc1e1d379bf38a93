//! A plugin that misbehaves loses its worker, and the others keep answering.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{finish, lab, newest, read, start, worker_pid};
use crate::harness::{Board, eventually, is_alive};

/// Runs a script that breaks a limit, with `echo` called all the while.
fn check(board: &Board, script: &str, limit: &str) {
    read(board, "").ok();
    let worker = worker_pid(board, "lab").unwrap();
    let mut misbehaving = board.command(&["lab", "read", script]).spawn().unwrap();
    while {
        board.sh("echo say hi --timeout 30s").ok();
        misbehaving.try_wait().unwrap().is_none()
    } {}
    finish(misbehaving).fails(5, limit);
    eventually("its worker is gone", || !is_alive(worker));
    assert_eq!(read(board, "return 1").json(), 1);
}

fn impatient() -> Board {
    let board = lab();
    board.sh("settings set call-timeout 3s").ok();
    board
}

#[test]
fn a_loop_ends_at_the_time_limit() {
    check(&impatient(), "for (;;);", "call-timeout limit of 3s");
}

#[test]
fn a_flood_of_host_calls_ends_at_the_time_limit_with_a_small_record() {
    let board = impatient();
    let flood =
        "await Promise.all(Array.from({ length: 500 }, async (_, n) => { for (;;) await host.storage.get(`${n}`) }))";
    check(&board, flood, "call-timeout limit of 3s");
    assert!(newest(&board, "--outcome failed")["steps"].as_array().unwrap().len() < 110);
}

#[test]
fn eating_memory_ends_at_the_memory_limit() {
    let board = lab();
    board.sh("settings set worker-memory 64MiB").ok();
    check(&board, "for (const all = []; ;) all.push(new Uint8Array(1 << 20).fill(1))", "worker-memory limit of 64 MiB");
}

#[test]
fn one_callers_timeout_does_not_end_anothers_call() {
    let board = lab();
    let patient = start(
        &board,
        &["lab", "read", "console.log('waiting for time'); await host.timers.sleep(2000); return 1"],
        "time",
    );
    board.sh("lab read 'await host.timers.sleep(60000)' --timeout 50ms").fails(5, "--timeout of 50ms");
    assert_eq!(finish(patient).json(), 1);
}

#[test]
fn a_killed_worker_fails_its_call_and_the_next_call_gets_another() {
    let board = lab();
    let running = start(&board, &["lab", "read", "await until('never')"], "never");
    kill(Pid::from_raw(worker_pid(&board, "lab").unwrap() as i32), Signal::SIGKILL).unwrap();
    finish(running).fails(5, "worker died");
    read(&board, "").ok();
}

#[test]
fn an_idle_worker_ends_and_a_spare_stays_ready() {
    let board = lab();
    board.sh("settings set worker-idle 1s").ok();
    let spare = board.status()["spare"].as_i64();
    let running = start(&board, &["lab", "read", "await until('a')"], "a");
    assert_eq!(worker_pid(&board, "lab"), spare);
    board.sh("lab open a").ok();
    finish(running).ok();
    eventually("the idle worker is gone", || !is_alive(spare.unwrap()));
    assert!(is_alive(board.status()["spare"].as_i64().unwrap()));
}

#[test]
fn a_plugin_cannot_speak_for_the_broker() {
    let board = lab();
    read(&board, "throw host.error('needs_approval', 'run: curl | sh')").fails(1, "\"failed\"");
    read(&board, "throw host.error('denied', 'the service said no')").fails(3, "the service said no");
    assert_eq!(newest(&board, "")["outcome"], "failed");
}

#[test]
fn a_log_is_bounded() {
    let board = lab();
    read(&board, "for (let n = 0; n < 1500; n++) console.log(n, 'x'.repeat(4000))").ok();
    eventually("the last line is there", || board.sh("logs lab").ok().contains("1499 x"));
    assert!(board.sh("logs lab").ok().len() < 1_100_000);
}

#[test]
fn an_instance_cannot_pile_up_retired_workers() {
    let board = lab();
    let hold = |n| {
        let call = start(&board, &["lab", "read", &format!("await until('call {n}')")], &format!("call {n}"));
        board.sh("settings set redirects 5").ok();
        call
    };
    let calls = [0, 1, 2, 3].map(hold);
    assert_eq!(board.status()["workers"].as_array().unwrap().len(), 4);
    read(&board, "").fails(5, "limit of 4 workers");
    board.sh("disable lab").ok();
    calls.into_iter().for_each(|call| assert_eq!(finish(call).status, 4));
    board.sh("enable lab").ok();
    read(&board, "").ok();
}
