//! Every way of running out of memory names the limit.

use super::{call, plugin};

#[test]
fn running_out_of_memory_names_the_limit_and_the_next_call_works() {
    let gluttons = [
        ("objects", "for (const all = []; ; ) all.push({ at: all.length })"),
        ("buffers", "for (const all = []; ; ) all.push(new Uint8Array(1e6).fill(1))"),
        ("at_once", "return new Uint8Array(1e9).length"),
        ("catching", "for (const all = []; ; ) try { all.push(new Array(1e4).fill(1)) } catch {}"),
        ("promises", "for (const all = []; ; await null) all.push(new Array(1e4).fill(1))"),
        ("stacks", "for (;;) new Error('x'.repeat(1e5)).stack"),
        ("requests", "const text = 'x'.repeat(1e6); for (;;) host.storage.set('key', text)"),
    ];
    let board = plugin(&[&gluttons[..], &[("modest", "return new Uint8Array(16e6).fill(1).length")]].concat());
    board.sh("settings set worker-memory 64MiB").ok();
    for (command, _) in gluttons {
        call(&board, command).fails(5, "the worker-memory limit of 64 MiB");
        assert_eq!(call(&board, "modest").json(), 16_000_000);
    }
}

#[test]
fn reading_thousands_of_stacks_stays_within_a_small_limit() {
    let board = plugin(&[("run", "for (let n = 0; n < 5000; n++) new Error('x').stack")]);
    board.sh("settings set worker-memory 64MiB").ok();
    call(&board, "run").ok();
}

#[cfg(target_os = "linux")]
#[test]
fn the_system_holds_the_worker_to_its_limits() {
    let board = plugin(&[("run", "")]);
    call(&board, "run").ok();
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", super::worker_pid(&board))).unwrap();
    let words = [read("limits"), read("status")].concat().split_whitespace().collect::<Vec<_>>().join(" ");
    let zeroed = ["file size", "core file size", "processes", "open files", "locked memory"];
    for limit in zeroed {
        assert!(words.contains(&format!("Max {limit} 0 0 ")), "{limit}: {words}");
    }
    assert!(words.contains("NoNewPrivs: 1 Seccomp: 2"), "{words}");
}
