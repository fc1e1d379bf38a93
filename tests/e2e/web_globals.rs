//! The web's globals in a real worker. Each line of a table is `JavaScript ==> outcome`.

use serde_json::{Value, json};

use crate::harness::{Board, eventually};

fn with_evaluator() -> Board {
    let board = Board::new();
    let input = json!({ "type": "object", "properties": { "cases": { "type": "array" } } });
    let manifest = json!({ "name": "web", "commands": { "evaluate": { "write": false, "input": input } } });
    board.install(manifest, include_str!("../web-globals/evaluate.js"));
    board
}

fn evaluate(board: &Board, instance: &str, cases: &[&str]) -> Vec<String> {
    let arguments = json!({ "cases": cases }).to_string();
    serde_json::from_value(board.run_with_input(&[instance, "evaluate", "--args", "-"], arguments).json()).unwrap()
}

#[track_caller]
fn check(table: &str) {
    let rows = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (cases, expected): (Vec<_>, Vec<_>) = rows.map(|row| row.split_once(" ==> ").unwrap()).unzip();
    let outcomes = evaluate(&with_evaluator(), "web", &cases);
    assert_eq!(outcomes.len(), cases.len());
    for ((case, expected), outcome) in cases.iter().zip(expected).zip(outcomes) {
        assert_eq!(outcome, expected, "{case}");
    }
}

#[test]
fn timers_and_events_behave_as_in_node() {
    check(include_str!("../web-globals/cases/events.txt"));
}

#[test]
fn text_urls_cloning_and_crypto_behave_as_in_node() {
    check(include_str!("../web-globals/cases/text.txt"));
}

#[test]
fn the_fetch_classes_behave_as_in_node() {
    check(include_str!("../web-globals/cases/fetch.txt"));
}

#[test]
fn streams_behave_as_in_node() {
    check(include_str!("../web-globals/cases/streams.txt"));
}

#[test]
fn intl_behaves_as_in_node() {
    check(include_str!("../web-globals/cases/intl.txt"));
}

#[test]
fn what_differs_from_node_is_right_or_refused() {
    check(include_str!("../web-globals/cases/differences.txt"));
}

#[test]
fn workers_from_one_snapshot_draw_different_random_values() {
    let board = with_evaluator();
    board.sh("instance add web other").ok();
    let cases = ["Math.random()", "crypto.randomUUID()", "hex(crypto.getRandomValues(new Uint8Array(16)))"];
    for (first, second) in evaluate(&board, "web", &cases).iter().zip(evaluate(&board, "web@other", &cases)) {
        assert_ne!(*first, second);
    }
}

#[test]
fn the_console_describes_values_in_the_log_and_not_the_output() {
    let board = with_evaluator();
    let case = "const a = { map: new Map([[1n, 'x']]), get boom() { throw 1 } }; a.a = a; \
                console.error('%s of %d', 'one', 2, a, new URL('a:b')); return null";
    assert_eq!(evaluate(&board, "web", &[case]), [Value::Null.to_string()]);
    let line = "one of 2 { map: Map(1) { 1n => 'x' }, boom: [Getter], a: [Circular] } URL { href: 'a:b' }";
    eventually("the line is in the log", || board.sh("logs web").ok().contains(line));
}

#[test]
fn a_throwing_listener_fails_its_call_and_not_the_next() {
    let board = with_evaluator();
    let case = "const t = new EventTarget(); t.addEventListener('a', () => { throw new Error('from a listener') }); \
                t.dispatchEvent(new Event('a')); await sleep(1)";
    board.run(&["web", "evaluate", "--args", &json!({ "cases": [case] }).to_string()]).fails(1, "from a listener");
    assert_eq!(evaluate(&board, "web", &["1"]), ["1"]);
}
