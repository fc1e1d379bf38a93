//! The author's commands: `plugin new`, `run`, `test` and `check`.

mod check;
mod docs;
mod fakes;
mod new;
mod run;
mod runner;

use serde_json::{Value, json};

use crate::harness::{Board, Run};

/// Where [`Board::write_plugin`] puts the plugin of these tests.
const FOLDER: &str = "plugins/p";

/// A plugin whose two commands, `read` and `write`, run the code that they are given.
fn write_probe(board: &Board, mut manifest: Value) {
    let input =
        json!({ "properties": { "code": { "type": "string" }, "file": { "type": "string", "format": "binary" } } });
    let command = |write| json!({ "write": write, "input": input, "positional": ["code"] });
    manifest["name"] = "p".into();
    manifest["commands"] = json!({ "read": command(false), "write": command(true) });
    let source = "const run = ({ code, file }, host) => eval(`(async () => ${code})`)();
        export default { commands: { read: run, write: run } };";
    board.write_plugin(manifest, source);
}

/// The tests start on the file's second line.
fn write_tests(board: &Board, tests: &str) {
    let header = r#"import { beforeEach, expect, fault, test } from "switchboard/test";"#;
    board.write(&format!("{FOLDER}/plugin.test.js"), format!("{header}\n{tests}"));
}

fn test(board: &Board, tests: &str) -> Run {
    write_tests(board, tests);
    board.run(&["plugin", "test", FOLDER])
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// No state directory was made, and no throwaway one is left.
#[track_caller]
fn assert_left_nothing(board: &Board) {
    let names = std::fs::read_dir(board.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    let left: Vec<_> =
        names.filter(|name| ["state", "switchboard"].iter().any(|it| name.to_string_lossy().starts_with(it))).collect();
    assert!(left.is_empty(), "{left:?}");
}
