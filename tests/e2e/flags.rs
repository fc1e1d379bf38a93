//! Flags from schemas, including those that MCP servers really have.

use serde_json::{Value, json};

use crate::{
    harness::{Board, Run},
    probe,
};

fn with_properties(properties: Value) -> Board {
    probe::with_mirror(json!({ "input": { "type": "object", "properties": properties } }))
}

fn mirror(board: &Board, words: &str) -> Run {
    board.sh(&format!("probe mirror {words}"))
}

#[track_caller]
fn check(board: &Board, words: &str, expected: Value) {
    assert_eq!(mirror(board, words).json(), expected, "{words}");
}

#[test]
fn the_schema_decides_a_type_and_the_look_never_does() {
    let board = with_properties(json!({
        "thread_ts": { "type": "string" },
        "note": { "anyOf": [{ "type": "string" }, { "type": "null" }], "default": null },
        "id": { "type": ["string", "integer"] },
        "count": { "type": ["integer", "null"] },
        "ratio": { "type": "number" },
        "anything": {},
    }));
    for text in ["1234567890.123456", "1234.5600", "007", "true", "null", "[1]", "{}", "\"quoted\"", "", " é😀 "] {
        let sent = board.run(&["probe", "mirror", "--thread-ts", text, "--note", text]).json();
        assert_eq!(sent, json!({ "thread_ts": text, "note": text }));
    }
    check(&board, "", json!({}));
    check(&board, "--id 12 --count 007 --ratio -.5", json!({ "id": "12", "count": 7, "ratio": -0.5 }));
    check(&board, "--count null --anything 1.50", json!({ "count": null, "anything": "1.50" }));
    check(&board, "--anything '{\"a\":1}'", json!({ "anything": { "a": 1 } }));
    mirror(&board, "--count many").fails(2, "--count takes an integer, not \"many\"");
    mirror(&board, "--count 1.5").fails(2, "count");
    mirror(&board, "--count 1 --count 2").fails(2, "--count");
}

#[test]
fn arrays_repeat_or_come_as_json() {
    let board = with_properties(json!({
        "to": { "type": "array", "items": { "type": "string" } },
        "ids": { "anyOf": [{ "type": "array", "items": { "type": "integer" } }, { "type": "null" }] },
        "rows": { "type": "array", "items": { "type": "array", "items": { "type": "integer" } } },
        "edits": { "type": "array", "items": { "type": "object" } },
        "either": { "oneOf": [{ "type": "string" }, { "type": "array", "items": { "type": "string" } }] },
    }));
    check(&board, "--to a@example.com", json!({ "to": ["a@example.com"] }));
    check(&board, "--to a,b --to 007", json!({ "to": ["a,b", "007"] }));
    check(&board, r#"--to '["a", "b"]' --ids []"#, json!({ "to": ["a", "b"], "ids": [] }));
    check(&board, "--to [1] --ids -1 --ids 2", json!({ "to": ["[1]"], "ids": [-1, 2] }));
    check(&board, "--rows [1,2]", json!({ "rows": [[1, 2]] }));
    check(&board, "--rows [[1],[2]]", json!({ "rows": [[1], [2]] }));
    check(&board, r#"--edits '{"a":1}'"#, json!({ "edits": [{ "a": 1 }] }));
    check(&board, "--either a", json!({ "either": "a" }));
    check(&board, "--either a --either b", json!({ "either": ["a", "b"] }));
    mirror(&board, "--ids x").fails(2, "--ids takes an integer");
    mirror(&board, "--edits '{a:1}'").fails(2, "--edits takes a JSON object: key must be a string");
}

#[test]
fn references_alternatives_and_cycles_are_followed() {
    let board = probe::with_mirror(json!({ "input": {
        "type": "object",
        "allOf": [{ "$ref": "#/$defs/Base" }],
        "oneOf": [
            { "properties": { "mode": { "const": "a" }, "size": { "type": "integer" } } },
            { "properties": { "mode": { "const": "b" } }, "required": ["mode"] },
        ],
        "$defs": {
            "Base": { "properties": {
                "level": { "allOf": [{ "$ref": "#/$defs/a%20level" }] },
                "tree": { "anyOf": [{ "$ref": "#/$defs/Node" }, { "type": "null" }] },
                "width": { "anyOf": [{ "type": "integer" }, { "enum": ["auto"] }] },
            } },
            "a level": { "enum": [1, 2, "07"] },
            "Node": { "type": "object", "properties": { "child": { "$ref": "#/$defs/Node" } } },
        },
    } }));
    check(&board, "--level 2 --width 3 --size 4", json!({ "level": 2, "width": 3, "size": 4 }));
    check(&board, "--level 07 --width auto --mode b", json!({ "level": "07", "width": "auto", "mode": "b" }));
    check(&board, r#"--tree '{"child":{}}'"#, json!({ "tree": { "child": {} } }));
    mirror(&board, "--level 3").fails(2, "level");
    let help = mirror(&board, "--help");
    assert!(help.ok().contains("--mode <a|b>") && help.ok().contains("keys: child?: JSON"), "{help:#?}");
}

#[test]
fn booleans_have_both_forms() {
    let board = with_properties(json!({ "isDraft": { "type": ["boolean", "null"] } }));
    for (words, value) in
        [("--is-draft", true), ("--isDraft=true", true), ("--no-is-draft", false), ("--is-draft false", false)]
    {
        check(&board, words, json!({ "isDraft": value }));
    }
    mirror(&board, "--is-draft=perhaps").fails(2, "true or false");
    mirror(&board, "--is-draft --no-is-draft").fails(2, "cannot be used with");
}

#[test]
fn clashing_names_all_get_a_flag() {
    let (text, switch) = (json!({ "type": "string" }), json!({ "type": "boolean" }));
    let board = with_properties(json!({
        "help": text, "json": switch, "dryRun": switch, "timeout": text, "output": text, "args": text,
        "maxResults": text, "max_results": text, "pageSize": text,
        "body": text, "body_file": text, "cache": switch, "no_cache": switch, "$top": text, "a b=c": text, "": text,
    }));
    check(&board, "--arg-help x --arg-json --arg-dry-run --json", json!({ "help": "x", "json": true, "dryRun": true }));
    check(&board, "--timeout soon --output o --args a", json!({ "timeout": "soon", "output": "o", "args": "a" }));
    check(
        &board,
        "--maxResults 1 --max_results 2 --page-size 3",
        json!({ "maxResults": "1", "max_results": "2", "pageSize": "3" }),
    );
    check(&board, "--body-file x --no-cache --cache", json!({ "body_file": "x", "no_cache": true, "cache": true }));
    check(&board, "--top 1 --a-b-c 2 --arg- 3", json!({ "$top": "1", "a b=c": "2", "": "3" }));
    mirror(&board, "--max-results 1").fails(2, "--max-results");
    assert!(mirror(&board, "--help").ok().contains("--arg-help <TEXT>"));

    let before_the_name = board.sh(r#"--timeout 30s --args '{"body":"b"}' probe mirror --timeout soon"#);
    assert_eq!(before_the_name.json(), json!({ "body": "b", "timeout": "soon" }));
}

#[test]
fn text_may_start_with_a_dash_but_a_flag_is_never_swallowed() {
    let board = Board::new();
    for text in ["-5", "- item", "--- a/file", "-1 day", "-", "--force is risky"] {
        assert_eq!(board.run(&["echo", "say", text]).json()["text"], text);
    }
    assert_eq!(board.sh("echo say --text -rf").json()["text"], "-rf");
    assert_eq!(board.sh("echo say -- --json").json()["text"], "--json");
    assert_eq!(board.sh("echo say --text=--help").json()["text"], "--help");

    board.sh("echo announce --text --dry-run").fails(2, "--text needs a value");
    board.sh("echo announce --txet hi").fails(2, "did you mean `--text`?");
    board.sh("echo announce hi --dryrun").fails(2, "did you mean `--dry-run`?");
    board.sh("echo announce -n").fails(2, "put `--` before it");
    board.sh("echo announce two words").fails(2, "one argument too many");
    assert!(board.audit("--plugin echo --command announce").is_empty());
}

#[test]
fn positionals_fill_what_flags_leave() {
    let (text, texts) = (json!({ "type": "string" }), json!({ "type": "array", "items": { "type": "string" } }));
    let board = probe::with_mirror(json!({
        "input": { "type": "object", "properties": { "to": text, "words": texts }, "required": ["to"] },
        "positional": ["to", "words"],
    }));
    check(&board, "ann a b", json!({ "to": "ann", "words": ["a", "b"] }));
    check(&board, "a --to ann b", json!({ "to": "ann", "words": ["a", "b"] }));
    mirror(&board, "").fails(2, "usage: switchboard probe mirror <to> [<words>…]");
}

#[test]
fn arguments_and_text_come_from_files_as_people_save_them() {
    let board = with_properties(json!({ "a": { "type": "string" }, "b": { "type": "string" } }));
    board.write("args.json", "\u{feff}{\r\n  \"a\": \"1\",\r\n  \"b\": \"2\"\r\n}\r\n");
    board.write("text.txt", "\u{feff}one\r\ntwo\n");
    board.write("latin1.txt", b"caf\xe9");
    check(&board, "--args @args.json --b 3", json!({ "a": "1", "b": "3" }));
    check(&board, "--a-file text.txt", json!({ "a": "one\r\ntwo\n" }));
    assert_eq!(board.run_with_input(&["probe", "mirror", "--args", "-"], r#"{"a":"x"}"#).json(), json!({ "a": "x" }));
    assert_eq!(board.run_with_input(&["probe", "mirror", "--a-file", "-"], "x\n").json(), json!({ "a": "x\n" }));

    mirror(&board, "--a-file latin1.txt").fails(2, "latin1.txt is not UTF-8");
    mirror(&board, "--a-file missing.txt").fails(2, "cannot read missing.txt");
    mirror(&board, "--a-file - --b-file -").fails(2, "only once");
    mirror(&board, "--a x --a-file text.txt").fails(2, "cannot be used with");
    mirror(&board, "--args [1]").fails(2, "--args must be one JSON object");
    mirror(&board, "--args '{\"a\":'").fails(2, "line 1 column 5");
}

#[test]
fn input_past_a_limit_is_refused_by_name_and_input_below_it_is_not() {
    let board = probe::board();
    board.sh("settings set json-size 1MiB").ok();
    board.sh("settings set file-size 1MiB").ok();
    board.write("fits.txt", "x".repeat(1_000_000));
    assert_eq!(board.sh("probe repeat --text-file fits.txt --times 1").ok().len(), 1_000_000);
    board.sh("probe repeat --text-file /dev/zero --times 1").fails(5, "json-size limit of 1 MiB");
    board.sh("probe inspect /dev/zero").fails(5, "file-size limit of 1 MiB");
    board.sh("probe inspect fits.txt --more fits.txt").fails(5, "file-size");

    board.write("deep.json", format!(r#"{{"value":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)));
    board.sh("probe give --args @deep.json").fails(5, "json-depth");
}
