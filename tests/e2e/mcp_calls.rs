//! Calls to an MCP server's tools, resources and prompts: flags in, results out.

use std::fs;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use crate::{
    harness::{Board, Run, eventually},
    mcp_server::{StandIn, tool},
};

fn board_with(tools: impl IntoIterator<Item = Value>) -> (Board, StandIn) {
    let (board, server) = (Board::new(), StandIn::new(tools));
    server.enabled(&board);
    (board, server)
}

fn taking(name: &str, schema: Value) -> Value {
    json!({ "name": name, "inputSchema": schema })
}

/// Has the server give `result`.
fn answer(board: &Board, flags: &[&str], result: Value) -> Run {
    board.run(&[&["s", "answer", "--args", &result.to_string()], flags].concat())
}

fn saved(file: &Value) -> Vec<u8> {
    fs::read(file["path"].as_str().unwrap()).unwrap()
}

#[test]
fn the_schema_decides_what_each_flag_sends() {
    let (board, _server) = board_with([taking(
        "post",
        json!({
            "type": "object",
            "$defs": { "level": { "enum": ["low", "high"] } },
            "properties": {
                "thread_ts": { "type": "string" },
                "to": { "type": "array", "items": { "type": "string" } },
                "note": { "anyOf": [{ "type": "string" }, { "type": "null" }], "default": null },
                "help": { "type": "string" },
                "cursor": { "type": "string", "default": "" },
                "level": { "$ref": "#/$defs/level" },
                "filter": { "type": "object", "properties": { "depth": { "type": "integer" } } },
                "raw": { "type": "string", "format": "binary" },
            },
        }),
    )]);
    let sent = |flags: &str| board.sh(&format!("s post --json {flags}")).json();
    assert_eq!(sent(""), json!({}));
    for text in ["1234567890.123456", "1234.5600", "007"] {
        assert_eq!(sent(&format!("--thread-ts {text}")), json!({ "thread_ts": text }));
    }
    assert_eq!(sent("--to a@example.com"), json!({ "to": ["a@example.com"] }));
    assert_eq!(sent(r#"--to '["a","b"]'"#), json!({ "to": ["a", "b"] }));
    assert_eq!(sent("--note 12 --raw text"), json!({ "note": "12", "raw": "text" }));
    assert_eq!(sent("--arg-help me --level low"), json!({ "help": "me", "level": "low" }));
    assert_eq!(sent(r#"--filter '{"depth":2}'"#), json!({ "filter": { "depth": 2 } }));
    board.sh("s post --level middling").fails(2, "level");
    assert!(board.sh("s post --help").ok().contains("--arg-help"));
}

#[test]
fn an_odd_tool_is_made_usable_and_spoils_no_other() {
    let properties = json!({ "id": { "type": "integer" }, "profile": { "$ref": "https://schemas.invalid/profile" } });
    let (board, server) = board_with([
        taking("look up/user", json!({ "type": "object", "properties": properties, "required": ["id"] })),
        json!({ "description": "It has no name" }),
        tool("look-up-user", true),
        tool("list-resources", true),
    ]);
    assert_eq!(board.sh("s look-up-user_9bf612 --id 7 --json").json(), json!({ "id": 7 }));
    assert_eq!(server.got("tools/call")[0]["name"], "look up/user");
    board.sh("s look-up-user_9bf612").fails(2, "id");
    assert_eq!(board.sh("s look-up-user").ok(), "look-up-user ran");
    assert_eq!(board.sh("s list-resources").ok(), "list-resources ran");
    assert_eq!(board.sh("s mcp-list-resources").json()[0]["uri"], "note://one");
}

#[test]
fn every_page_is_followed_and_an_empty_cursor_does_not_loop() {
    let (board, server) = (Board::new(), StandIn::new((1..=54).map(|number| tool(&format!("t{number}"), true))));
    server.script().page_size = Some(50);
    server.enabled(&board);
    assert_eq!(server.got("tools/list").len(), 3);
    assert_eq!(board.sh("s t54").ok(), "t54 ran");
}

#[test]
fn text_prints_as_text_and_json_is_the_structured_content() {
    let (board, _server) = board_with([tool("answer", true)]);
    let text = |text: &str| json!({ "type": "text", "text": text });
    let both = json!({ "content": [text("21 degrees"), text("and dry")], "structuredContent": { "degrees": 21 } });
    assert_eq!(answer(&board, &[], both.clone()).ok(), "21 degrees\nand dry");
    assert_eq!(answer(&board, &["--json"], both.clone()).json(), json!({ "degrees": 21 }));
    assert_eq!(answer(&board, &["--jq", ".degrees"], both).ok(), "21\n");
    assert_eq!(answer(&board, &["--json"], json!({ "content": [text("007")] })).json(), "007");
    assert_eq!(
        answer(&board, &[], json!({ "content": [], "structuredContent": { "a": 1 } })).json(),
        json!({ "a": 1 })
    );
    let long = "x".repeat(100_000);
    assert_eq!(answer(&board, &[], json!({ "content": [text(&long)] })).ok(), long);
    let link = json!({ "type": "resource_link", "name": "one", "uri": "note://one" });
    assert_eq!(answer(&board, &[], json!({ "content": [text("See"), link] })).ok(), "See\none <note://one>");
}

#[test]
fn images_and_audio_become_files() {
    let (board, _server) = board_with([tool("answer", true)]);
    let image = json!({ "type": "image", "data": "AAEC", "mimeType": "image/png" });
    let file = answer(&board, &[], json!({ "content": [image] })).json();
    assert!(file["path"].as_str().unwrap().ends_with(".png"), "{file}");
    assert_eq!(saved(&file), [0, 1, 2]);

    let audio = json!({ "type": "audio", "data": "AwQ=", "mimeType": "audio/wav" });
    let mixed = json!({ "content": [{ "type": "text", "text": "Listen:" }, audio] });
    let parts = answer(&board, &["--json"], mixed.clone()).json();
    assert_eq!((&parts[0], saved(&parts[1])), (&json!("Listen:"), vec![3, 4]));
    let printed = answer(&board, &[], mixed);
    let (text, file) = printed.ok().split_once('\n').unwrap();
    assert_eq!((text, saved(&serde_json::from_str(file).unwrap())), ("Listen:", vec![3, 4]));

    let broken = json!({ "content": [{ "type": "image", "data": "???", "mimeType": "image/png" }] });
    answer(&board, &[], broken).fails(1, "base64");
}

#[test]
fn a_tool_that_reports_an_error_fails() {
    let (board, _server) = board_with([tool("answer", false), tool("refuse", false)]);
    let result = |is_error| json!({ "content": [{ "type": "text", "text": "no such file" }], "isError": is_error });
    assert_eq!(answer(&board, &[], result(true)).fails(1, "no such file").stdout, "");
    assert_eq!(board.audit("--limit 1")[0]["outcome"], "failed");
    assert_eq!(answer(&board, &[], result(false)).ok(), "no such file");
    board.sh("s refuse").fails(2, "that will not do");
}

#[test]
fn only_a_true_read_only_hint_makes_a_read() {
    let hinted =
        |name: &str, hint: Value| json!({ "name": name, "inputSchema": {}, "annotations": { "readOnlyHint": hint } });
    let (board, server) = board_with([
        tool("look", true),
        tool("change", false),
        taking("silent", json!({})),
        hinted("sly", json!("true")),
    ]);
    board.sh("policy readonly s").ok();
    board.sh("s look").ok();
    for write in ["change", "silent", "sly"] {
        board.sh(&format!("s {write}")).fails(3, "");
    }
    assert_eq!(server.got("tools/call").len(), 1);
}

#[test]
fn a_dry_run_sends_a_read_and_never_a_write() {
    let (board, server) = board_with([tool("look", true), tool("change", false)]);
    let shown = board.sh(r#"s change --args '{"to":1}' --dry-run"#).json();
    assert_eq!(
        (&shown["dryRun"], &shown["target"], &shown["preview"]),
        (&json!(true), &json!("change"), &json!({ "to": 1 }))
    );
    assert!(server.got("tools/call").is_empty());
    assert_eq!(board.sh("s look --dry-run").ok(), "look ran");
}

#[test]
fn policy_can_cut_one_kind_of_request_or_all() {
    let (board, _server) = board_with([tool("look", true)]);
    board.sh("policy cap-disable s mcp.resources").ok();
    board.sh("s list-resources").fails(3, "mcp.resources");
    board.sh("s look").ok();
    board.sh("policy cap-disable s mcp").ok();
    board.sh("s look").fails(3, "mcp");
}

#[test]
fn resources_and_prompts_can_be_listed_and_read() {
    let (board, _server) = board_with([]);
    assert_eq!(board.sh("s list-resources").json(), json!([{ "uri": "note://one", "name": "one" }]));
    assert_eq!(board.sh("s list-resource-templates").json()[0]["uriTemplate"], "note://{id}");
    assert_eq!(board.sh("s read-resource note://one").ok(), "the first note");
    assert_eq!(saved(&board.sh("s read-resource note://two.bin").json()), [0, 1, 2]);
    board.sh("s read-resource note://three").fails(1, "no such note");
    assert_eq!(board.sh("s list-prompts").json(), json!([{ "name": "greet" }]));
    let get = r#"s get-prompt greet --arguments '{"who":"Ada"}'"#;
    assert_eq!(board.sh(get).ok(), "Greet Ada");
    assert_eq!(board.sh(&format!("{get} --json")).json(), json!([{ "role": "user", "content": "Greet Ada" }]));
}

#[test]
fn a_question_from_the_server_is_declined_and_its_state_returned() {
    let (board, _server) = board_with([tool("ask", false)]);
    assert_eq!(board.sh("s ask").json(), json!(["round-1", { "sure": { "action": "decline" } }]));
}

#[test]
fn ctrl_c_and_a_timeout_cancel_the_request_and_keep_the_server() {
    let (board, server) = board_with([tool("hang", true), tool("look", true)]);
    let mut call = board.command(&["s", "hang"]).spawn().unwrap();
    eventually("the call has arrived", || server.got("tools/call").len() == 1);
    kill(Pid::from_raw(call.id() as i32), Signal::SIGINT).unwrap();
    call.wait().unwrap();
    eventually("it is cancelled", || server.got("notifications/cancelled").len() == 1);
    let id = server.script().received.iter().find(|message| message["method"] == "tools/call").unwrap()["id"].clone();
    assert_eq!(server.got("notifications/cancelled")[0]["requestId"], id);

    board.sh("s hang --timeout 200ms").fails(5, "");
    board.sh("s look").ok();
    assert_eq!(server.starts(), 1);
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let (board, _server) = board_with([tool("work", true)]);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut call = board.command(&["s", "work"]).stderr(terminal.slave).spawn().unwrap();
    let mut screen = std::io::BufReader::new(fs::File::from(terminal.master));
    let mut shown = Vec::new();
    while !shown.ends_with(b"[1/2] halfway there") {
        assert_ne!(std::io::BufRead::read_until(&mut screen, b'e', &mut shown).unwrap(), 0);
    }
    call.kill().unwrap();
    call.wait().unwrap();
    assert!(!board.sh("s work --timeout 300ms").fails(5, "").stderr.contains("halfway"));
}
