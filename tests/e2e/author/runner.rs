//! `plugin test`: what fails a test, how that is shown, and the ways to run tests.

use std::{
    fs,
    io::{BufRead, BufReader},
};

use serde_json::json;

use super::{FOLDER, assert_left_nothing, assert_shows, test, write_probe, write_tests};
use crate::harness::Board;

fn board() -> Board {
    let board = Board::new();
    write_probe(&board, json!({ "capabilities": ["fetch", "storage"], "network": ["api.example"] }));
    board
}

#[test]
fn a_failure_shows_a_diff_its_line_and_what_was_printed() {
    let board = board();
    let run = test(
        &board,
        r#"test("differs", async (t) => {
          console.log("from the test");
          const result = await t.call("read", { code: "(console.log('from the plugin'), { a: 1, b: [2] })" });
          expect(result).toEqual({ a: 1, b: [3] });
        });
        test("throws", (t) => t.call("read", { code: "null.x" }));
        test("passes", () => {});"#,
    );
    run.fails(1, "1 passed, 2 failed, 0 skipped");
    assert_shows(&run.stdout, &["FAIL plugin.test.js > differs", "-     3,\n     +     2,", "at plugin.test.js:5:"]);
    assert_shows(&run.stdout, &["from the test", "from the plugin", "`read` failed with failed", "plugin.test.js:7:"]);
    assert_shows(&run.stdout, &["Uncaught TypeError", "ok   plugin.test.js > passes"]);
    assert!(!run.stdout.contains("joined"), "{}", run.stdout);
    assert_left_nothing(&board);
}

#[test]
fn each_matcher_holds_where_it_should_and_nowhere_else() {
    let run = test(
        &board(),
        r#"const cases = [
          ["toBe", 1, 1, "1"], ["toBe", NaN, NaN, 0],
          ["toEqual", { a: [1], b: undefined }, { a: [1] }, { a: [1, 2] }],
          ["toEqual", { a: 1, b: 2 }, { b: 2, a: 1 }, { a: 1 }],
          ["toEqual", { a: null }, { a: null }, {}],
          ["toEqual", "a\nb", "a\nb", "a\nb\n"],
          ["toEqual", new Date(1), new Date(1), new Date(2)],
          ["toEqual", new Map([[1, 2]]), new Map([[1, 2]]), new Map([[1, 3]])],
          ["toEqual", new Uint8Array([1]), new Uint8Array([1]), [1]],
          ["toEqual", { id: "x7" }, { id: /^x\d$/ }, { id: /^y/ }],
          ["toEqual", [1], [expect.any(Number)], [expect.any(String)]],
          ["toEqual", [{ a: 1, b: 2 }], [expect.objectContaining({ a: 1 })], [expect.objectContaining({ c: 1 })]],
          ["toMatchObject", { a: [{ b: 1, c: 2 }] }, { a: [{ b: 1 }] }, { a: [] }],
          ["toMatchObject", { a: 1 }, { b: undefined }, { a: undefined }],
          ["toMatchObject", { a: [1] }, { a: [1] }, { a: { 0: 2 } }],
          ["toContain", "abc", "b", "d"], ["toContain", [1], 1, "1"], ["toContainEqual", [{ a: 1 }], { a: 1 }, { a: 2 }],
          ["toEqual", "a", expect.any(String), expect.any(Object)], ["toEqual", 1, expect.any(Number), expect.any(Object)],
          ["toEqual", {}, expect.any(Object), expect.any(Array)], ["toEqual", 0, 0, -0],
          ["toEqual", { a: { b: 1, c: 2 } }, expect.objectContaining({ a: { b: 1, c: 2 } }), expect.objectContaining({ a: { b: 1 } })],
          ["toMatch", "abc", /b/g, /d/], ["toHaveLength", [1], 1, 2],
          ["toBeGreaterThan", 2, 1, 2], ["toBeLessThan", 2, 3, 2],
        ];
        const throws = (check) => { try { check(); } catch { return; } throw new Error("it held"); };
        test("matchers", () => {
          for (const [name, actual, right, wrong] of cases) {
            console.log(name, actual);
            expect(actual)[name](right);
            expect(actual).not[name](wrong);
            throws(() => expect(actual)[name](wrong));
            throws(() => expect(actual).not[name](right));
          }
          for (const [name, right, wrong] of [["toBeNull", null, undefined], ["toBeUndefined", undefined, null], ["toBeDefined", null, undefined], ["toBeTruthy", 1, 0]]) {
            expect(right)[name]();
            throws(() => expect(wrong)[name]());
          }
          for (const [name, actual, expected] of [
            ["toBeLessThan", null, 5], ["toBeGreaterThan", undefined, 5], ["toBeGreaterThan", 6, "5"], ["toHaveLength", 5, 1],
            ["toMatch", "a", undefined], ["toMatchObject", null, {}], ["toContain", [{}], {}], ["toBeTruthy", 1, 2],
          ]) {
            throws(() => expect(actual)[name](expected));
            throws(() => expect(actual).not[name](expected));
          }
          throws(() => expect(Promise.resolve()).toBeDefined());
          throws(() => expect(new Blob(["a"])).toEqual(new Blob(["b"])));
        });"#,
    );
    run.ok();
}

#[test]
fn a_slip_in_a_test_fails_it_and_says_what_it_was() {
    let board = board();
    let caught = r#"t.call("read", { code: "host.fetch('https://api.example/a').then(() => 1, () => 2)" })"#;
    let slips = [
        (caught.to_owned(), "unexpected request: GET https://api.example/a"),
        (format!(r#"(t.fetch("POST /a", {{}}).always(), {caught})"#), "the test has replies for:\n       POST /a"),
        (r#"t.fetch("GET /never", {})"#.into(), "an expected request never came: GET /never"),
        (format!(r#"(t.fetch("GET /a", {{ items: [] }}), {caught})"#), r#"a reply has no field "items""#),
        (format!(r#"(t.fetch("GET /a", {{ status: 5 }}), {caught})"#), "invalid status code"),
        (format!(r#"(t.fetch("GET /a", () => expect(1).toBe(2)), {caught})"#), "toBe does not hold"),
        (format!(r#"(t.fetch("GET /a", fault("tmeout")), {caught})"#), "unknown variant `tmeout`"),
        (r#"t.fetch("/a", {})"#.into(), "write a route as"),
        (r#"void t.call("read", { code: "1" })"#.into(), "the test ended before this did"),
        (r#"t.fails("read", { code: "1" })"#.into(), "was to fail, but gave 1"),
        (r#"t.fails("read", { code: "null.x" }, "denied")"#.into(), "failed in another way"),
        ("expect(1).toStrictEqual(1)".into(), "expect has no toStrictEqual; it has toBe"),
        ("expect([...Array(5000).keys()]).toEqual([])".into(), "more lines"),
        (r#"t.fails("raed")"#.into(), "failed in another way"),
        (r#"t.call("raed")"#.into(), "no command named \"raed\""),
        (r#"void t.policy({ readonly: true })"#.into(), "unknown field `readonly`"),
        (r#"void t.policy({ only: ["raed"] })"#.into(), "did you mean `read`?"),
        (r#"void t.config("nothing", 1)"#.into(), "no setting named \"nothing\""),
        (r#"t.clock.advance("5")"#.into(), "is not a delay"),
        (r#"void Promise.reject(new Error("left alone"))"#.into(), "left alone"),
    ];
    let run =
        test(&board, &slips.iter().map(|(body, _)| format!("test('slip', (t) => {body});\n")).collect::<String>());
    run.fails(1, &format!("0 passed, {} failed", slips.len()));
    for (shown, (_, message)) in run.stdout.split("FAIL ").skip(1).zip(&slips) {
        assert_shows(shown, &[message]);
    }
}

#[test]
fn each_test_starts_afresh_and_a_stuck_one_stops_no_other() {
    let board = board();
    let first_use = r#"test("fresh", async (t) => {
        const code = "[globalThis.used ??= 0, globalThis.used++, await host.storage.get('a'), await host.storage.set('a', 1)]";
        expect(await t.call("read", { code })).toEqual([0, 0, null, null]);
        expect(await t.audit()).toHaveLength(1);
        t.policy({ paused: true });
    });"#;
    test(&board, &first_use.repeat(2)).ok();

    write_tests(
        &board,
        r#"test("loops", () => { for (;;); }); test("waits", (t) => t.call("read", { code: "{ for (;;); }" }));"#,
    );
    let run = board.run(&["plugin", "test", FOLDER, "--timeout", "1s"]);
    run.fails(1, "0 passed");
    assert_shows(&run.stdout, &["it did not end within 1s"]);
    assert_left_nothing(&board);
}

#[test]
fn tests_import_only_from_the_plugin_and_from_helpers_beside_it() {
    let board = board();
    board.write("plugins/a.test-helper.js", "export const one = 1;\nexport default function two() { return 2; }\nexport function fail() {\n  throw new Error('here');\n}");
    board.write(&format!("{FOLDER}/data/three.json"), "\u{feff}{ \"__proto__\": 3 }\r\n");
    let run = test(
        &board,
        r#"import two, { one as first, fail } from "../a.test-helper.js";
        import * as all from "./../a.test-helper.js";
        import three from "./data/three.json" with { type: "json" };
        test("sums", () => expect([first, two(), ...Object.values(three), all.one]).toEqual([1, 2, 3, 1]));
        test("fails", fail);"#,
    );
    run.fails(1, "1 passed, 1 failed");
    assert_shows(&run.stdout, &["../a.test-helper.js:4:"]);

    for file in ["far.test-helper.js", "plugins/near.js", "plugins/other/deep.test-helper.js"] {
        board.write(file, "export default 1;");
    }
    let private = board.write("plugins/private.json", "1");
    std::os::unix::fs::symlink(private, board.path("plugins/p/link.js")).unwrap();
    for (source, message) in [
        (r#"import a from "../private.json";"#, "outside the plugin's folder"),
        (r#"import "./link.js";"#, "outside the plugin's folder"),
        (r#"import "../../far.test-helper.js";"#, "outside the plugin's folder"),
        (r#"import "../near.js";"#, "outside the plugin's folder"),
        (r#"import "../other/deep.test-helper.js";"#, "outside the plugin's folder"),
        (r#"import fs from "node:fs";"#, "plugin.test.js:2:1: cannot import \"node:fs\""),
        (r#"import "./missing.js";"#, "there is no file missing.js"),
        (r#"import "./plugin.test.js";"#, "in a circle"),
        (r#"import { it } from "switchboard/test";"#, "does not export `it`"),
        ("test('a', () => {", "plugin.test.js:2:"),
        ("\nnull.x;", "plugin.test.js:3:"),
    ] {
        assert_shows(&test(&board, source).fails(1, "1 failed").stdout, &["(loading the file)", message]);
    }
}

#[test]
fn tests_can_be_filtered_skipped_and_reported() {
    let board = board();
    board.run(&["plugin", "test", FOLDER]).fails(2, "has no tests");
    board.write(&format!("{FOLDER}/node_modules/a/a.test.js"), "not JavaScript");
    write_tests(
        &board,
        r#"beforeEach((t) => t.fetch("GET /*", { text: "hi" }).always());
        test("Finds", (t) => t.call("read", { code: "(await host.fetch('https://api.example/a')).text()" }));
        test('<b> & "\u001b[2J"', () => { throw new Error("]]> \u0000"); });
        test.skip("later", () => {});"#,
    );
    let found = board.run(&["plugin", "test", FOLDER, "--filter", "finds", "--json"]).json();
    assert_eq!((&found["verdict"], &found["exchanges"][0]["reply"]["text"]), (&json!("passed"), &json!("hi")));
    board.run(&["plugin", "test", FOLDER, "--filter", "nothing"]).fails(2, "no test's file or name holds");

    let run = board.run(&["plugin", "test", FOLDER, "--junit", "out/junit.xml"]);
    run.fails(1, "1 passed, 1 failed, 1 skipped");
    let xml = fs::read_to_string(board.path("out/junit.xml")).unwrap();
    assert_shows(
        &xml,
        &[r#"name="p" tests="3" failures="1" skipped="1""#, "&lt;b&gt; &amp; &quot;", "]]&gt;", "<skipped/>"],
    );
    assert!(!(xml + &run.stdout).contains(['\x1b', '\0']));
}

#[test]
fn a_file_or_a_run_in_which_no_test_runs_does_not_pass() {
    let board = board();
    test(&board, "test.skip('later', () => {});").fails(2, "no test ran");
    assert_shows(&test(&board, "").fails(1, "1 failed").stdout, &["it declares no test"]);
    for file in ["x.test.ts", "y.test.mjs", "z.spec.js", "data.test.json", "latest.js"] {
        board.write(&format!("{FOLDER}/{file}"), "");
    }
    let run = test(&board, "test('a', () => {});");
    assert_shows(&run.fails(1, "1 passed, 3 failed").stdout, &["FAIL x.test.ts", "its name ends in .test.js"]);
}

#[test]
fn a_timer_that_fails_fails_its_test_unless_that_is_expected() {
    let board = Board::new();
    write_probe(&board, json!({ "capabilities": ["timers"] }));
    let run = test(
        &board,
        r#"const set = (t, code) => t.call("write", { code: `host.timers.after("a", "1h", "write", { code: "${code}" })` });
        const timer = (name, code, options) => test(name, async (t) => {
          await set(t, code);
          await t.clock.advance("1h", options);
          await t.clock.advance("1h");
        });
        timer("unexpected", "null.x");
        timer("another", "null.x", { fails: "denied" });
        timer("none", "1", { fails: "failed" });
        timer("expected", "null.x", { fails: { command: "write", code: "failed" } });
        timer("shown", "host.emit('a')", { fails: "undeclared" });"#,
    );
    let shown =
        ["a timer ran `write`, which failed with failed", "in another way", "but none did", "plugin.test.js:5:"];
    assert_shows(&run.fails(1, "2 passed, 3 failed").stdout, &shown);
    assert!(!board.run(&["plugin", "check", FOLDER]).fails(1, "3 errors").stdout.contains("not declared"));
}

#[test]
fn watch_runs_again_after_a_change() {
    let board = board();
    write_tests(&board, "test('first', () => {});");
    let mut child = board.command(&["plugin", "test", FOLDER, "--watch"]).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    write_tests(&board, "test('the second', () => {});");
    let second = lines.next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(
        [first.unwrap(), second.unwrap()],
        ["first", "the second"].map(|it| format!("ok   plugin.test.js > {it}"))
    );
}
