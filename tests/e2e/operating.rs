//! The operator's everyday commands: what they accept and what they say.

use serde_json::json;

use crate::{
    harness::{Board, CANARY, EXECUTABLE, Run, eventually},
    probe::{self, Stream},
    terminal::Terminal,
};

/// A plugin that returns its settings, and says whether its secret is the one expected.
fn keeper() -> Board {
    let board = Board::new();
    let manifest = json!({
        "name": "keeper",
        "capabilities": ["fetch", "secrets"],
        "network": ["{config.host}"],
        "secrets": { "token": { "description": "The keeper's token" } },
        "config": { "type": "object", "properties": {
            "host": { "type": "string" },
            "teamId": { "type": "string", "description": "Whose it is" },
            "offset": { "type": "integer", "default": 3 },
            "tags": { "type": "array", "items": { "type": "string" } },
        } },
        "commands": { "config": { "write": false }, "token": { "write": false } },
    });
    board.install(manifest, "export default { commands: { config: (_, host) => host.config, token: (_, host) => host.secrets.get('token') } }");
    board
}

#[test]
fn list_info_and_whoami_describe_what_is_there() {
    let board = keeper();
    board.sh("disable keeper").ok();
    let list = board.sh("list");
    assert!(list.ok().lines().any(|line| line.starts_with("keeper ") && line.contains("disabled")), "{list:#?}");
    board.sh("enable keeper").ok();
    assert!(board.sh("list --json").lines().iter().all(|plugin| plugin["enabled"] == true));
    assert!(board.sh("info keeper").ok().contains("Network:       {config.host}\n"));
    assert_eq!(board.sh("info keeper --json").json()["capabilities"], json!(["fetch", "secrets"]));
    assert_eq!(board.sh("whoami --json").json()["role"], "operator");
}

#[test]
fn config_values_are_typed_by_the_schema() {
    let board = keeper();
    for line in ["team-id 007", "offset -5", "tags one"] {
        board.sh(&format!("config set keeper {line}")).ok();
    }
    assert_eq!(board.sh("keeper config").json(), json!({ "teamId": "007", "offset": -5, "tags": ["one"] }));
    assert_eq!(board.sh("config get keeper teamId").ok(), "007\n");
    board.sh("config unset keeper offset").ok();
    assert_eq!(board.sh("config get keeper --json").json()["offset"], 3);
    assert!(board.sh("config get keeper").ok().contains("Whose it is"));

    board.sh("config set keeper offset many").fails(2, "offset takes an integer");
    board.sh("config set keeper ofset 1").fails(2, "offset");
    board.sh("config get keeper host").fails(1, "host is not set");
    board.sh("config set keeper host wiki.example").fails(0, "can now connect to wiki.example");
}

#[test]
fn settings_are_set_shown_and_put_back() {
    let board = Board::new();
    board.sh("settings set call-timeout 2m").ok();
    assert_eq!(board.sh("settings get call-timeout").ok(), "2m\n");
    assert!(
        board
            .sh("settings get --json")
            .lines()
            .contains(&json!({ "key": "call-timeout", "value": "2m", "default": "1m" }))
    );
    board.sh("settings unset call-timeout").fails(0, "now 1m");
    board.sh("settings get call-timout").fails(2, "did you mean `call-timeout`?");
}

#[test]
fn a_piped_secret_loses_one_line_ending_and_nothing_else() {
    let board = keeper();
    let set = |value: &[u8]| board.run_with_input(&["secrets", "set", "keeper", "token"], value);
    assert_eq!(board.sh("secrets list keeper --json").json()["set"], false);
    for (given, stored) in
        [("bar\n", "bar"), ("\u{feff}bar\r\n", "bar"), (" a \n\n", " a \n"), ("BEGIN\nkey\nEND\n", "BEGIN\nkey\nEND")]
    {
        set(given.as_bytes()).fails(0, "not encrypted");
        assert_eq!(board.sh("keeper token").ok(), stored);
    }
    set(b"\n").fails(2, "is empty");
    set(b"\xff").fails(2, "not UTF-8");
    set(&[b'x'; 70_000]).fails(5, "64 KiB");
    assert!(
        !board.run(&["secrets", "set", "keeper", "token", CANARY]).fails(2, "command line").stderr.contains(CANARY)
    );
    assert_eq!(board.sh("keeper token").ok(), "BEGIN\nkey\nEND");

    board.sh("secrets delete keeper token").ok();
    assert!(board.sh("secrets list").ok().contains("missing"));
}

#[test]
fn a_typed_secret_is_hidden_and_never_cut() {
    let board = keeper();
    let type_in =
        |keys: &str| Terminal::start(&board, "secrets set keeper token").wait_for("hidden").type_keys(keys).finish();
    let long = CANARY.repeat(400);
    assert!(!type_in(&format!("{long}é\x7f\r")).ok().contains(CANARY));
    assert_eq!(board.sh("keeper token").ok(), long);
    type_in("BEGIN\rkey\rEND\r").ok();
    type_in("half\x03").fails(1, "nothing was stored");
    assert_eq!(board.sh("keeper token").ok(), "BEGIN\nkey\nEND");
}

#[test]
fn each_policy_command_has_its_reverse() {
    let board = Board::new();
    let untouched = board.sh("policy show echo").ok().to_owned();
    for (change, shown, reverse) in [
        ("disable echo say", "disabled commands: say", "enable echo say"),
        ("readonly echo", "read-only", "readonly echo --off"),
        ("only echo say recall", "only: recall and say", "only echo --off"),
        ("cap-disable echo storage.set", "disabled capabilities: storage.set", "cap-enable echo storage.set"),
        ("ask echo", "ask: every write", "ask echo --off"),
        ("ask echo say", "ask: say", "ask echo say --off"),
        ("limit echo 10/hour", "10/hour for all calls", "limit echo --off"),
        ("limit echo say 3/30s", "3/30s for say", "limit echo say --off"),
    ] {
        board.sh(&format!("policy {change}")).ok();
        assert!(board.sh("policy show").ok().contains(shown), "{change}");
        board.sh(&format!("policy {reverse}")).ok();
        assert_eq!(board.sh("policy show echo").ok(), untouched, "{reverse}");
    }
    board.sh("policy limit echo say").fails(2, "not a rate");
    board.sh("policy readonly echo").ok();
    assert!(board.sh("policy explain echo announce").ok().contains("it would be refused"));
    assert_eq!(board.sh("policy explain echo say --json").json()["standing"], "allowed");
}

#[test]
fn a_change_names_the_instances_that_it_leaves_out() {
    let board = Board::new();
    board.sh("instance add echo work").ok();
    assert_eq!(board.sh("instance list echo --json").lines().len(), 2);
    board.sh("policy readonly echo").fails(0, "This leaves out echo@work");
    assert_eq!(board.sh("policy disable echo@* say --json").json()["leftOut"], json!([]));
    board.sh("instance remove echo@work").ok();
    board.sh("echo@work recall k").fails(2, "work");
    board.sh("instance add echo 'No Good'").fails(2, "not a valid name");
}

#[test]
fn events_are_listed_and_followed_and_logs_are_harmless() {
    let board = probe::board();
    board.sh("echo announce one").ok();
    board.sh("echo announce two").ok();
    assert!(board.sh("events").ok().ends_with("{\"text\":\"two\"}\n"));
    let mut events = Stream::of(board.command(&["events", "--follow", "--json", "--limit", "1"]).spawn().unwrap());
    assert_eq!(events.next()["payload"]["text"], "two");
    board.sh("echo announce three").ok();
    assert_eq!(events.next()["payload"]["text"], "three");

    board.run(&["probe", "log", "a\x1b[2Jb"]).ok();
    eventually("the line is logged", || board.sh("logs probe").ok().contains("a\\u001b[2Jb"));
}

#[test]
fn a_request_is_decided_at_a_terminal_after_its_arguments_are_shown() {
    let board = Board::new();
    board.sh("policy ask echo").ok();
    let request = |text: &str| {
        board.run(&["echo", "announce", text]).fails(4, "approv");
        let requests = board.sh("approvals list --json").lines();
        requests.iter().find(|request| request["args"]["text"] == text).unwrap()["id"].as_str().unwrap().to_owned()
    };
    let answer = |line: String, keys| Terminal::start(&board, &line).wait_for("[y/N]").type_keys(keys).finish();

    let id = request("pay \x1b[8m100");
    assert!(board.sh("approvals").ok().contains(&id));
    board.run_with_input(&["approvals", "approve", &id], "y\n").fails(4, "never from a pipe");
    board.run_with_input(&["approvals", "deny", &id], "y\n").fails(4, "never from a pipe");
    answer(format!("approvals approve {id} --for 1h"), "\r").fails(1, "with any arguments for 1h?");
    board.sh(&format!("approvals wait {id} --timeout 10ms")).fails(4, &id);
    assert!(answer(format!("approvals approve {id}"), "y\r").ok().contains(r#""text": "pay \u001b[8m100""#));
    board.sh(&format!("approvals wait {id}")).ok();
    assert_eq!(board.sh("events --json").lines().len(), 1);

    let mut waiting = Terminal::start(&board, "echo announce patient --wait 1m");
    waiting.wait_for("This waits until an operator");
    answer(format!("approvals approve {}", request("patient")), "y\r").ok();
    waiting.finish().ok();

    let id = request("again");
    answer("approvals deny --reason 'not today'".into(), "yes\r").ok();
    board.sh(&format!("approvals wait {id}")).fails(3, "not today");

    let id = request("never mind");
    board.sh(&format!("approvals cancel {id}")).ok();
    Terminal::start(&board, &format!("approvals approve {id}")).finish().fails(1, "no request");
}

#[test]
fn completions_know_plugins_commands_and_flags() {
    let choices = json!({ "color": { "enum": ["red", "$(reboot)", "green"] } });
    let board = probe::with_mirror(json!({ "input": { "type": "object", "properties": choices } }));
    board.sh("instance add echo work").ok();
    let complete =
        |line: &str| board.run(&["completions", "--line", &format!("switchboard {line}")]).ok().replace('\n', " ");
    assert_eq!(complete("ec"), "echo echo@work ");
    assert_eq!(complete("--json call echo re"), "remember recall ");
    assert_eq!(complete("echo say --te"), "--text --text-file ");
    assert_eq!(complete("probe mirror --color "), "red green ");
    assert_eq!(complete("policy cap"), "cap-disable cap-enable ");
    assert_eq!(complete("policy disable echo s"), "say ");
    assert_eq!(complete("audit --outcome d"), "denied ");

    let script = r#"switchboard() { "$0" "$@"; }; eval "$(switchboard completions bash)"
        COMP_LINE='switchboard echo@w'; COMP_POINT=18; _switchboard switchboard @w; echo "${COMPREPLY[@]}""#;
    assert_eq!(Run::of(board.program("bash").args(["-c", script, EXECUTABLE])).ok(), "@work\n");
}
