//! `plugin check`: each finding, beside the plugin that does not earn it.

use serde_json::json;

use super::{FOLDER, assert_shows, write_probe, write_tests};
use crate::harness::{Board, Run};

fn check(board: &Board) -> Run {
    board.run(&["plugin", "check", FOLDER])
}

#[test]
fn a_faulty_manifest_or_module_is_reported_where_it_is() {
    let board = Board::new();
    board.sh("plugin check nowhere").fails(2, "nowhere");
    board.write_plugin(json!({ "name": "p", "capabilities": ["fech"] }), "");
    check(&board).fails(2, "did you mean `fetch`");

    let manifest = json!({ "name": "p", "commands": { "a": { "examples": ["--nope"] }, "b": {} } });
    for (source, shown) in [
        ("export default {\n commands: { a( }", &["does not load", "dist/plugin.js:2:"][..]),
        ("\n\nnull.x; export default {}", &["does not load", "dist/plugin.js:3:"]),
        (
            "export default { commands: { a() {}, c() {} } }",
            &["`b` is declared but not exported", "`c` is exported but not declared", "example `a --nope`", "no test"],
        ),
    ] {
        board.write_plugin(manifest.clone(), source);
        assert_shows(&check(&board).fails(1, "error").stdout, shown);
    }
}

#[test]
fn a_refusal_is_an_error_even_when_caught_unless_a_test_is_there_to_show_it() {
    let board = Board::new();
    write_probe(&board, json!({ "capabilities": ["fetch", "secrets"], "network": ["api.example"] }));
    let attempts = r#"const attempts = ["host.emit('a')", "host.fetch('https://other.example/')", "host.fetch('https://api.example/', { method: 'POST' })"];"#;
    let caught = r#"test("caught", async (t) => {
        for (const code of [...attempts, "host.secrets.get('token')"]) await t.call("read", { code: `${code}.catch(() => {})` });
    });"#;
    write_tests(&board, &format!("{attempts}{caught}"));
    assert_shows(
        &check(&board).fails(1, "3 errors").stdout,
        &[
            "error: `read` uses a right that is not declared: p does not declare the `emit` capability",
            "other.example:443 is not in the network list",
            "error: `read` is declared a read, but writes",
            "warning: the secret `token` is read but not declared",
        ],
    );
    let shown = r#"test("shown", async (t) => { for (const code of attempts) await t.fails("read", { code }, "undeclared"); });"#;
    write_tests(&board, &format!("{attempts}{shown}"));
    check(&board).ok();

    let bare = shown.replace(r#", "undeclared""#, "");
    write_tests(&board, &format!("{attempts}{shown}{bare}"));
    check(&board).fails(1, "3 errors");
    let code = "host.emit('a').catch(() => host.fetch('https://other.example/'))";
    write_tests(
        &board,
        &format!(r#"test("a", (t) => t.fails("read", {{ code: "{code}" }}, {{ code: "undeclared" }}));"#),
    );
    assert_shows(&check(&board).fails(1, "1 error").stdout, &["the `emit` capability"]);
}

#[test]
fn a_right_that_no_test_uses_is_a_warning() {
    let board = Board::new();
    write_probe(
        &board,
        json!({
            "capabilities": ["fetch", "secrets", "storage"],
            "network": ["used.example", "{config.server}"],
            "readRequests": ["POST https://{config.server}/search"],
            "credentials": [{ "hosts": ["used.example"], "header": "X-Key", "value": "{key}" }],
            "secrets": { "other": {} },
            "config": { "properties": { "server": { "type": "string" } } },
        }),
    );
    let some = r#"test("some", (t) => (t.fetch("GET /", {}), t.call("read", { code: "void await host.fetch('https://used.example/')" })));"#;
    write_tests(&board, some);
    let findings = board.run(&["plugin", "check", FOLDER, "--json"]).lines();
    let names: Vec<_> = findings.iter().map(|it| it["message"].as_str().unwrap().split('`').nth(1).unwrap()).collect();
    assert_eq!(names, ["storage", "POST https://{config.server}/search", "{config.server}", "other", "write"]);
    board.run(&["plugin", "check", FOLDER, "--strict"]).fails(1, "0 errors and 5 warnings");

    let rest = r#"test("the rest", async (t) => {
        t.config("server", "home.example");
        t.fetch("POST /search", {});
        const code = "void [await host.fetch('https://home.example/search', { method: 'POST' }), await host.secrets.get('other'), await host.storage.list()]";
        await t.call("write", { code });
    });"#;
    write_tests(&board, &format!("{some}{rest}"));
    board.run(&["plugin", "check", FOLDER, "--strict"]).ok();
}

#[test]
fn a_result_that_does_not_fit_its_output_fails_the_test_and_the_check() {
    let board = Board::new();
    let manifest = json!({ "name": "p", "commands": { "a": { "output": { "type": "string" } } } });
    board.write_plugin(manifest.clone(), "export default { commands: { a: () => 'text' } }");
    write_tests(&board, "test('a', (t) => t.call('a'));");
    check(&board).ok();
    board.write_plugin(manifest, "export default { commands: { a: () => 1 } }");
    assert_shows(
        &check(&board).fails(1, "1 error").stdout,
        &["a test fails: plugin.test.js > a", "does not fit its `output`"],
    );
}
