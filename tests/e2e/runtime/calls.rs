//! How a call ends, and what ends with it.

use serde_json::json;

use super::{assert_logged, call, plugin, result_of, worker_pid};
use crate::harness::{eventually, is_alive};

const FOREVER: &str = "await new Promise(() => {})";

#[test]
fn whatever_is_thrown_fails_the_call_and_spares_the_worker() {
    let board = plugin(&[
        ("count", "return kept = (kept ?? 0) + 1"),
        ("text", "throw 'plain text'"),
        ("data", "throw { status: 418 }"),
        ("coded", "throw Object.assign(new Error('no such file'), { code: 'denied' })"),
        ("hostile", "throw { get message() { throw 1 } }"),
        ("rejection", "Promise.reject(new Error('unhandled')); return 1"),
        ("timer", &format!("setTimeout(() => {{ throw new Error('in a timer') }}); {FOREVER}")),
        ("microtask", "queueMicrotask(() => { throw new Error('in a microtask') })"),
        ("recursion", "const down = () => down() + 1; down()"),
    ]);
    call(&board, "count").ok();
    let cases = [
        ("text", "plain text"),
        ("data", r#"{"status":418}"#),
        ("coded", "no such file"),
        ("hostile", "the plugin threw a value that cannot be shown"),
        ("rejection", "unhandled"),
        ("timer", "in a timer"),
        ("microtask", "in a microtask"),
        ("recursion", "Maximum call stack size exceeded"),
    ];
    for (command, message) in cases {
        let error = call(&board, command).error();
        assert_eq!((&error["code"], &error["message"]), (&json!("failed"), &json!(message)));
    }
    assert_eq!(call(&board, "count").json(), 2);
}

#[test]
fn a_rejection_that_is_handled_in_the_same_turn_is_no_failure() {
    let body = "const late = Promise.reject(new Error('handled')); await null; return late.catch((e) => e.message)";
    assert_eq!(result_of(body), "handled");
}

#[test]
fn an_uncaught_error_fails_only_the_call_that_caused_it() {
    let board = plugin(&[
        ("culprit", &format!("new Promise((go) => kept = go).then(() => {{ throw new Error('mine') }}); {FOREVER}")),
        ("bystander", "while (!kept) await host.timers.sleep(5); kept(); await host.timers.sleep(5); return 'fine'"),
    ]);
    std::thread::scope(|scope| {
        let culprit = scope.spawn(|| call(&board, "culprit"));
        assert_eq!(call(&board, "bystander").json(), "fine");
        culprit.join().unwrap().fails(1, "mine");
    });
}

#[test]
fn an_error_left_by_an_ended_call_is_only_logged() {
    let board = plugin(&[
        ("leave", "new Promise((go) => kept = go).then(() => { throw new Error('left behind') })"),
        ("next", "kept(); await host.timers.sleep(5); return 'fine'"),
    ]);
    call(&board, "leave").ok();
    assert_eq!(call(&board, "next").json(), "fine");
    assert_logged(&board, "left behind");
}

#[test]
fn timers_run_during_a_call_and_stop_with_the_last_one() {
    let board = plugin(&[
        ("start", "kept = 0; await new Promise((done) => setInterval(() => ++kept === 3 && done(), 1))"),
        ("ticks", "const before = kept; await host.timers.sleep(30); return kept - before"),
    ]);
    call(&board, "start").ok();
    assert_eq!(call(&board, "ticks").json(), 0);
}

#[test]
fn a_background_loop_that_catches_everything_still_ends_with_its_call() {
    let board =
        plugin(&[("run", "(async () => { for (;;) await host.timers.sleep('1h').catch(() => {}) })(); return 1")]);
    call(&board, "run").ok();
    assert_logged(&board, "(Timers.Sleep) was dropped, because its call had ended");
    call(&board, "run").ok();
}

#[test]
fn the_stack_holds_thousands_of_frames() {
    assert_eq!(result_of("const depth = (n) => n && 1 + depth(n - 1); return depth(4000)"), 4000);
}

#[test]
fn the_console_goes_to_the_log_and_never_to_the_output() {
    let board = plugin(&[("run", "console.log('noted', { a: 1 }); return 'result'")]);
    assert_eq!(board.sh("p run").ok(), "result");
    assert_logged(&board, "noted { a: 1 }");
}

/// Alone, the cancelled call would take its worker with it, so a second call looks on.
#[test]
fn a_caller_that_leaves_aborts_the_signal() {
    let board = plugin(&[
        ("wait", &format!("kept = host.signal; console.log('waiting'); {FOREVER}")),
        ("watch", "console.log('watching'); await new Promise((go) => kept.onabort = go); return kept.reason.code"),
    ]);
    let mut caller = board.command(&["p", "wait"]).spawn().unwrap();
    assert_logged(&board, "waiting");
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| call(&board, "watch"));
        assert_logged(&board, "watching");
        caller.kill().unwrap();
        assert_eq!(watcher.join().unwrap().json(), "cancelled");
    });
    caller.wait().unwrap();
}

#[test]
fn a_looping_worker_dies_with_the_daemon() {
    let board = plugin(&[("spin", "console.log('spinning'); for (;;);")]);
    let mut caller = board.command(&["p", "spin"]).spawn().unwrap();
    assert_logged(&board, "spinning");
    let worker = worker_pid(&board);
    assert!(is_alive(worker));
    board.kill_daemon();
    eventually("the worker is gone", || !is_alive(worker));
    caller.wait().unwrap();
}
