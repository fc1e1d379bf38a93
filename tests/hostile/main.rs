//! A worker that has broken out of its engine and writes raw bytes to its sockets gains nothing.
//!
//! The kernel starts its own executable as each worker. So this program is the tests, a daemon around the
//! real kernel, and that daemon's workers. The CLI is the real one.
#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../e2e/harness.rs"]
mod harness;
mod worker;

use harness::{Board, eventually};
use serde_json::json;
use switchboard_broker::{
    Backend, Kernel, Listener, Wiring,
    home::{Home, LockFile},
};

const DAEMON: &str = "__daemon";

/// A command of the stand-in worker, and the exit status and message that its caller gets.
const CASES: &[(&str, i32, &str)] = &[
    ("forge-a-handle", 3, "has ended"),
    ("reuse-a-dead-handle", 3, "has ended"),
    ("use-another-workers-handle", 3, "has ended"),
    ("use-the-wrong-capabilitys-handle", 3, "not one for `storage`"),
    ("use-an-undeclared-capability", 3, "does not declare"),
    ("store-broken-json", 2, "not valid JSON"),
    ("send-garbage", 5, "broke the protocol"),
    ("announce-an-oversized-frame", 5, "past the limit"),
    ("flood-without-reading", 5, "requests at once"),
    ("answer-with-garbage", 5, "broke the protocol"),
    ("answer-with-broken-json", 1, "not valid JSON"),
    ("close-the-host-channel", 5, "closed its channel"),
    ("overflow-the-deadline", 5, "broke the protocol"),
    ("ask-for-the-longest-deadline", 5, "--timeout"),
];

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some(switchboard_caps::worker::ROLE) => return worker::run(),
        Some(DAEMON) => return run_daemon(),
        _ => {}
    }
    let board = Board::new();
    let mut daemon = board.program(std::env::current_exe().unwrap()).arg(DAEMON).spawn().unwrap();
    eventually("the daemon answers", || board.sh("daemon status").status == 0);
    ["hostile", "honest"].into_iter().for_each(|name| install(&board, name));
    board.sh("honest store").ok();
    board.sh("hostile keep-the-handle").ok();
    let honest_worker = board.status()["workers"][0].clone();

    // The other worker's handle is alive all the while.
    let mut lender = board.command(&["honest", "lend-the-handle"]).spawn().unwrap();
    let lent = || board.sh("logs honest").ok().split_once("lent ").map(|(_, handle)| handle.trim().to_owned());
    eventually("the handle is lent", || lent().is_some());

    for (command, status, message) in CASES {
        let timeout = if *message == "--timeout" { "1s" } else { "60s" };
        board.run(&["hostile", command, "--handle", &lent().unwrap(), "--timeout", timeout]).fails(*status, message);
        assert_eq!(board.sh("hostile stored").json(), json!([]));
        assert_eq!(board.sh("honest stored").json(), json!(["own"]));
        assert_eq!(board.status()["workers"][0], honest_worker);
        println!("test hostile::{} ... ok", command.replace('-', "_"));
    }
    board.sh("hostile store").ok();
    assert_eq!(board.sh("hostile stored").json(), json!(["own"]));
    board.sh("audit verify").ok();

    lender.kill().unwrap();
    lender.wait().unwrap();
    drop(board);
    assert!(daemon.wait().unwrap().success());
    println!("{} passed, 0 failed", CASES.len());
}

fn install(board: &Board, name: &str) {
    let command =
        json!({ "write": false, "input": { "type": "object", "properties": { "handle": { "type": "string" } } } });
    let names = CASES.iter().map(|(name, ..)| *name).chain(["store", "stored", "keep-the-handle", "lend-the-handle"]);
    let commands: serde_json::Map<_, _> = names.map(|name| (name.to_owned(), command.clone())).collect();
    board.install(
        json!({ "name": name, "capabilities": ["storage", "timers"], "commands": commands }),
        "export default {}",
    );
}

fn run_daemon() {
    let home = Home::locate().unwrap();
    let lock = Box::leak(Box::new(LockFile::create(&home).unwrap()));
    assert!(lock.become_daemon());
    let wiring = Wiring {
        providers: [].into(),
        reference_plugin: None,
        secrets: Backend::File,
        port: None,
        clock: Default::default(),
        trace: None,
        notify: Box::new(|_| {}),
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let listener = Listener::bind(Kernel::open(home, wiring).await.unwrap(), lock, u64::MAX).unwrap();
        listener.accept().await;
        listener.close().await;
    });
}
