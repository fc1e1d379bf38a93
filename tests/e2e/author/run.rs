//! `plugin run`: its set-up, its trace, its errors and its recordings.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::{FOLDER, assert_left_nothing, assert_shows, test, write_probe};
use crate::{
    harness::{Board, CANARY, Run},
    servers::{Server, ok, redirect, reply},
};

fn run(board: &Board, words: &[&str]) -> Run {
    Run::of(board.command(&["plugin", "run", FOLDER]).args(words).env("TOKEN", CANARY))
}

fn with_token(server: &Server) -> Value {
    json!({
        "capabilities": ["fetch", "secrets", "storage"],
        "network": [server.host()],
        "credentials": [{ "hosts": [server.host()], "query": "key", "value": "{token}" }],
        "secrets": { "own": {} },
        "config": { "properties": { "pageSize": { "type": "integer" }, "zip": { "type": "string" } } },
    })
}

#[test]
fn a_run_is_fed_traced_and_forgotten() {
    let (board, server) = (Board::new(), Server::http(|_| ok("hello")));
    write_probe(&board, with_token(&server));
    let url = server.url("/a");
    let code = format!("[await (await host.fetch('{url}')).text(), await host.emit('a').catch((it) => it.code)]");
    run(&board, &["read", &code]).fails(4, "--secret KEY=env:VAR");
    let traced = run(&board, &["--trace", "read", &code, "--secret", "token=env:TOKEN"]);
    assert_eq!(traced.json(), json!(["hello", "undeclared"]));
    assert_eq!(server.last().parameter("key").unwrap(), CANARY);
    let fetched = format!("trace: fetch.read GET {}/a -> ok", server.host());
    assert_shows(
        &traced.stderr,
        &[&fetched, "emit.event a -> denied: p does not", "gate: allowed", "secret use token for"],
    );
    assert!(!traced.stderr.contains(CANARY));

    let configured = run(&board, &["read", "host.config", "--config", "page-size=5", "--config=zip=007"]);
    assert_eq!(configured.json(), json!({ "pageSize": 5, "zip": "007" }));
    run(&board, &["read", "1", "--config", "pageSize=many"]).fails(2, "pageSize");
    board.write("own.txt", "from a file\r\n");
    assert_eq!(run(&board, &["read", "host.secrets.get('own')", "--secret", "own=file:own.txt"]).ok(), "from a file");

    run(&board, &["write", "host.storage.set('a', 1)"]).ok();
    assert_eq!(run(&board, &["read", "host.storage.get('a')"]).json(), Value::Null);
    run(&board, &["read", &format!("host.fetch('{url}', {{ method: 'POST' }})")])
        .fails(3, "a read command cannot write");
    assert_left_nothing(&board);
}

#[test]
fn a_secret_is_never_taken_from_the_command_line_or_repeated() {
    let board = Board::new();
    write_probe(&board, json!({}));
    for given in [format!("token={CANARY}"), CANARY.to_owned()] {
        let refused = run(&board, &["read", "1", "--secret", &given]);
        assert!(!refused.fails(2, "seen by other programs").stderr.contains(CANARY));
    }
    run(&board, &["read", "1", "--secret", "token=env:UNSET"]).fails(2, "$UNSET: it is not set");
    run(&board, &["read", "1", "--access-token", "env:TOKEN"]).fails(2, "no `oauth2` credential");
}

#[test]
fn a_host_capability_waits_for_enable() {
    let board = Board::new();
    let server = json!({ "command": ["no-such-program"] });
    write_probe(&board, json!({ "capabilities": ["mcp"], "mcp": server, "main": "dist/plugin.js" }));
    run(&board, &["read", "1"]).fails(4, "it uses mcp, with your own rights; if you trust it, add --enable");
    assert_eq!(run(&board, &["read", "1", "--enable"]).json(), 1);
}

#[test]
fn each_line_that_is_printed_shows_once() {
    let board = Board::new();
    write_probe(&board, json!({ "capabilities": ["timers"] }));
    let code = "{ console.log('a'); console.log('a'); await host.timers.sleep(250); console.log('b\\n\\nc d'); }";
    assert_eq!(run(&board, &["read", code]).stderr, "log: a\nlog: a\nlog: b\nlog: \nlog: c d\n");
}

#[test]
fn a_property_keeps_its_flag() {
    let board = Board::new();
    let input = json!({ "properties": { "trace": { "type": "string" }, "text": { "type": "string" } } });
    let manifest = json!({ "name": "p", "commands": { "a": { "input": input, "positional": ["text"] } } });
    board.write_plugin(manifest, "export default { commands: { a: (args) => args } }");
    let both = board.sh("plugin run --trace plugins/p --timeout 50s a --trace mine -- --record");
    assert_eq!(both.json(), json!({ "trace": "mine", "text": "--record" }));
    assert_shows(&both.stderr, &["trace: call a"]);
    assert_shows(run(&board, &["--help"]).ok(), &["a [<text>]"]);
}

#[test]
fn an_error_names_the_authors_own_file_and_line() {
    let board = Board::new();
    let source = "export default { commands: { a() { const é = 'ééééééééééééééé'; null.x; } } };";
    board.write_plugin(json!({ "name": "p", "commands": { "a": {} } }), source);
    run(&board, &["a"]).fails(1, "dist/plugin.js:1:");
    // Columns 0, 64 and 72 of the bundle come from lines 1, 7 and 8.
    let map = json!({ "version": 3, "sources": ["../src/main.ts"], "names": [], "mappings": "AAAA,gEAMI,QACA" });
    board.write(&format!("{FOLDER}/dist/plugin.js.map"), map.to_string());
    run(&board, &["a"]).fails(1, "src/main.ts:7:5");
    assert_shows(&test(&board, "test('a', (t) => t.call('a'));").stdout, &["src/main.ts:7:5"]);
}

#[test]
fn a_recording_holds_no_secret_and_replays_without_the_server() {
    let server = Server::http(|seen| match seen.path.as_str() {
        "/old" => redirect(302, &format!("/new?{}", seen.query)),
        "/new" => reply(200, &[("content-type", "application/json"), ("set-cookie", "id=private")], r#"{"a":[1]}"#),
        "/large" => reply(200, &[("content-type", "application/json")], "[12345678901234567891]"),
        _ => ok(vec![0xff, 0]),
    });
    let board = Board::new();
    write_probe(&board, with_token(&server));
    let code = format!(
        "{{ const get = (path) => host.fetch('{}' + path);
        return [await (await get('/old')).json(), await (await get('/large')).text(), host.config.zip,
            [...new Uint8Array(await (await get('/bytes?own=' + await host.secrets.get('own'))).arrayBuffer())]]; }}",
        server.url("")
    );
    let setup = ["--secret", "token=env:TOKEN", "--secret", "own=file:own", "--config", "zip=007"];
    board.write("own", "another-private-value");
    let recorded = run(&board, &[&["read", &code, "--record", "plugins/p/fixtures/ok.json"], &setup[..]].concat());
    assert_eq!(recorded.json(), json!([{ "a": [1] }, "[12345678901234567891]", "007", [255, 0]]));
    run(&board, &["read", "{ throw host.error('not_found', 'gone'); }", "--record", "plugins/p/failed.json"])
        .fails(1, "gone");
    let fixture = fs::read_to_string(board.path("plugins/p/fixtures/ok.json")).unwrap();
    assert!(!fixture.contains(CANARY) && !fixture.contains("private") && fixture.contains("key=***"), "{fixture}");

    let requests = server.seen().len();
    let replay = r#"import ok from "./fixtures/ok.json"; import failed from "./failed.json";
        test("ok", async (t) => expect(await t.replay(ok)).toEqual(ok.result));
        test("failed", async (t) => expect((await t.replay(failed)).message).toBe("gone"));"#;
    test(&board, replay).ok();
    assert_eq!(server.seen().len(), requests);
}

#[test]
fn a_recording_leaves_out_the_tokens_of_a_login() {
    let server = Server::http(|seen| match seen.path.as_str() {
        "/token" => {
            let tokens =
                json!({ "access_token": "private-access", "refresh_token": "private-refresh", "token_type": "bearer" });
            reply(200, &[("content-type", "application/json")], tokens.to_string())
        }
        _ => ok("me"),
    });
    let board = Board::new();
    let oauth = json!({ "flow": "clientCredentials", "tokenUrl": server.url("/token"), "clientId": "id", "clientSecret": "{token}" });
    let credentials = json!([{ "hosts": [server.host()], "oauth2": oauth }]);
    write_probe(
        &board,
        json!({ "capabilities": ["fetch", "secrets"], "network": [server.host()], "credentials": credentials }),
    );
    let code = format!("(await host.fetch('{}')).text()", server.url("/me"));
    run(&board, &["read", &code, "--secret", "token=env:TOKEN", "--record", "plugins/p/me.json"]).ok();
    let fixture = fs::read_to_string(board.path("plugins/p/me.json")).unwrap();
    assert!(!fixture.contains("private") && !fixture.contains(CANARY), "{fixture}");
    test(&board, r#"import me from "./me.json"; test("me", async (t) => expect(await t.replay(me)).toBe("me"));"#).ok();

    run(&board, &["read", &code, "--access-token", "env:TOKEN"]).ok();
    assert_eq!(server.last().header("authorization").unwrap(), format!("Bearer {CANARY}"));
}

#[test]
fn a_recording_holds_no_write_only_value_and_still_replays() {
    let (board, server) = (Board::new(), Server::http(|seen| ok(format!("{}?{}", seen.path, seen.query))));
    let input = json!({ "properties": {
        "word": { "type": "string", "minLength": 8, "writeOnly": true },
        "pin": { "type": "integer", "minimum": 1000, "writeOnly": true },
        "key": { "type": "string", "format": "binary", "writeOnly": true },
        "open": { "type": "string" },
    } });
    let manifest = json!({
        "name": "p",
        "capabilities": ["fetch"],
        "network": [server.host()],
        "config": { "properties": { "account": { "type": "string", "writeOnly": true } } },
        "commands": { "a": { "write": false, "input": input } },
    });
    let source = format!(
        "export default {{ commands: {{ async a(args, host) {{
            const query = new URLSearchParams({{ ...args, key: await args.key.text() }});
            return (await host.fetch(`{}/${{host.config.account}}?${{query}}`)).text();
        }} }} }}",
        server.url("")
    );
    board.write_plugin(manifest, &source);
    board.write("key.txt", "private file");
    let flags = "--word 'private word&' --pin 73914682 --key key.txt --open shown --config account=private-account";
    board.sh(&format!("plugin run {FOLDER} a {flags} --record {FOLDER}/a.json")).ok();
    let fixture = fs::read_to_string(board.path("plugins/p/a.json")).unwrap();
    assert!(!fixture.contains("private") && !fixture.contains("73914682") && fixture.contains("=shown"), "{fixture}");
    test(&board, r#"import a from "./a.json"; test("a", async (t) => expect(await t.replay(a)).toBe(a.result));"#).ok();
}

#[test]
fn a_recording_is_private_and_replaces_only_a_fixture() {
    let board = Board::new();
    write_probe(&board, json!({}));
    let refused = run(&board, &["read", "console.log('it ran')", "--record", "plugins/p/manifest.json"]);
    assert!(!refused.fails(2, "is not a fixture").stderr.contains("it ran"));
    let path = board.path("a.json");
    for code in ["1", "2"] {
        run(&board, &["read", code, "--record", "a.json"]).ok();
        assert_shows(&fs::read_to_string(&path).unwrap(), &[&format!(r#""result": {code}"#)]);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    }
}

#[test]
fn a_calls_flags_may_come_before_the_folder() {
    let board = Board::new();
    write_probe(&board, json!({}));
    assert_eq!(board.sh("plugin run --dry-run --timeout 50s --record a.json plugins/p write 1").json(), 1);
    assert_shows(&fs::read_to_string(board.path("a.json")).unwrap(), &[r#""dryRun": true"#]);
    board.sh("plugin run --dry-rn plugins/p read 1").fails(2, "--dry-run");
    board.sh("plugin run --dry-run").fails(2, "name the plugin's folder");
}

#[test]
fn help_and_hints_name_only_what_works_without_an_install() {
    let board = Board::new();
    let server = json!({ "command": ["no-such-program"] });
    write_probe(&board, json!({ "capabilities": ["mcp"], "mcp": server, "main": "dist/plugin.js" }));
    for words in [&["--help"][..], &["--help", "read"], &["read", "--help"]] {
        let help = run(&board, words);
        assert_shows(help.ok(), &["Usage: switchboard plugin run plugins/p "]);
        assert!(!help.stdout.contains("switchboard p ") && !help.stdout.contains("switchboard enable"), "{help:?}");
    }
    assert!(!run(&board, &["tool"]).fails(2, "installed and enabled").stderr.contains("update"));

    let manifest = json!({ "name": "s", "version": "1.0.0", "capabilities": ["mcp"], "mcp": server });
    board.write("s/manifest.json", manifest.to_string());
    board.sh("plugin run s tool --enable").fails(2, "installed and enabled").fails(2, "switchboard install ./s");
}
