//! The views of the audit log.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::{
    harness::{Board, Run, eventually},
    probe::Stream,
    terminal::{COLUMNS, Terminal},
};

/// A read, a write and a refusal by `bot`, and the operator's change that caused the refusal.
fn busy() -> Board {
    let board = Board::new();
    board.sh("policy disable echo recall").ok();
    for args in [["echo", "say", "hi"], ["echo", "announce", "news"], ["echo", "recall", "k"]] {
        Run::of(board.command(&args).env("SWITCHBOARD_CALLER", "bot"));
    }
    board
}

fn commands(records: Vec<Value>) -> Vec<String> {
    records.iter().map(|record| record["command"].as_str().unwrap().into()).collect()
}

#[test]
fn filters_pick_records_newest_first() {
    let board = busy();
    assert_eq!(commands(board.audit("--caller bot")), ["recall", "announce", "say"]);
    assert_eq!(commands(board.audit("--kind call --writes")), ["announce"]);
    assert_eq!(commands(board.audit("--outcome denied --plugin echo")), ["recall"]);
    assert_eq!(commands(board.audit("--since 1h --limit 2")), ["recall", "announce"]);
    assert!(board.audit("--until yesterday").is_empty() && board.audit("--on 2020-01-01").is_empty());
    board.sh("audit --since whenever").fails(2, "is not a time");
    board.sh("audit --since today --until yesterday").fails(2, "earlier than");
    board.sh("audit --outcome denid").fails(2, "denied");
}

#[test]
fn tables_show_local_times() {
    let board = busy();
    board.sh("settings set time-zone Asia/Kolkata").ok();
    let time: jiff::Timestamp = board.audit("--command say")[0]["time"].as_str().unwrap().parse().unwrap();
    let local = time.in_tz("Asia/Kolkata").unwrap().strftime("%Y-%m-%d %H:%M:%S").to_string();
    assert!(board.sh("audit --command say").ok().contains(&local));
    assert_eq!(board.audit(&format!("--command say --since '{local}'")).len(), 1);
    assert!(board.audit(&format!("--command say --until '{local}'")).is_empty());
}

#[test]
fn follow_goes_on_from_the_newest_without_a_gap() {
    let board = busy();
    let mut records = Stream::of(board.command(&["audit", "--follow", "--json", "--command", "say"]).spawn().unwrap());
    assert_eq!(records.next()["args"]["text"], "hi");
    board.sh("echo announce skipped").ok();
    board.sh("echo say later").ok();
    assert_eq!(records.next()["args"]["text"], "later");
}

#[test]
fn show_draws_the_tree_from_the_caller_to_what_a_timer_did() {
    let board = Board::new();
    Run::of(board.command(&["echo", "later", "10ms", "ping"]).env("SWITCHBOARD_CALLER", "bot")).ok();
    eventually("the timer has fired", || !board.audit("--command announce --outcome ok").is_empty());
    let id = board.audit("--command announce")[0]["id"].to_string();
    let tree = board.run(&["audit", "show", &id]);
    let places = [
        "says it is \"bot\"",
        "\n└─ #",
        "echo later",
        "├─ ok  timers.",
        "\n   └─ #",
        "echo announce",
        "◀",
        "└─ ok  emit.",
    ];
    let places = places.map(|text| tree.ok().find(text).unwrap_or_else(|| panic!("{text}: {}", tree.stdout)));
    assert!(places.is_sorted(), "{}", tree.stdout);
    assert_eq!(board.run(&["audit", "show", &id, "--json"]).lines().len(), 2);
    board.sh("audit show 99999").fails(1, "99999");
}

#[test]
fn summary_counts_and_stays_on_one_screen() {
    let board = busy();
    let summary = board.sh("audit summary --caller bot --json").json();
    assert_eq!(
        summary["total"],
        json!({ "calls": 3, "writes": 1, "failed": 0, "denied": 1, "pending": 0, "unknown": 0 })
    );
    assert_eq!(summary["writes"]["latest"][0]["args"]["text"], "news");
    assert_eq!(board.sh("audit summary --on 2020-01-01 --json").json()["total"]["calls"], 0);

    for n in 0..12 {
        let slip = format!("slip{n}");
        for args in [["echo", "announce", "x"], ["echo", &slip, "x"], ["policy", "readonly", "nothing"]] {
            Run::of(board.command(&args).env("SWITCHBOARD_CALLER", n.to_string()));
        }
    }
    let screen = Terminal::start(&board, "audit summary").finish();
    assert!(screen.ok().contains("13 writes") && screen.ok().lines().count() <= 36, "{}", screen.stdout);
}

#[test]
fn usage_gives_commands_that_tighten_without_breaking_what_was_used() {
    let board = Board::new();
    assert_eq!(board.sh("audit usage echo --json").json()["tighten"], json!(["switchboard disable echo"]));
    board.sh("echo recall k").ok();
    board.sh("policy disable echo say").ok();
    board.sh("echo say refused").fails(3, "say");
    let usage = board.sh("audit usage echo --json").json();
    assert_eq!(usage["commands"]["used"], json!({ "recall": 1 }));
    assert_eq!(usage["capabilities"]["unused"], json!(["emit", "timers"]));

    let text = board.sh("audit usage");
    let advice: Vec<_> = text.ok().lines().filter_map(|line| line.trim().strip_prefix("switchboard ")).collect();
    assert_eq!(
        advice,
        [
            "policy readonly echo",
            "policy only echo recall",
            "policy cap-disable echo emit",
            "policy cap-disable echo timers"
        ]
    );
    for line in advice {
        board.sh(line).ok();
    }
    board.sh("echo recall k").ok();
    assert_eq!(board.sh("audit usage echo --json").json()["tighten"], json!([]));
}

#[test]
fn export_streams_every_record_and_verify_gives_a_head() {
    let board = Board::new();
    let line = r#"{"plugin":"echo","command":"say","args":{"text":"a,\"b\""}}"#;
    board.run_with_input(&["batch", "--jobs", "32"], format!("{line}\n").repeat(1200)).ok();
    let records = board.sh("audit export --kind call").lines();
    assert_eq!(records.len(), 1200);
    assert_eq!(board.audit("--kind call").len(), 50);
    assert_eq!(board.audit("--kind call --limit 1100").len(), 1100);

    let export = board.sh("audit export --kind call --format csv");
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(export.ok().as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!((rows.len(), rows[0]["args"].as_str()), (1200, r#"{"text":"a,\"b\""}"#));

    let head = board.sh("audit verify --json").json()["head"].as_str().unwrap().to_owned();
    board.sh("echo say more").ok();
    assert!(board.run(&["audit", "verify", "--head", &head]).ok().contains("The chain is whole"));
}

#[test]
fn a_callers_text_cannot_move_the_cursor_fake_a_row_or_be_a_formula() {
    let board = Board::new();
    let forged = format!("\x1b[1A\r\n999  ok\u{202e}\u{9b}{}999  ok", " ".repeat(COLUMNS));
    Run::of(board.command(&["echo", "say", &forged]).env("SWITCHBOARD_CALLER", &forged)).ok();
    let id = &board.audit("--command say")[0]["id"];
    Run::of(board.command(&["echo", "say", "hi"]).env("SWITCHBOARD_CALLER", " =1+1;@SUM(A1)")).ok();

    for view in ["audit".into(), "audit summary".into(), format!("audit show {id}")] {
        let screen = Terminal::start(&board, &view).finish();
        assert!(!screen.ok().contains(['\x1b', '\r', '\u{202e}', '\u{9b}']), "{view}");
        assert!(
            screen.ok().lines().all(|line| line.width() <= COLUMNS && !line.starts_with("999")),
            "{}",
            screen.stdout
        );
    }
    let csv = board.sh("audit export --csv --kind call");
    assert_eq!(csv.ok().lines().count(), 3);
    assert!(csv.ok().contains(",' =1+1;'@SUM(A1),"), "{}", csv.stdout);
}
