//! `mcp serve`: what it lists, and what comes of a call.

use serde_json::{Value, json};

use crate::{
    harness::{Board, EXECUTABLE, eventually},
    mcp_client::{Client, Era},
    terminal::Terminal,
};

const KIT: &str = r#"export default { commands: {
    "say.hi": () => "hi",
    either: (args) => args,
    async copy({ files }) {
        const [file] = files;
        return { text: await file.text(), copy: file, image: new Blob([new Uint8Array([0, 255])], { type: "image/png" }) };
    },
    async slow({ name }, host) {
        host.progress(name, { done: 1, total: 2 });
        await host.timers.sleep(50_000);
    },
    async stuck(_, host) {
        await host.emit("began");
        await host.timers.sleep(50_000);
    },
} }"#;

fn kit(hi_writes: bool) -> Value {
    let files = json!({ "type": "array", "items": { "type": "string", "format": "binary" } });
    let either = json!({ "oneOf": [
        { "properties": { "id": { "type": "integer" } }, "required": ["id"] },
        { "properties": { "name": true }, "required": ["name"] },
    ] });
    json!({ "name": "kit", "capabilities": ["emit", "timers"], "commands": {
        "say.hi": { "write": hi_writes },
        "either": { "write": false, "input": either },
        "copy": { "write": false, "input": { "type": "object", "properties": { "files": files } } },
        "slow": { "write": false, "input": { "type": "object" } },
        "stuck": {},
    } })
}

fn with_kit() -> Board {
    let board = Board::new();
    board.install(kit(false), KIT);
    board
}

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

fn named<'a>(tools: &'a [Value], start: &str) -> &'a Value {
    tools.iter().find(|tool| tool["name"].as_str().unwrap().starts_with(start)).unwrap()
}

#[track_caller]
fn error(result: &Value, code: &str) -> Value {
    let error = serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap()["error"].take();
    assert!(result["isError"] == true && error["code"] == code, "{result}");
    error
}

#[test]
fn both_eras_list_and_call_and_the_log_names_the_client() {
    let board = Board::new().with_variable("SWITCHBOARD_CALLER", "desk");
    for era in [Era::Handshake, Era::Stateless] {
        let mut client = Client::of(&mut board.command(&["mcp", "serve"]), era);
        let tools = client.tools();
        assert!(names(&tools).is_sorted());
        let (read, write) =
            (&named(&tools, "echo__say")["annotations"], &named(&tools, "echo__announce")["annotations"]);
        assert!(read["readOnlyHint"] == true && read["openWorldHint"] == false, "{read}");
        assert!(write["readOnlyHint"] == false && write["destructiveHint"] == true, "{write}");

        assert_eq!(client.call("echo__say", json!({ "text": "007" }))["structuredContent"], json!({ "text": "007" }));
        assert_eq!(board.audit("--command say")[0]["caller"]["label"], "desk mcp:tester");
        error(&client.call("echo__say", json!({ "text": 7 })), "invalid_arguments");
        for unknown in ["echo__sey", "say", "x___0"] {
            assert_eq!(client.request("tools/call", json!({ "name": unknown }))["error"]["code"], -32602);
        }
    }
    assert_eq!(board.sh("mcp serve").ok(), "");
}

#[test]
fn policy_decides_what_is_listed_and_a_change_is_announced() {
    for era in [Era::Handshake, Era::Stateless] {
        let board = Board::new();
        let mut client = Client::of(&mut board.command(&["mcp", "serve"]), era);
        assert!(names(&client.tools()).contains(&"echo__announce"));
        if era == Era::Stateless {
            client.send("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
        }
        board.sh("policy readonly echo").ok();
        let refusal = error(&client.call("echo__announce", json!({ "text": "x" })), "denied");
        assert!(refusal["hint"].as_str().unwrap().contains("policy readonly echo --off"));
        client.receive(|message| message["method"] == "notifications/tools/list_changed");
        assert_eq!(names(&client.tools()), ["await_approval", "echo__recall", "echo__say"]);
    }
}

#[test]
fn plugin_narrows_the_list_and_the_calls() {
    let board = with_kit();
    board.sh("instance add echo work").ok();
    board.sh("mcp serve --plugin ehco").fails(2, "echo");

    let mut client = Client::start(&board, &["--plugin", "echo@work"]);
    assert!(names(&client.tools())[1..].iter().all(|name| name.starts_with("echo__work__")));
    assert_eq!(client.call("echo__work__say", json!({ "text": "x" }))["isError"], false);
    let outside = client.request("tools/call", json!({ "name": "echo__say", "arguments": { "text": "x" } }));
    assert_eq!(outside["error"]["code"], -32602);

    let mut compact = Client::start(&board, &["--plugin", "echo@*", "--compact"]);
    let found = compact.call("search", json!({ "query": "say" }))["structuredContent"]["commands"].to_string();
    assert!(found.contains("echo@work") && !found.contains("kit"), "{found}");
    error(&compact.call("read", json!({ "plugin": "kit", "command": "say.hi" })), "unknown_plugin");
    error(&compact.call("describe", json!({ "plugin": "kit" })), "unknown_plugin");
}

#[test]
fn compact_finds_describes_and_keeps_writes_out_of_read() {
    let board = Board::new();
    let mut client = Client::start(&board, &["--compact"]);
    assert_eq!(names(&client.tools()), ["search", "describe", "read", "write"]);
    assert_eq!(client.call("search", json!({}))["structuredContent"]["plugins"][0]["plugin"], "echo");
    let hits = client.call("search", json!({ "query": "announce", "limit": 1 }));
    assert_eq!(hits["structuredContent"]["commands"][0]["command"], "announce");
    let described = client.call("describe", json!({ "plugin": "echo", "command": "announce" }));
    assert_eq!(described["structuredContent"]["input"]["required"], json!(["text"]));

    let mut call = json!({ "plugin": "echo", "command": "announce", "args": { "text": "x" } });
    error(&client.call("read", call.clone()), "denied");
    assert_eq!(board.audit("--command announce")[0]["outcome"], "denied");
    call["idempotencyKey"] = json!("once");
    for _ in 0..2 {
        assert_eq!(client.call("write", call.clone())["isError"], false);
    }
    call["dry_run"] = json!(true);
    error(&client.call("write", call), "invalid_arguments");
    assert_eq!(board.sh("events --json").lines().len(), 1);
}

#[test]
fn a_tool_that_was_listed_as_a_read_does_not_write_after_an_update() {
    let board = with_kit();
    let mut client = Client::start(&board, &[]);
    let tool = named(&client.tools(), "kit__say_hi")["name"].as_str().unwrap().to_owned();
    assert_eq!(Client::start(&board, &[]).call(&tool, json!({}))["content"], json!([{ "type": "text", "text": "hi" }]));
    board.install(kit(true), KIT);
    error(&client.call(&tool, json!({})), "denied");
    client.tools();
    assert_eq!(client.call(&tool, json!({}))["isError"], false);
}

#[test]
fn a_schema_with_alternatives_is_listed_plainly_and_enforced_whole() {
    let board = with_kit();
    let mut client = Client::start(&board, &[]);
    let plain = json!({ "type": "object", "properties": { "id": { "type": "integer" }, "name": {} }, "required": [] });
    assert_eq!(named(&client.tools(), "kit__either")["inputSchema"], plain);
    assert_eq!(client.call("kit__either", json!({ "id": 1 }))["isError"], false);
    error(&client.call("kit__either", json!({})), "invalid_arguments");
}

#[test]
fn files_are_bytes_and_never_paths() {
    let board = with_kit();
    let mut client = Client::start(&board, &[]);
    assert!(named(&client.tools(), "kit__copy")["inputSchema"].to_string().contains("data URL"));
    let result = client.call("kit__copy", json!({ "files": ["data:text/plain;name=a%20b.txt;base64,aGk="] }));
    let [summary, copy, image] = &result["content"].as_array().unwrap()[..] else { panic!("{result}") };
    let summary: Value = serde_json::from_str(summary["text"].as_str().unwrap()).unwrap();
    assert_eq!(summary["copy"], json!({ "file": 1, "name": "a b.txt", "type": "text/plain", "size": 2 }));
    assert!(summary["text"] == "hi" && copy["resource"]["text"] == "hi", "{result}");
    assert_eq!(*image, json!({ "type": "image", "data": "AP8=", "mimeType": "image/png" }));

    error(&client.call("kit__copy", json!({ "files": [board.write("private.txt", "x")] })), "invalid_arguments");
    board.sh("settings set file-size 1KiB").ok();
    error(&client.call("kit__copy", json!({ "files": [format!("data:,{}", "x".repeat(2000))] })), "limit");
}

#[test]
fn a_held_call_runs_once_and_only_its_caller_gets_the_result() {
    let board = Board::new();
    board.sh("policy ask echo").ok();
    let mut client = Client::start(&board, &[]);
    let held = error(&client.call("echo__announce", json!({ "text": "x" })), "needs_approval");
    let id = board.sh("approvals list --json").lines()[0]["id"].as_str().unwrap().to_owned();
    assert!(held["hint"].as_str().unwrap().contains(&format!(r#"`await_approval` tool with {{"approval":"{id}"}}"#)));
    Terminal::start(&board, &format!("approvals approve {id}")).wait_for("[y/N]").type_keys("y\r").finish().ok();
    assert_eq!(client.call("await_approval", json!({ "approval": id }))["isError"], false);
    assert_eq!(Client::start(&board, &["--compact"]).call("read", json!({ "approval": id }))["isError"], false);
    assert_eq!(board.sh("events --json").lines().len(), 1);

    // It could prove itself an operator, who sees every request, and must not.
    let mut other = Client::of(board.command(&["mcp", "serve"]).env("SWITCHBOARD_CALLER", "other"), Era::Stateless);
    assert_eq!(other.call("await_approval", json!({ "approval": id }))["isError"], true);
}

#[test]
fn each_call_has_its_own_progress_and_can_be_cancelled() {
    let board = with_kit();
    let mut client = Client::start(&board, &[]);
    let ids = ["a", "b"].map(|name| {
        let params = json!({ "name": "kit__slow", "arguments": { "name": name }, "_meta": { "progressToken": name } });
        client.send("tools/call", params)
    });
    for name in ["a", "b"] {
        let note = client.receive(|message| message["params"]["progressToken"] == name)["params"].take();
        assert!(note["message"] == name && note["progress"] == 1.0 && note["total"] == 2.0, "{note}");
    }
    client.notify("notifications/cancelled", json!({ "requestId": ids[1] }));
    let cancelled = || board.audit("--command slow").into_iter().filter(|record| record["code"] == "cancelled");
    eventually("the call is cancelled", || cancelled().next().is_some());
    assert_eq!(cancelled().map(|record| record["args"]["name"].clone()).collect::<Vec<_>>(), ["b"]);
}

#[test]
fn it_outlives_the_daemon_and_never_repeats_a_write() {
    let board = with_kit();
    let mut client = Client::start(&board, &[]);
    let id = client.send("tools/call", json!({ "name": "kit__stuck" }));
    eventually("the write has begun", || board.sh("events --json").lines().len() == 1);
    board.kill_daemon();
    error(&client.receive(|message| message["id"] == id)["result"], "outcome_unknown");
    assert_eq!(client.call("echo__say", json!({ "text": "x" }))["isError"], false);
    assert_eq!(board.audit("--command stuck").len(), 1);

    let params = json!({ "name": "kit__slow", "arguments": { "name": "a" }, "_meta": { "progressToken": 1 } });
    client.send("tools/call", params);
    client.receive(|message| message["method"] == "notifications/progress");
    board.kill_daemon();
    let after = client.receive(|_| true);
    assert!(
        after["params"]["progress"].as_f64() > Some(1.0),
        "a read begins again, and its progress still rises: {after}"
    );
}

#[test]
fn it_starts_the_daemon_after_its_own_executable_is_replaced() {
    let board = Board::new();
    let installed = board.path("switchboard");
    let install = || {
        let _ = std::fs::remove_file(&installed);
        // A copy made by another process leaves no descriptor here that would keep it from running.
        assert!(board.program("cp").arg(EXECUTABLE).arg(&installed).status().unwrap().success());
    };
    install();
    let mut client = Client::of(board.program(&installed).args(["mcp", "serve"]), Era::Handshake);
    install();
    assert_eq!(client.call("echo__say", json!({ "text": "x" }))["isError"], false);
}

#[test]
fn a_long_list_comes_in_pages_with_each_tool_once() {
    let board = Board::new();
    for plugin in ["a", "b", "c"] {
        let command = json!({ "description": "x".repeat(50_000) });
        let commands: Value = (0..40).map(|number| (format!("c{number}"), command.clone())).collect();
        let functions: String = (0..40).map(|number| format!("c{number}() {{}},")).collect();
        board.install(
            json!({ "name": plugin, "commands": commands }),
            &format!("export default {{ commands: {{ {functions} }} }}"),
        );
    }
    let mut client = Client::start(&board, &["--plugin", "a,b,c"]);
    assert!(client.request("tools/list", json!({}))["result"]["nextCursor"].is_string());
    let tools = client.tools();
    assert!(tools.len() == 121 && names(&tools)[1..].is_sorted_by(|a, b| a < b));
}
