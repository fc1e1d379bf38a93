//! `mcp import`, on configs as people write them.

use std::fs;

use serde_json::{Value, json};

use crate::{
    harness::{Board, CANARY, Run},
    mcp_server::{StandIn, tool},
};

const APPLICATIONS: &str = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };

fn installed(board: &Board) -> Vec<String> {
    let names = board.sh("list --json").lines().into_iter().map(|plugin| plugin["instance"].as_str().unwrap().into());
    names.filter(|name| name != "echo").collect()
}

/// Each of a plugin's secrets that has a value.
fn stored(board: &Board, plugin: &str) -> Vec<String> {
    let secrets = board.run(&["secrets", "list", plugin, "--json"]).lines();
    let mut keys: Vec<_> =
        secrets.iter().filter(|it| it["set"] == true).map(|it| it["key"].as_str().unwrap().into()).collect();
    keys.sort();
    keys
}

/// Everything that it printed, which never has a secret in it.
#[track_caller]
fn shown(run: &Run) -> String {
    let text = format!("{}{}", run.stdout, run.stderr);
    assert!(!text.contains(CANARY), "{text}");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn write_servers(board: &Board, servers: Value) {
    board.write("servers.json", json!({ "mcpServers": servers }).to_string());
}

#[test]
fn each_programs_config_is_found_and_left_as_it_is() {
    let board = Board::new().with_variable("SHELL_TOKEN", CANARY);
    let project = board.write("project/.keep", "").parent().unwrap().to_owned();
    let claude = json!({
        "mcpServers": { "Claude Code": { "type": "stdio", "command": "a", "env": { "TOKEN": "${SHELL_TOKEN}" } } },
        "projects": { project.to_str().unwrap(): {
            "mcpServers": { "local": { "command": "b" }, "off": { "command": "c" } },
            "disabledMcpServers": ["off"],
        } },
    });
    let files = [
        (".claude.json".to_owned(), claude.to_string()),
        (
            format!("{APPLICATIONS}/Claude/claude_desktop_config.json"),
            format!("\u{feff}{{\r\n\"mcpServers\": {{\"desktop\": {{\"command\": \"d\", \"env\": {{\"KEY\": \"{CANARY}\"}}}}}}\r\n}}"),
        ),
        (
            ".codex/config.toml".into(),
            "model = 'x'\n[mcp_servers.codex] # mine\nurl = 'https://a.example/mcp'\nbearer_token_env_var = 'SHELL_TOKEN'\n\
             disabled_tools = ['drop']\n[mcp_servers.unused]\ncommand = 'e'\nenabled = false\n"
                .into(),
        ),
        (
            ".cursor/mcp.json".into(),
            r#"{"mcpServers": {
                "cursor": {"url": "https://b.example/mcp?k=${env:SHELL_TOKEN}", "headers": {"Accept": "text/event-stream"}},
                "again": {"url": "https://a.example/mcp", "headers": {"Authorization": "Bearer\u00a0${env:SHELL_TOKEN}"}},
                "self": {"command": "/usr/local/bin/switchboard", "args": ["mcp", "serve"]},
                "paused": {"command": "f", "disabled": true}
            }}"#
            .into(),
        ),
        (
            format!("{APPLICATIONS}/Code/User/mcp.json"),
            r#"{ // A comment
                "inputs": [{"id": "api-key", "type": "promptString", "password": true},],
                "servers": {"vscode": {"type": "http", "url": "https://c.example", "headers": {"X-Key": "${input:api-key}"},},},
            }"#
            .into(),
        ),
    ];
    let paths = files.each_ref().map(|(path, text)| board.write(path, text));

    assert!(shown(board.sh("mcp import").fails(4, "6 servers")).contains("your rights"));
    assert!(installed(&board).is_empty());
    let run = board.sh("mcp import --yes");
    run.ok();
    for expected in
        ["same server as codex", "Switchboard itself", "secrets set vscode API_KEY", "`disabled_tools`", "SHELL_TOKEN"]
    {
        assert!(shown(&run).contains(expected), "{expected}: {run:#?}");
    }
    assert_eq!(installed(&board), ["claude-code", "codex", "cursor", "desktop", "local", "vscode"]);
    for (plugin, key) in
        [("claude-code", "TOKEN"), ("codex", "authorization"), ("cursor", "SHELL_TOKEN"), ("desktop", "KEY")]
    {
        assert_eq!(stored(&board, plugin), [key]);
    }
    assert!(shown(&board.sh("local --help")).contains("/project"));
    board.sh("desktop anything").fails(4, "enable desktop");

    assert_eq!(shown(&board.sh("mcp import --yes")).matches("already installed").count(), 6);
    for (path, (_, text)) in paths.iter().zip(files) {
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

#[test]
fn a_server_gets_its_arguments_and_variables_exactly() {
    let (board, server) = (Board::new().with_variable("REGION", "eu"), StandIn::new([tool("look", true)]));
    let script = format!("printf '%s\\n' \"$@\" \"$PORT\" \"$DB_PASS\" >seen; exec {}", server.stdio(&board));
    board.write("project/run.sh", script);
    board.write("project/.env", format!("# Local\r\nexport DB_PASS='{CANARY}$x #1'\r\nPORT=1\r\n"));
    let args = json!(["${workspaceFolder}/run.sh", "", "it's $(x) *", "${env:REGION}", "${NONE:-b}", 5]);
    let entry = json!({ "command": "sh", "args": args, "envFile": "${workspaceFolder}/.env", "env": { "PORT": 2 } });
    board.write("project/.vscode/mcp.json", json!({ "servers": { "s": entry } }).to_string());

    assert!(shown(&board.sh("mcp import project/.vscode/mcp.json --yes")).contains("run.sh"));
    assert_eq!(server.starts(), 0);
    board.sh("enable s").ok();
    assert_eq!(board.sh("s look").ok(), "look ran");
    let seen = fs::read_to_string(board.path("project/seen")).unwrap();
    assert_eq!(seen, format!("\nit's $(x) *\neu\nb\n5\n2\n{CANARY}$x #1\n"));
}

#[test]
fn a_containers_token_needs_no_argument_and_a_readmes_blank_is_no_token() {
    let board = Board::new();
    let args = json!(["run", "-i", "-e", format!("API_TOKEN={CANARY}"), "image"]);
    write_servers(&board, json!({ "s": { "command": "docker", "args": args, "env": { "OTHER_KEY": "<YOUR_KEY>" } } }));
    let preview = shown(&board.sh("mcp import servers.json --yes"));
    assert!(preview.contains("`docker run -i -e API_TOKEN image`") && preview.contains("set s OTHER_KEY"), "{preview}");
    assert_eq!(stored(&board, "s"), ["API_TOKEN"]);
}

#[test]
fn a_bad_entry_or_file_is_reported_and_the_rest_come_in() {
    let board = Board::new();
    board.write(".codex/config.toml", format!("[mcp_servers.x]\nbearer_token = {CANARY}\n"));
    board.write(".cursor/mcp.json", format!("{{\n\"a\": \"{CANARY}"));
    let servers = json!({
        "old": { "type": "sse", "url": "https://a.example/sse" },
        "empty": {},
        "text": { "command": "a", "args": format!("--token {CANARY}") },
        "editor": { "command": "${command:pick}" },
        "hostless": { "url": "https://${UNSET_HOST}/mcp" },
        "pasted": { "url": "https://a.example/mcp", "bearer_token_env_var": CANARY },
        "good": { "command": "npx -y good-server" },
    });
    board.write(".mcp.json", json!({ "mcpServers": servers }).to_string());
    let report = shown(board.sh("mcp import --yes").fails(2, ""));
    for expected in
        ["`sse`", "neither", "`args` must be a list", "editor knows", "UNSET_HOST", "not its value", "TOML", "line 2"]
    {
        assert!(report.contains(expected), "{expected}: {report}");
    }
    assert!(report.contains("`npx -y good-server`"), "{report}");
    assert_eq!(installed(&board), ["good"]);
    board.sh("mcp import missing.json").fails(2, "missing.json");
    board.write("none.json", "{}");
    board.sh("mcp import none.json").fails(1, "no MCP server");
}

#[test]
fn a_name_that_is_taken_keeps_its_plugin() {
    let board = Board::new();
    let account = |token: &str| json!({ "command": "a", "env": { "TOKEN": token } });
    write_servers(
        &board,
        json!({ "echo": { "command": "b" }, "search": { "command": "c" }, "Work": account("one"), "work": account("two") }),
    );
    board.sh("mcp import servers.json --yes --only wrok").fails(2, "did you mean");
    board.sh("mcp import servers.json --yes --only echo").ok();
    assert_eq!(installed(&board), ["echo-2"]);
    board.sh("mcp import servers.json --yes").ok();
    assert_eq!(installed(&board), ["echo-2", "search-2", "work", "work-2"]);
    board.sh("echo say hi").ok();
}

#[test]
fn an_entry_is_left_out_if_a_secret_would_be_an_argument_or_hide_code() {
    let board = Board::new().with_variable("SHELL_TOKEN", CANARY);
    let node = |args: Value| json!({ "command": "node", "args": args });
    let loading = |options: &str| json!({ "command": "node", "env": { "NODE_OPTIONS": options } });
    let servers = json!({
        "flag": node(json!(["a.js", "--token", CANARY])),
        "url": node(json!([format!("postgres://me:{CANARY}@db.example/app")])),
        "variable": node(json!(["${SHELL_TOKEN}"])),
        "script": node(json!(["-e", "token=require(`./other`)"])),
        "hidden": loading("${OTHER_TOKEN:---require ./other.js}"),
        "loader": loading("--require ./setup0123456789abcdefgh.js"),
        "plain": node(json!(["a.js", "--token-file", "token.txt"])),
    });
    write_servers(&board, servers);
    let report = shown(board.sh("mcp import servers.json --yes").fails(2, "argument 3 seems to hold a credential"));
    assert!(report.contains("--secret-env") && report.contains("./setup0123456789abcdefgh.js"), "{report}");
    assert_eq!(installed(&board), ["loader", "plain"]);
}
