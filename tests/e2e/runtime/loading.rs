//! A plugin's module, in the forms that people and bundlers write.

use serde_json::json;

use super::{assert_logged, call, manifest, result_of};
use crate::harness::{Board, Run};

/// Replaces the plugin, and calls its command `run`.
fn run(board: &Board, source: &str) -> Run {
    board.install(manifest(["run"]), source);
    call(board, "run")
}

#[test]
fn every_form_of_default_export_loads() {
    let board = Board::new();
    let forms = [
        "export default { commands: { run: () => N } }",
        "export\n/* why not */ default ({ commands: { run: () => N } }) // and no final newline",
        "const a = { commands: { run: () => N } }, b = 0\nexport { b, a as default }\n[b].pop()",
        "const a = { commands: { run: () => N } }; export { a as 'default' }; export {};",
        "export const n = N\nexport function run() { return n }\nexport default { commands: { run } }",
        "export default class { static commands = { run: () => N } }\n[0].pop()",
        "named.commands = { run: () => N }; export default function named() {}",
        "const n = await Promise.resolve(N); export default { commands: { run: () => n } }",
        "\u{feff}#!/usr/bin/env node\r\nexport default {\r\n  commands: { run: () => N },\r\n};\r\n",
    ];
    for (n, form) in forms.iter().enumerate() {
        assert_eq!(run(&board, &form.replace('N', &n.to_string())).json(), json!(n), "{form}");
    }
}

#[test]
fn text_that_looks_like_module_syntax_stays_text() {
    let quotes = r#"const r=/["']/g;const s="use; import x from 'react'; here"; return [s, `export default 1`]"#;
    assert_eq!(result_of(quotes), json!(["use; import x from 'react'; here", "export default 1"]));

    let phases = r#"return ["import.source(a)", String.raw`\import.defer (é)`, /import.source(b)/.source]"#;
    assert_eq!(result_of(phases), json!(["import.source(a)", r"\import.defer (é)", "import.source(b)"]));
}

#[test]
fn the_module_is_strict_and_its_names_are_its_own() {
    let source = "var own = [this === undefined, 'own' in globalThis, import.meta.url];
        try { undeclared = 1 } catch (error) { own.push(error.name) }
        export default { commands: { run: () => own } }";
    assert_eq!(run(&Board::new(), source).json(), json!([true, false, "file:///dist/plugin.js", "ReferenceError"]));
}

#[test]
fn a_module_that_cannot_load_says_where_and_why() {
    let board = Board::new();
    let cases = [
        ("\n  import { z } from 'zod';\nexport default {}", r#"dist/plugin.js:2:3: cannot import \"zod\""#),
        ("export * from './more.js'", r#"dist/plugin.js:1:1: cannot import \"./more.js\""#),
        ("export default {\n  commands: { é: (,) },\n}", "dist/plugin.js:2:19: "),
        ("let twice;\n\nlet twice;\nexport default {}", "dist/plugin.js:3:"),
        ("module.exports = {}", "dist/plugin.js: there is no default export"),
        ("export default { run() {} }", "the default export must be an object such as"),
        ("throw new Error('at the top'); export default {}", "at the top"),
    ];
    for (source, message) in cases {
        run(&board, source).fails(1, message);
    }
}

#[test]
fn a_dynamic_import_fails_only_when_it_runs() {
    let tries =
        "return Promise.all(['node:fs', 'ext:core/mod.js'].map((name) => import(name).catch((e) => e.message)))";
    for message in result_of(tries).as_array().unwrap() {
        assert!(message.as_str().unwrap().starts_with("cannot import"), "{message}");
    }
}

#[test]
fn a_stack_names_the_file_and_line_and_goes_to_the_log() {
    let board = Board::new();
    let source =
        "export default { commands: { run: () => helper() } };\n\nfunction helper() {\n  throw new Error('no');\n}";
    assert_eq!(run(&board, source).fails(1, "no").error()["message"], "no");
    assert_logged(&board, "at helper (dist/plugin.js:4:");
    assert_logged(&board, "(dist/plugin.js:1:41)");
}

/// Unfolded, this line would take the engine longer than a call may.
#[test]
fn a_minified_line_loads_and_keeps_its_columns_and_its_text() {
    let filler = "a=a+b.c;".repeat(150_000);
    let text = ",;{(+".repeat(100);
    let start = format!("var a=0,b={{c:1}};{filler}const p={{commands:{{run:()=>[a,`{text}`,'{text}',");
    let names: String = (0..100).map(|n| format!("a as a{n},")).collect();
    let source = format!("\n{start}Error().stack]}}}};export{{{names}p as default}}");
    let stack = format!("Error\n    at run (dist/plugin.js:2:{})", start.len() + 1);
    assert_eq!(run(&Board::new(), &source).json(), json!([150_000, text, text, stack]));
}

#[test]
fn the_engines_insides_are_out_of_reach() {
    let names = "return Object.getOwnPropertyNames(globalThis)
        .filter((name) => /^(_|Deno|gc$|Shadow|Shared|Atomics|WebAssembly|start)/.test(name))";
    assert_eq!(result_of(names), json!(["__v8xTemporalTimeZone"]));
}

#[test]
fn dates_are_in_utc_and_temporal_knows_the_zones() {
    let body = "const instant = Temporal.Instant.from('2026-03-29T01:30Z');
        return [new Date(2026, 2, 29, 2, 30), instant.toZonedDateTimeISO('Europe/Paris').hour]";
    let board = Board::new().with_variable("TZ", "Europe/Paris");
    let source = format!("export default {{ commands: {{ run() {{ {body} }} }} }}");
    assert_eq!(run(&board, &source).json(), json!(["2026-03-29T02:30:00.000Z", 3]));
}

#[test]
fn each_worker_has_its_own_random_numbers() {
    assert_ne!(result_of("return Math.random()"), result_of("return Math.random()"));
}
