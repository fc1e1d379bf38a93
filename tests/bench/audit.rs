//! The audit log at a million records, and at a tenth of that.

use std::{
    io::{BufWriter, Write},
    process::Stdio,
    time::Instant,
};

use crate::{
    harness::Board,
    measure::{Goal, median, medians, memory, peer, report, time},
};

const RARE_RECORDS: usize = 100;
const SAY: &str = r#"{"plugin":"echo","command":"say","args":{"text":"hello"}}"#;
const RARE_PLUGIN: &str = r#"{"plugin":"echo@rare","command":"say","args":{"text":"hello"}}"#;
const RARE_OUTCOME: &str = r#"{"plugin":"echo","command":"announce","args":{"text":"hello"}}"#;

pub fn run() {
    let (board, empty) = (Board::new(), Board::new());
    board.sh("instance add echo rare").ok();
    board.sh("policy disable echo announce").ok();
    let mut records = 0;
    for size in [100_000, 1_000_000] {
        let rate = fill(&board, size - std::mem::replace(&mut records, size));
        println!("  {size} records, the last of them made by `batch --jobs 64` at {rate:.0} calls a second");
        measure(&board, &empty);
    }
}

/// Real calls, with the rare ones spread evenly. Gives their rate.
fn fill(board: &Board, calls: usize) -> f64 {
    let started = Instant::now();
    let mut batch =
        board.command(&["batch", "--jobs", "64"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut input = BufWriter::new(batch.stdin.take().unwrap());
    for call in 0..calls {
        let line = [RARE_PLUGIN, RARE_OUTCOME].get(call % (calls / RARE_RECORDS)).unwrap_or(&SAY);
        writeln!(input, "{line}").unwrap();
    }
    drop(input);
    batch.wait().unwrap();
    calls as f64 / started.elapsed().as_secs_f64()
}

fn measure(board: &Board, empty: &Board) {
    let peak = || memory(board.status()["pid"].as_i64().unwrap(), "status", "VmHWM");
    let budget = |what, figure, most, unit| report(what, (figure, most), unit, "the budget", Goal::AtMost(1.0));
    budget("the daemon's peak memory while filling", peak(), 100.0, "MB");

    let restart = |_| {
        board.sh("daemon stop").ok();
        time(&mut board.command(&["daemon", "start"]))
    };
    budget("the daemon's start", median((0..3).map(restart).collect()), 1000.0, "ms");

    let mut bare = board.program(peer("true"));
    for (what, filter) in
        [("newest 50", ""), ("  of a rare plugin", "--plugin echo@rare"), ("  of a rare outcome", "--outcome denied")]
    {
        assert_eq!(board.audit(&format!("--limit 50 {filter}")).len(), 50);
        let mut ours = board.command(&["audit", "--json", "--limit", "50"]);
        ours.args(filter.split_whitespace());
        report(what, medians(200, || time(&mut ours), || time(&mut bare)), "ms", "true", Goal::AtMost(6.0));
    }
    let [mut full, mut fresh] = [board, empty].map(|it| it.command(&["echo", "say", "hello"]));
    report(
        "a call",
        medians(300, || time(&mut full), || time(&mut fresh)),
        "ms",
        "with an empty log",
        Goal::AtMost(1.05),
    );

    let (verify, export) =
        (time(&mut board.command(&["audit", "verify"])), time(&mut board.command(&["audit", "export"])));
    report("export", (export, verify), "ms", "verify", Goal::None);
    budget("the daemon's peak memory after both", peak(), 100.0, "MB");
}
