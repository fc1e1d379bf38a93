//! The life of a local MCP server: adding it, starting it, and seeing it gone.

use std::{fs, os::unix::fs::PermissionsExt};

use nix::unistd::{Pid, getpgid};
use serde_json::json;

use crate::{
    harness::{Board, CANARY, Run, eventually},
    mcp_server::{OnProbe, StandIn, tool},
};

fn stand_in() -> (Board, StandIn) {
    (Board::new(), StandIn::new([tool("look", true), tool("crash", true)]))
}

#[test]
fn a_server_passes_the_preview_and_does_not_start_before_enable() {
    let (board, server) = stand_in();
    let command = server.stdio(&board);
    let preview = board.sh(&format!("mcp add s -- {command}"));
    let shown = format!("{}{}", preview.fails(4, "").stdout, preview.stderr);
    assert!(shown.contains("your rights") && shown.contains("server.sh"), "{shown}");
    board.sh("s look").fails(2, "");

    board.sh(&format!("mcp add s --yes -- {command}")).ok();
    board.sh("s look").fails(4, "enable s");
    board.sh("update s --yes").ok();
    board.sh("s --help").ok();
    assert_eq!(server.starts(), 0);
    board.sh("enable s").ok();
    assert_eq!(board.sh("s look").ok(), "look ran");
}

#[test]
fn bad_input_to_add_is_refused() {
    let board = Board::new();
    board.sh("mcp add s --yes").fails(2, "--url");
    board.sh("mcp add s --yes --cwd missing -- sh").fails(2, "missing");
    board.sh("mcp add s --yes --env NAME -- sh").fails(2, "NAME=");
    board.sh("mcp add s --yes --url ftp://mcp.example/").fails(2, "http");
    board.sh("mcp add s --yes --url https://me:pw@mcp.example/").fails(2, "password");
    board.sh("mcp add s --yes --url https://mcp.example/ --header Token").fails(2, "Name: value");
    board.sh("mcp add s --yes --url https://mcp.example/ --header 'Mcp-Name: x'").fails(2, "protocol");
    board.sh("mcp add s --yes --secret-env TOKEN=x -- sh").fails(2, "only the variable's name");
}

#[test]
fn one_warm_server_takes_all_calls_in_a_group_of_its_own() {
    let (board, server) = stand_in();
    server.enabled(&board);
    board.sh("daemon stop").ok();
    server.wait_until_gone();
    board.sh("daemon start").ok();
    let calls: Vec<_> = (0..8).map(|_| board.command(&["s", "look"]).spawn().unwrap()).collect();
    for call in calls {
        assert_eq!(Run::from(call.wait_with_output().unwrap()).ok(), "look ran");
    }
    assert_eq!(server.starts(), 2);
    let pid = Pid::from_raw(server.pids()[0] as i32);
    assert_eq!(getpgid(Some(pid)), Ok(pid));
}

#[test]
fn it_gets_its_own_variables_and_secrets_and_none_of_the_daemons() {
    let (board, server) = stand_in();
    let board = board.with_variable("UNRELATED", "private");
    let flags = format!(r#"--env 'MODE={{"a":1}}' --env DB_PASSWORD={CANARY}-db --secret-env API_TOKEN"#);
    board.sh(&format!("mcp add s --yes {flags} -- {}", server.stdio(&board))).ok();
    board.sh("enable s").fails(4, "secrets set s API_TOKEN");
    assert_eq!(server.starts(), 0);
    board.set_secret("s", "API_TOKEN", CANARY);
    board.sh("enable s").ok();

    let variables = || fs::read_to_string(board.path("server-env.txt")).unwrap();
    for line in [r#"MODE={"a":1}"#.into(), format!("API_TOKEN={CANARY}"), format!("DB_PASSWORD={CANARY}-db")] {
        assert!(variables().lines().any(|variable| variable == line), "{line}");
    }
    assert!(!variables().contains("UNRELATED") && !variables().contains("SWITCHBOARD"));
    eventually("its stderr is logged", || board.sh("logs s").ok().contains("starting with token"));
    assert!(!board.sh("logs s").ok().contains(CANARY));

    board.set_secret("s", "API_TOKEN", &format!("{CANARY}-new"));
    board.sh("s look").ok();
    assert!(variables().contains("-new"));
    board.sh("policy cap-disable s secrets").ok();
    board.sh("s look").fails(3, "secrets");
}

#[test]
fn it_runs_in_the_folder_and_with_the_path_that_it_was_added_with() {
    let (board, server) = stand_in();
    let launcher = board.write("bin/launcher", format!("#!/bin/sh\nexec {}\n", server.stdio(&board)));
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755)).unwrap();
    let [here, project] = ["here", "project"].map(|name| {
        board.write(&format!("{name}/file"), "");
        board.path(name).canonicalize().unwrap()
    });
    board.sh("daemon start").ok();
    let path = format!("{}:{}", board.path("bin").display(), std::env::var("PATH").unwrap());
    for (name, flags, folder) in [("a", &[][..], &here), ("b", &["--cwd", "../project"], &project)] {
        let args = [&["mcp", "add", name, "--yes"], flags, &["--", "launcher"]].concat();
        Run::of(board.command(&args).env("PATH", &path).current_dir(&here)).ok();
        board.run(&["enable", name]).ok();
        assert_eq!(server.script().starts.last().unwrap()["cwd"], json!(folder));
        assert!(board.run(&[name, "--help"]).ok().contains(folder.to_str().unwrap()));
    }
}

#[test]
fn a_server_and_its_children_go_when_it_is_no_longer_wanted() {
    let (board, server) = stand_in();
    server.enabled(&board);
    board.sh("disable s").ok();
    server.wait_until_gone();
    board.sh("enable s").ok();
    board.sh("s look").ok();
    board.sh("uninstall s").ok();
    server.wait_until_gone();
}

#[test]
fn an_idle_server_goes_and_comes_back() {
    let (board, server) = stand_in();
    board.sh("settings set worker-idle 50ms").ok();
    server.enabled(&board);
    server.wait_until_gone();
    board.sh("s look").ok();
    server.wait_until_gone();
}

#[test]
fn a_server_that_ignores_sigterm_goes_when_the_broker_is_killed() {
    let (board, server) = stand_in();
    let stubborn = board.write("stubborn.sh", format!("trap '' TERM\n{}\n", server.stdio(&board)));
    board.sh(&format!("mcp add s --yes -- sh {}", stubborn.display())).ok();
    board.sh("enable s").ok();
    board.kill_daemon();
    server.wait_until_gone();
}

#[test]
fn a_crash_fails_that_call_and_the_next_one_restarts_the_server() {
    let (board, server) = stand_in();
    server.enabled(&board);
    board.sh("s crash").fails(5, "logs s");
    server.wait_until_gone();
    board.sh("s look").ok();
    server.crash();
    board.sh("s look").ok();
    assert_eq!(server.starts(), 3);
}

#[test]
fn a_write_that_the_server_dies_on_is_unknown_and_is_not_sent_again() {
    let (board, server) = (Board::new(), StandIn::new([tool("crash", false)]));
    server.enabled(&board);
    board.sh("s crash").fails(7, "check before");
    assert_eq!(server.got("tools/call").len(), 1);
}

#[test]
fn a_write_whose_server_never_came_up_is_known_not_to_have_happened() {
    let (board, server) = (Board::new(), StandIn::new([tool("change", false)]));
    server.enabled(&board);
    server.crash();
    board.write("server.sh", "echo 'cannot find module' >&2; exit 3");
    board.sh("s change").fails(5, "exit status: 3");
    assert!(board.sh("logs s").ok().contains("cannot find module"));
    board.write("server.sh", "sleep 600");
    board.sh("s change --timeout 300ms").fails(5, "");
}

#[test]
fn a_server_that_cannot_start_stays_disabled() {
    let board = Board::new();
    board.sh("mcp add s --yes -- sh -c 'exit 3'").ok();
    board.sh("enable s").fails(5, "exit status: 3");
    assert!(board.sh("info s").ok().contains("disabled"));
    assert!(board.sh("mcp add t --yes -- no-such-program").ok().contains("no-such-program` is not"));
    board.sh("enable t").fails(1, "cannot start the server `no-such-program`");
}

#[test]
fn a_current_server_gets_no_handshake() {
    let (board, server) = stand_in();
    server.enabled(&board);
    board.sh("s look").ok();
    assert!(server.got("initialize").is_empty());
    assert_eq!(server.got("tools/call")[0]["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
}

#[test]
fn an_older_server_is_probed_once_whatever_that_does_to_it() {
    for (on_probe, starts) in [(OnProbe::Refuse, 1), (OnProbe::Exit, 2), (OnProbe::Hang, 2)] {
        let (board, server) = stand_in();
        server.script().on_probe = on_probe;
        server.enabled(&board);
        assert_eq!(server.starts(), starts);
        board.sh("daemon stop").ok();
        assert_eq!(board.sh("s look").ok(), "look ran");
        assert_eq!(server.got("server/discover").len(), 1);

        server.script().on_probe = OnProbe::Answer;
        server.crash();
        assert_eq!(board.sh("s look").ok(), "look ran");
    }
}

#[test]
fn pause_ends_a_server_and_its_children_in_the_middle_of_a_call() {
    let (board, server) = (Board::new(), StandIn::new([tool("look", true), tool("hang", true)]));
    server.enabled(&board);
    let call = board.command(&["s", "hang"]).spawn().unwrap();
    eventually("the call has arrived", || !server.got("tools/call").is_empty());
    board.sh("pause").ok();
    server.wait_until_gone();
    assert_ne!(Run::from(call.wait_with_output().unwrap()).status, 0);
    assert_ne!(board.sh("s look").status, 0);
    assert_eq!(server.starts(), 1);
    board.sh("resume").ok();
    board.sh("s look").ok();
}

#[test]
fn only_a_credential_leaves_the_preview() {
    let board = Board::new();
    let loader = "NODE_OPTIONS=--require=setup0123456789abcdefgh";
    let added = board.sh(&format!("mcp add s --yes --env USE_AUTH=1 --env API_KEY={CANARY} --env {loader} -- sh"));
    let preview = added.ok();
    assert!(preview.contains("USE_AUTH=1") && preview.contains(loader), "{preview}");
    assert!(!preview.contains(CANARY) && !preview.contains("looks like a token"), "{preview}");
    assert!(board.sh("mcp add t --yes -- sh --token abcdef").ok().contains("argument 2 looks like a token"));
    board.sh("mcp add u --yes --env PIP_INDEX_URL=https://me:pw@a.example -- sh").fails(2, "--secret-env");
}

#[test]
fn the_same_command_in_another_folder_is_another_server() {
    let (board, server) = stand_in();
    let command = server.stdio(&board);
    board.sh(&format!("mcp add s --yes -- {command}")).ok();
    board.sh("enable s").ok();
    board.write("other/file", "");
    assert!(!board.sh(&format!("mcp add s --yes --cwd . -- {command}")).ok().contains("another source"));
    board.sh("s look").ok();
    assert!(board.sh(&format!("mcp add s --yes --cwd other -- {command}")).ok().contains("another source"));
    board.sh("s look").fails(4, "enable s");
}
