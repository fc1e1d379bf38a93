//! Arguments and results: JSON, and files.

use std::fs;

use serde_json::{Value, json};

use super::{call, plugin, result_of};
use crate::harness::Board;

#[test]
fn a_result_is_what_json_makes_of_it() {
    let body = "class Point { x = 1 }; const shared = {};
        return [new Date(0), new URL('https://a.test'), new Point(), { gone: undefined }, undefined, shared, shared]";
    assert_eq!(result_of(body), json!(["1970-01-01T00:00:00.000Z", "https://a.test/", { "x": 1 }, {}, null, {}, {}]));
    assert_eq!(result_of(""), Value::Null);
}

#[test]
fn text_crosses_unchanged_except_half_a_surrogate_pair() {
    let board = plugin(&[("run", "return [args.text, args.text.slice(0, 1), '\\0']")]);
    assert_eq!(call(&board, "run --text 😀é").json(), json!(["😀é", "\u{fffd}", "\0"]));
}

#[test]
fn what_json_would_lose_is_an_error_that_says_where() {
    let cases = [
        ("map", "return { a: [{}, { 'b/c': new Map() }] }", "type Map at /a/1/b~1c, which JSON cannot hold"),
        ("big", "return { id: 1n }", "type BigInt at /id"),
        ("nan", "return [[1], 0 / 0]", "NaN at /1,"),
        ("promise", "return { later: host.storage.get('a') }", "await it first"),
        ("bytes", "return new Uint8Array(1)", "return bytes as a Blob"),
        ("method", "return { f() {} }", "type Function at /f"),
        ("cycle", "const a = {}; return a.a = a", "circular"),
        ("stored", "await host.storage.set('a', new Set())", "the value to store has a value of type Set"),
    ];
    let board = plugin(&cases.map(|(name, body, _)| (name, body)));
    for (command, _, message) in cases {
        call(&board, command).fails(1, message);
    }
}

#[test]
fn past_the_size_limit_a_result_or_a_request_is_refused() {
    let board = plugin(&[
        ("result", "return 'x'.repeat(args.text)"),
        (
            "request",
            "return host.storage.set('key', 'x'.repeat(3e6)).catch(async (e) => [e.code, await host.storage.list()])",
        ),
        ("message", "throw host.error('failed', 'x'.repeat(7e7))"),
    ]);
    board.sh("settings set json-size 1MiB").ok();
    assert_eq!(board.sh("p result --text 1000000").ok().len(), 1_000_000);
    call(&board, "result --text 1100000").fails(5, "the json-size limit of 1 MiB");
    assert_eq!(call(&board, "request").json(), json!(["limit", []]));
    call(&board, "message").fails(1, "xxx");
}

#[test]
fn files_go_in_and_come_out_byte_for_byte() {
    let board = Board::new();
    let files = json!({ "type": "array", "items": { "type": "string", "format": "binary" } });
    let command = json!({ "input": { "type": "object", "properties": { "files": files } } });
    let source = "export default { commands: { async run({ files: [first, second] }) {
        const reversed = new Blob([(await first.bytes()).reverse()], { type: 'image/png' });
        return { names: [first.name, second.name], 'a/~b': [{}, { reversed }], second };
    } } }";
    board.install(json!({ "name": "p", "commands": { "run": command } }), source);
    board.write("first.bin", [0, 255, 128]);
    board.write("empty.txt", "");

    let result = call(&board, "run --files first.bin --files empty.txt --output out").json();
    let saved = |file: &Value| fs::read(board.path(file["path"].as_str().unwrap())).unwrap();
    assert_eq!(result["names"], json!(["first.bin", "empty.txt"]));
    assert_eq!(result["a/~b"][1]["reversed"]["type"], "image/png");
    assert_eq!(saved(&result["a/~b"][1]["reversed"]), [128, 255, 0]);
    assert_eq!(saved(&result["second"]), b"");
}
