//! From nothing to a checked and tested plugin, and what each further test costs.

use std::fs;

use crate::{
    harness::Board,
    measure::{Goal, medians, peer, report, time},
};

const TESTS: usize = 50;

pub fn run() {
    let board = Board::new();
    let mut bare = board.program(peer("true"));
    let plugin = |verb| {
        let mut command = board.command(&["plugin", verb, "x"]);
        time(&mut command)
    };
    let from_nothing = || {
        let _ = fs::remove_dir_all(board.path("x"));
        ["new", "check", "test"].map(plugin).iter().sum()
    };
    report(
        "plugin new, check and test",
        medians(30, from_nothing, || time(&mut bare)),
        "ms",
        "true",
        Goal::AtMost(200.0),
    );

    let tests = format!("for (let i = 0; i < {TESTS}; i++) test(`${{i}}`, (t) => t.call('add', {{ text: 'a' }}));");
    board.write("x/plugin.test.js", format!("import {{ test }} from 'switchboard/test';\n{tests}"));
    let each = medians(10, || plugin("test") / TESTS as f64, || time(&mut bare));
    report("one test of many, with its kernel and worker", each, "ms", "true", Goal::None);
}
