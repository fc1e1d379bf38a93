//! Starting, replacing and stopping the daemon.

use std::{
    collections::HashSet,
    fs::{self, File},
    os::unix::{fs::MetadataExt, net::UnixListener},
    time::{Duration, SystemTime},
};

use serde_json::json;

use super::{finish, lab, start, worker_pid};
use crate::harness::{Board, EXECUTABLE, Run, eventually, is_alive};

#[test]
fn fifty_first_calls_start_one_daemon() {
    let board = Board::new();
    let calls: Vec<_> = (0..50).map(|n| board.command(&["echo", "say", &n.to_string()]).spawn().unwrap()).collect();
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(finish(call).json(), json!({ "text": n.to_string() }));
    }
    let log = fs::read_to_string(board.home().join("daemon.log")).unwrap();
    assert_eq!(log.matches("is listening").count(), 1, "{log}");
    assert!(log.contains("secrets are not encrypted"));
    let ids: HashSet<_> = board.audit("--limit 100").iter().map(|record| record["id"].as_u64()).collect();
    assert_eq!(ids.len(), 50);
}

#[test]
fn status_and_stop_start_nothing() {
    let board = Board::new();
    board.sh("daemon status").fails(6, "not running");
    board.sh("daemon stop").ok();
    assert!(!board.home().exists());

    board.sh("daemon start").ok();
    board.sh("echo say hi").ok();
    let pids = [board.status()["pid"].as_i64().unwrap(), worker_pid(&board, "echo").unwrap()];
    board.sh("daemon run").fails(1, "already running");
    board.sh("daemon stop").ok();
    eventually("the daemon and its worker are gone", || !pids.into_iter().any(is_alive));
    assert!(!board.path("state.sock").exists());
}

#[test]
fn it_runs_in_the_foreground_until_it_is_stopped() {
    let board = Board::new();
    let daemon = board.command(&["daemon", "run"]).spawn().unwrap();
    eventually("it answers", || board.sh("daemon status").status == 0);
    assert_eq!(board.status()["pid"], daemon.id());
    board.sh("daemon stop").ok();
    let ended = finish(daemon);
    assert!(ended.status == 0 && ended.stderr.contains("is listening"), "{ended:?}");
}

#[test]
fn the_socket_and_the_state_are_for_their_user_only() {
    let board = Board::new();
    fs::create_dir(board.home()).unwrap();
    board.sh("echo say hi").ok();
    let mode = |name| fs::metadata(board.path(name)).unwrap().mode() & 0o777;
    assert_eq!([mode("state"), mode("state.sock"), mode("state/policy.json")], [0o700, 0o600, 0o600]);
}

#[test]
fn a_state_path_too_long_for_a_socket_works() {
    let board = Board::with_home(&format!("{0}/{0}/state", "long name ".repeat(12)));
    assert_eq!(board.sh("echo say hi").json(), json!({ "text": "hi" }));
    assert_eq!(board.sh("whoami --json").json()["operator"], true);
}

#[test]
fn the_daemon_keeps_none_of_its_starters_pipes_open() {
    let board = Board::new();
    // Reading the output to its end waits for every copy of the pipe to close.
    let run = Run::of(board.program("sh").args(["-c", r#""$0" echo say hi 7>&1 8>&2"#, EXECUTABLE]));
    assert_eq!(run.json(), json!({ "text": "hi" }));
}

#[test]
fn a_newer_executable_replaces_the_daemon_once_its_calls_end_and_an_older_one_does_not() {
    let board = lab();
    let newer = board.path("newer");
    // Copied by another process: a descriptor open for writing here could leak into another test's child.
    Run::of(board.program("cp").arg(EXECUTABLE).arg(&newer)).ok();
    File::open(&newer).unwrap().set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    let old = board.status()["pid"].clone();
    let script = "console.log('waiting for time'); await host.timers.sleep(1500); return 'finished'";
    let running = start(&board, &["lab", "write", script], "time");

    assert_eq!(Run::of(board.program(&newer).args(["echo", "say", "hi"])).json(), json!({ "text": "hi" }));
    assert_eq!(finish(running).ok(), "finished");
    let new = board.status()["pid"].clone();
    assert_ne!(new, old);
    board.sh("echo say hi").ok();
    assert_eq!(board.status()["pid"], new);
}

#[test]
fn a_cli_that_cannot_find_the_socket_says_so_and_displaces_nothing() {
    let board = Board::new();
    board.sh("daemon start").ok();
    let pid = board.status()["pid"].clone();
    let mut blocked = board.command(&["echo", "say", "hi"]);
    Run::of(blocked.env("SWITCHBOARD_SOCKET", board.path("hidden.sock"))).fails(6, "sandbox").fails(6, "hidden.sock");
    assert_eq!(board.status()["pid"], pid);
}

#[test]
fn a_deleted_socket_is_made_again_by_the_same_daemon() {
    let board = Board::new();
    board.sh("daemon start").ok();
    let pid = board.status()["pid"].clone();
    fs::remove_file(board.path("state.sock")).unwrap();
    board.sh("echo say hi").ok();
    assert_eq!(board.status()["pid"], pid);
}

#[test]
fn a_daemon_whose_state_was_deleted_makes_way() {
    let board = Board::new();
    board.sh("echo remember a 1").ok();
    let pid = board.status()["pid"].as_i64().unwrap();
    fs::remove_dir_all(board.home()).unwrap();
    assert_eq!(board.sh("echo recall a").json(), json!({ "value": null }));
    eventually("the first daemon is gone", || !is_alive(pid));
}

#[test]
fn something_else_at_the_sockets_path_is_left_alone() {
    let board = Board::new();
    board.write("state.sock", "notes");
    board.sh("echo say hi").fails(6, "not a socket");
    assert_eq!(fs::read_to_string(board.path("state.sock")).unwrap(), "notes");

    fs::remove_file(board.path("state.sock")).unwrap();
    drop(UnixListener::bind(board.path("state.sock")).unwrap());
    board.sh("echo say hi").ok();
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let board = Board::new();
    board.write("state/format", "2\n");
    for line in ["echo say hi", "daemon run", "audit", "pause"] {
        board.sh(line).fails(6, "has format 2");
    }
    assert_eq!(fs::read_dir(board.home()).unwrap().count(), 1);

    board.write("state/format", "1\n");
    board.write("state/policy.json", "{}");
    board.sh("daemon start").ok();
}

#[test]
fn doctor_names_each_fault_with_its_fix() {
    let board = Board::new();
    board.install(
        json!({ "name": "p", "capabilities": ["secrets"], "secrets": { "token": { "description": "A token" } },
        "commands": { "c": {} } }),
        "export default { commands: { c() {} } }",
    );
    let findings = board.sh("doctor --json").lines();
    let find = |check: &str| findings.iter().find(|it| it["check"] == check).unwrap();
    assert_eq!(find("secret")["fix"], "switchboard secrets set p token");
    assert!(find("jail")["detail"].as_str().unwrap().to_lowercase().contains(if cfg!(target_os = "linux") {
        "seccomp"
    } else {
        "seatbelt"
    }));

    board.write("state/policy.json", "{\n  oops");
    let run = board.sh("doctor");
    assert!(run.fails(1, "1 problem").stdout.contains("line 2"), "{run:?}");
}

#[test]
fn install_writes_a_service_and_uninstall_removes_it() {
    let board = Board::new();
    let linux = cfg!(target_os = "linux");
    let file = board.path(if linux {
        ".config/systemd/user/switchboard.service"
    } else {
        "Library/LaunchAgents/switchboard.plist"
    });
    assert!(board.sh("daemon install").ok().contains(if linux { "systemctl" } else { "launchctl" }));
    let service = fs::read_to_string(&file).unwrap();
    assert!(service.contains(EXECUTABLE) && service.contains(board.home().to_str().unwrap()), "{service}");
    board.sh("daemon uninstall").ok();
    assert!(!file.exists());
}

#[test]
fn a_folder_with_other_things_in_it_keeps_them() {
    let board = Board::new();
    let kept = board.write("state/packages/README.md", "mine");
    board.sh("uninstall echo --purge").ok();
    assert_eq!(fs::read_dir(board.path("state/packages")).unwrap().count(), 1);
    assert!(kept.exists());
}
