//! Installing from a large signed index, and how that grows with the index.

use std::time::Duration;

use serde_json::json;
use switchboard_caps::settings::Settings;
use switchboard_registry_tools::{Entry, Plugin, Publisher, SecretKey};

use crate::{
    harness::Board,
    measure::{Goal, medians, peer, report, time},
};

const RUNS: usize = 30;

pub fn run() {
    let (usual, larger) = (board_with(10_000), board_with(100_000));
    let mut bare = usual.program(peer("true"));
    let figures = medians(RUNS, || install(&usual), || time(&mut bare));
    report("install from an index of 10,000", figures, "ms", "true", Goal::AtMost(200.0));
    let figures = medians(RUNS / 3, || install(&larger), || install(&usual));
    report("install from an index of 100,000", figures, "ms", "an index of 10,000", Goal::AtMost(10.0));
}

/// The whole command: verifying the index, the package, the preview and the daemon's flushed writes.
fn install(board: &Board) -> f64 {
    let elapsed = time(&mut board.command(&["install", "notes", "--yes"]));
    board.sh("uninstall notes --purge").ok();
    elapsed
}

/// One real plugin in a directory registry, among entries of the same size under other names.
fn board_with(entries: usize) -> Board {
    let (board, limit) = (Board::new(), Settings::default().package_size);
    let manifest = json!({
        "name": "notes",
        "description": "Find, read, add and change the notes in a notebook",
        "capabilities": ["fetch", "secrets", "storage"],
        "network": ["notes.example"],
        "credentials": [{ "hosts": ["api.notes.example"], "header": "Authorization", "value": "Bearer {token}" }],
        "commands": { "find": { "write": false }, "add": {}, "change": {}, "delete": {} },
    });
    let plugin = Plugin::read(&board.write_plugin(manifest, "export default { commands: {} }"), &limit).unwrap();
    board.sh("registry keygen key").ok();
    let mut publisher = Publisher::open(&board.path("shop"), SecretKey::read(&board.path("key")).unwrap()).unwrap();
    let entry = publisher.publish(&plugin, &limit).unwrap();
    for number in 1..entries {
        publisher.list(Entry { name: format!("plugin-{number}").parse().unwrap(), ..entry.clone() });
    }
    publisher.commit(Duration::from_hours(1)).unwrap();
    board.sh("registry add shop shop --key key.pub").ok();
    board
}
