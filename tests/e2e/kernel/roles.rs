//! The operator and the mere caller.

use std::{
    fs,
    io::{Read, Write},
    os::unix::net::UnixListener,
    process::Command,
};

use serde_json::json;
use switchboard_caps::control::{Greeting, PROTOCOL};

use super::{lab, newest};
use crate::harness::{Board, CANARY, Run};

/// What a caller may run. `docs/security.md` has the same list.
const FOR_CALLERS: &[&str] = &[
    "agent setup",
    "approvals cancel",
    "approvals list",
    "approvals wait",
    "batch",
    "call",
    "completions",
    "daemon start",
    "daemon status",
    "info",
    "instance list",
    "list",
    "mcp serve",
    "plugin check",
    "plugin from-openapi",
    "plugin generate",
    "plugin new",
    "plugin run",
    "plugin test",
    "plugin types",
    "registry keygen",
    "registry pack",
    "registry publish",
    "registry renew",
    "registry rotate",
    "registry verify",
    "registry withdraw",
    "search",
    "settings get",
    "whoami",
];

/// A line for each of the others, valid enough to get past its parser.
const FOR_OPERATORS: &[&str] = &[
    "approvals approve 0123456789",
    "approvals deny 0123456789",
    "audit export",
    "audit list",
    "audit show 1",
    "audit summary",
    "audit usage",
    "audit verify",
    "config get lab",
    "config set lab key value",
    "config unset lab key",
    "daemon install",
    "daemon run",
    "daemon stop",
    "daemon uninstall",
    "disable lab",
    "doctor",
    "enable lab",
    "events",
    "install plugins/lab --yes",
    "instance add lab work",
    "instance remove lab work",
    "login lab",
    "logout lab",
    "logs lab",
    "mcp add server --yes -- true",
    "mcp import servers.json --yes",
    "pause",
    "policy ask lab",
    "policy cap-disable lab emit",
    "policy cap-enable lab emit",
    "policy disable lab read",
    "policy enable lab read",
    "policy explain lab read",
    "policy limit lab 1/hour",
    "policy only lab read",
    "policy readonly lab",
    "policy show",
    "registry add acme acme --key key.pub",
    "registry list",
    "registry remove acme",
    "registry search words",
    "resume",
    "secrets delete lab key",
    "secrets list",
    "secrets set lab key",
    "settings set redirects 1",
    "settings unset redirects",
    "uninstall lab",
    "update lab --yes",
];

/// Runs a line as an agent whose sandbox keeps it out of the state directory.
pub fn as_caller(board: &Board, line: &str) -> Run {
    Run::of(confine(board, board.command(&[]).args(shlex::split(line).unwrap())))
}

#[cfg(target_os = "linux")]
pub fn confine<'a>(board: &Board, command: &'a mut Command) -> &'a mut Command {
    use std::os::{fd::OwnedFd, unix::process::CommandExt};

    use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

    // Everything but the state directory: what lies beside it, and beside each of its ancestors.
    let beside = |path: &std::path::Path| {
        let siblings = path.parent().into_iter().flat_map(|parent| fs::read_dir(parent).unwrap());
        siblings.map(|entry| entry.unwrap().path()).filter(|sibling| sibling != path).collect::<Vec<_>>()
    };
    let allowed = board.home().canonicalize().unwrap().ancestors().flat_map(beside).collect::<Vec<_>>();
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V1)).unwrap().create().unwrap();
    let ruleset = ruleset.add_rules(path_beneath_rules(allowed, AccessFs::from_all(ABI::V1))).unwrap();
    let Some(ruleset) = Option::<OwnedFd>::from(ruleset) else {
        // Without Landlock, a path that nobody can write stands in for the hidden directory.
        return command.env("SWITCHBOARD_SOCKET", board.path("state.sock")).env("SWITCHBOARD_HOME", "/dev/null/state");
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            nix::sys::prctl::set_no_new_privs()?;
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&ruleset);
            nix::errno::Errno::result(nix::libc::syscall(nix::libc::SYS_landlock_restrict_self, descriptor, 0))?;
            Ok(())
        })
    }
}

#[cfg(not(target_os = "linux"))]
pub fn confine<'a>(board: &Board, command: &'a mut Command) -> &'a mut Command {
    command.env("SWITCHBOARD_SOCKET", board.path("state.sock")).env("SWITCHBOARD_HOME", "/dev/null/state")
}

/// Every built-in command without subcommands of its own, found as an agent would find it.
fn built_ins(board: &Board, under: &str) -> Vec<String> {
    let help = board.sh(&format!("{under} --help")).ok().to_owned();
    let listing = help.lines().skip_while(|line| !line.to_lowercase().ends_with("commands:")).skip(1);
    let entries = listing.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names: Vec<_> = entries.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help").collect();
    if names.is_empty() || under == "call" {
        return vec![under.to_owned()];
    }
    names.into_iter().flat_map(|name| built_ins(board, format!("{under} {name}").trim())).collect()
}

#[test]
fn every_built_in_is_refused_to_a_caller_or_is_on_the_documented_list() {
    let board = lab();
    board.sh("registry keygen key").ok();
    board.write("servers.json", r#"{ "mcpServers": { "server": { "command": "true" } } }"#);
    let documented = include_str!("../../../docs/security.md");
    let (commands, mut faults) = (built_ins(&board, ""), Vec::new());
    assert!(commands.len() >= FOR_CALLERS.len() + FOR_OPERATORS.len(), "{commands:?}");
    for command in &commands {
        if FOR_CALLERS.contains(&command.as_str()) {
            faults.extend(
                (!documented.contains(&format!("`{command}`"))).then(|| format!("{command} is not documented")),
            );
            continue;
        }
        let line = FOR_OPERATORS.iter().find(|line| format!("{line} ").starts_with(&format!("{command} ")));
        match line.map(|line| (line, as_caller(&board, line))) {
            Some((line, run)) if run.status == 3 && run.stderr.contains(&format!("switchboard {line}")) => {}
            Some((_, run)) => faults.push(format!("{command} was not refused: {run:?}")),
            None => faults.push(format!("{command} is on neither list")),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    let changes = board.audit("--limit 1000 --outcome ok");
    assert_eq!(changes.iter().map(|it| &it["command"]).collect::<Vec<_>>(), ["install"]);
}

#[test]
fn a_confined_caller_calls_plugins_and_its_attempts_are_on_the_record() {
    let board = Board::new();
    board.sh("daemon start").ok();
    assert_eq!(as_caller(&board, "echo say hello").json(), json!({ "text": "hello" }));
    assert_eq!(as_caller(&board, "whoami --json").json()["role"], "caller");
    assert_eq!(board.sh("whoami --json").json()["role"], "operator");

    as_caller(&board, "policy readonly echo --off").fails(3, "switchboard policy readonly echo --off");
    let attempt = newest(&board, "");
    assert_eq!([&attempt["kind"], &attempt["outcome"], &attempt["code"]], ["admin", "denied", "not_operator"]);
}

#[test]
fn only_an_operator_starts_the_daemon() {
    let board = Board::new();
    board.sh("daemon start").ok();
    board.sh("daemon stop").ok();
    as_caller(&board, "echo say hello").fails(6, "switchboard daemon start");
    as_caller(&board, "audit").fails(3, "needs the operator");
    board.sh("daemon status").fails(6, "not running");
}

#[test]
fn a_state_directory_of_ones_own_proves_nothing() {
    let (board, own) = (Board::new(), Board::new());
    board.sh("policy readonly echo").ok();
    own.sh("daemon start").ok();
    let mut command = own.command(&["policy", "readonly", "echo", "--off"]);
    Run::of(command.env("SWITCHBOARD_SOCKET", board.path("state.sock"))).fails(3, "is not the daemon of");
    board.sh("echo announce x").fails(3, "read-only");

    own.sh("daemon stop").ok();
    let in_own_folder = |args: &[&str]| Run::of(own.command(args).env("SWITCHBOARD_SOCKET", board.path("state.sock")));
    assert_eq!(in_own_folder(&["whoami", "--json"]).json()["role"], "caller");
    in_own_folder(&["pause"]).fails(3, "is not the daemon of");
}

#[test]
fn an_operator_sends_nothing_to_whatever_else_listens_on_the_socket() {
    let board = Board::new();
    board.sh("daemon start").ok();
    fs::rename(board.path("state.sock"), board.path("moved.sock")).unwrap();
    let listener = UnixListener::bind(board.path("state.sock")).unwrap();
    let stand_in = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket.write_all(&Greeting { protocol: PROTOCOL, built: u64::MAX, challenge: 99 }.to_bytes()).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap()
    });
    board.run_with_input(&["secrets", "set", "echo", "token"], CANARY).fails(3, "is not the daemon of");
    assert_eq!(stand_in.join().unwrap(), 0);
}
