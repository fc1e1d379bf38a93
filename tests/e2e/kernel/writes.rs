//! Dry runs, idempotency keys, and what an exit status says about writes.

use serde_json::json;

use super::{finish, lab, newest, read, start, write};
use crate::harness::{Board, Run};

const COUNT: &str = "const n = (await host.storage.get('n')) + 1; await host.storage.set('n', n);";

fn keyed(board: &Board, key: &str, script: &str) -> Run {
    board.run(&["lab", "write", script, "--json", "--idempotency-key", key])
}

#[test]
fn a_dry_run_sees_its_own_changes_and_leaves_none() {
    let board = lab();
    write(&board, "await host.storage.set('old', 1); await host.timers.after('kept', '1h', 'read', {})").ok();
    let script = "await host.storage.set('new', 2); await host.storage.delete('old'); await host.emit('e', 1);
        await host.timers.after('t', '1h', 'read', {}); await host.timers.cancel('kept');
        return [await host.storage.get('new'), await host.storage.list('')]";
    assert_eq!(board.run(&["lab", "write", script, "--dry-run"]).json(), json!([2, ["new"]]));
    assert_eq!(newest(&board, "")["dryRun"], true);
    assert!(board.sh("echo announce hi --dry-run").stderr.contains("nothing was changed"));

    let look = "return [await host.storage.list(''), await host.timers.cancel('t'), await host.timers.cancel('kept')]";
    assert_eq!(write(&board, look).json(), json!([["old"], false, true]));
    assert_eq!(board.sh("events --json").ok(), "");
}

#[test]
fn a_key_gives_the_first_result_after_a_crash_too_and_only_for_the_same_arguments() {
    let (board, script) = (lab(), format!("{COUNT} return n"));
    assert_eq!(keyed(&board, "a", &script).json(), 1);
    board.kill_daemon();
    assert_eq!(keyed(&board, "a", &script).json(), 1);
    assert_eq!(newest(&board, "")["outcome"], "skipped");
    keyed(&board, "a", "return 0").fails(2, "other arguments");
    assert_eq!(keyed(&board, "b", &script).json(), 2);

    let mut other = board.command(&["lab", "write", &script, "--idempotency-key", "a"]);
    assert_eq!(Run::of(other.env("SWITCHBOARD_CALLER", "another agent")).json(), 3);
}

#[test]
fn racing_calls_with_one_key_run_once() {
    let (board, script) = (lab(), format!("{COUNT} await host.timers.sleep(200); return n"));
    let calls: Vec<_> =
        (0..5).map(|_| board.command(&["lab", "write", &script, "--idempotency-key", "a"]).spawn().unwrap()).collect();
    calls.into_iter().for_each(|call| assert_eq!(finish(call).json(), 1));
}

#[test]
fn a_key_is_free_again_after_a_failure_that_wrote_nothing_or_when_it_expires() {
    let board = lab();
    let script = format!("{COUNT} if (n == 1) throw new Error('not yet'); return n");
    keyed(&board, "a", &script).fails(1, "not yet");
    assert_eq!(keyed(&board, "a", &script).json(), 2);

    let wrote = format!("{COUNT} await host.emit('e', n); throw new Error(`run ${{n}}`)");
    assert_eq!(keyed(&board, "b", &wrote).fails(1, "run 3").error()["writesDone"], 1);
    keyed(&board, "b", &wrote).fails(1, "run 3");

    board.sh("settings set idempotency-expiry 1s").ok();
    assert_eq!(keyed(&board, "c", &script).json(), 4);
    crate::harness::eventually("the key has expired", || keyed(&board, "c", &script).json() == 5);
}

#[test]
fn a_write_that_a_crash_cut_off_exits_7_shows_as_unknown_and_is_not_run_again() {
    let (board, script) = (lab(), "await until('never')");
    let writing = start(&board, &["lab", "write", script, "--idempotency-key", "a"], "never");
    let reading = start(&board, &["lab", "read", "await until('ever')"], "ever");
    assert_eq!(newest(&board, "--writes")["outcome"], "pending");
    board.kill_daemon();
    assert_eq!([finish(writing).status, finish(reading).status], [7, 6]);
    assert_eq!(newest(&board, "--writes")["outcome"], "unknown");
    keyed(&board, "a", script).fails(7, "may have taken effect");
    board.sh("audit verify").ok();
}

#[test]
fn running_out_of_time_exits_5_before_a_write_and_7_after_one() {
    let board = lab();
    read(&board, "").ok();
    let late = |script: &str| {
        board.run(&["lab", "write", &format!("{script}; await until('never')"), "--json", "--timeout", "2s"])
    };
    assert_eq!(late("").fails(5, "--timeout").error()["retryable"], true);
    let error = late("await host.emit('e', 1)").fails(7, "already written").error();
    assert_eq!([&error["retryable"], &error["writesDone"]], [&json!(false), &json!(1)]);
}

#[test]
fn a_call_that_waited_for_its_key_does_not_run_in_an_instance_removed_meanwhile() {
    let board = lab();
    board.sh("instance add lab work").ok();
    let script = "if (await host.storage.get('first')) await until('never'); await host.emit('ran', 1)";
    board.run(&["lab@work", "write", "await host.storage.set('first', true)"]).ok();
    let call = || board.command(&["lab@work", "write", script, "--idempotency-key", "a"]).spawn().unwrap();
    let calls = [call(), call()];
    crate::harness::eventually("one is running", || board.sh("logs lab@work").ok().contains("waiting for never"));
    board.run(&["lab@work", "write", script, "--idempotency-key", "a", "--timeout", "200ms"]).fails(5, "--timeout");
    board.sh("instance remove lab work").ok();
    assert!(calls.map(finish).iter().all(|run| run.status != 0));
    assert_eq!(board.sh("events --json").ok(), "");
}
