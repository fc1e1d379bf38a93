//! Instances, their data, and what is checked when a plugin loads.

use std::fs;

use serde_json::json;

use super::{LAB, lab, lab_manifest, read, worker_pid, write};
use crate::harness::{Board, CANARY};

#[test]
fn an_instance_has_its_own_worker_storage_and_secrets_and_a_copy_of_the_policy() {
    let board = lab();
    board.set_secret("lab", "token", CANARY);
    write(&board, "await host.storage.set('k', 1)").ok();
    board.sh("policy readonly lab").ok();
    board.sh("instance add lab work").ok();

    let script = "return [await host.storage.get('k'), await host.storage.list(''), await host.secrets.get('token')]";
    assert_eq!(board.run(&["lab@work", "read", script]).json(), json!([null, [], null]));
    assert_ne!(worker_pid(&board, "lab"), worker_pid(&board, "lab@work"));
    board.sh("lab@work write ''").fails(3, "read-only");
    board.sh("policy readonly lab@work --off").ok();
    board.sh("lab@work write \"await host.storage.set('k', 2)\"").ok();
    write(&board, "").fails(3, "read-only");

    board.sh("instance remove lab work").ok();
    board.sh("lab@work read ''").fails(2, "no instance");
    board.sh("instance add lab work").ok();
    assert_eq!(board.run(&["lab@work", "read", script]).json(), json!([null, [], null]));
}

#[test]
fn an_undeclared_capability_is_refused_and_a_host_capability_installs_disabled() {
    let board = Board::new();
    let mut manifest = lab_manifest();
    manifest["capabilities"] = json!(["storage", "macos"]);
    board.install(manifest, LAB);
    read(&board, "").fails(4, "switchboard enable lab");
    board.sh("enable lab").ok();
    read(&board, "return host.storage.get('k')").ok();
    write(&board, "return host.emit('e', 1)").fails(3, "does not declare the `emit` capability");
}

#[test]
fn changed_files_do_not_run() {
    let board = lab();
    read(&board, "").ok();
    board.sh("daemon stop").ok();
    for package in fs::read_dir(board.home().join("packages")).unwrap().map(|it| it.unwrap().path()) {
        let mut bytes = fs::read(&package).unwrap();
        if let Some(at) = memchr::memmem::find(&bytes, b"waiting for") {
            bytes[at] = b'W';
            fs::write(package, bytes).unwrap();
        }
    }
    read(&board, "").fails(3, "no longer match the digest");
    board.sh("echo say hi").ok();
}

#[test]
fn a_damaged_record_refuses_that_plugin_alone_until_it_is_purged() {
    let board = lab();
    board.sh("daemon stop").ok();
    board.write("state/plugins/lab.json", "{");
    read(&board, "").fails(3, "lab.json is damaged");
    board.sh("echo say hi").ok();
    board.sh("uninstall lab --purge").ok();
    board.install(lab_manifest(), LAB);
    read(&board, "").ok();
}

#[test]
fn storage_stops_at_its_quota_and_can_then_be_emptied() {
    let board = lab();
    board.sh("settings set storage-size 4KiB").ok();
    write(&board, "await host.storage.set('a', 'x'.repeat(3000))").ok();
    board.sh("daemon stop").ok();
    write(&board, "await host.storage.set('b', 'x'.repeat(3000))").fails(5, "storage-size limit of 4 KiB");
    write(&board, "await host.storage.delete('a'); await host.storage.set('b', 'x'.repeat(3000))").ok();
}
