//! The audit log: what a record holds, tampering, pruning, and a log that cannot be written.

use serde_json::{Value, json};

use super::{lab, newest, write};
use crate::harness::{Board, EXECUTABLE, Run, eventually};

const ROUTINE: &str = "audit routine";

fn flood(board: &Board, lines: impl Iterator<Item = Value>) -> Run {
    board.run_with_input(&["batch", "--jobs", "64"], lines.map(|line| format!("{line}\n")).collect::<String>())
}

fn say(text: impl ToString) -> Value {
    json!({ "plugin": "echo", "command": "say", "args": { "text": text.to_string() } })
}

/// Changes the database behind the daemon's back.
fn tamper(board: &Board, tree: &str, change: impl FnOnce(&sled::Tree)) {
    board.sh("daemon stop").ok();
    let mut db = None;
    eventually("the database opens", || {
        db = sled::open(board.home().join("db")).ok();
        db.is_some()
    });
    let tree = db.unwrap().open_tree(tree).unwrap();
    change(&tree);
    tree.flush().unwrap();
}

/// Records 1 to 5 are reads, and the stop that tampering needs is the operator's record 6.
fn five_reads() -> Board {
    let board = Board::new();
    (1..=5).for_each(|n| drop(board.sh(&format!("echo say text-{n}")).json()));
    board
}

fn key(number: u64) -> [u8; 8] {
    number.to_be_bytes()
}

#[test]
fn a_record_says_what_ran_who_asked_and_how_it_ended() {
    let board = lab();
    let script = "await host.storage.set('k', 1); return { id: 7, body: 'private' }";
    let mut shell = board.program("sh");
    shell.args(["-c", r#""$0" lab write "$1" --password hunter2; true"#, EXECUTABLE, script]);
    Run::of(shell.env("SWITCHBOARD_CALLER", "my agent")).ok();

    let record = newest(&board, "");
    assert_eq!(record["args"], json!({ "script": script, "password": "***" }));
    assert_eq!(record["receipt"], json!({ "id": 7 }));
    assert_eq!(record["steps"], json!([{ "request": "storage.set", "target": "k", "outcome": "ok" }]));
    assert_eq!(record["digest"], board.sh("list --json").lines()[1]["digest"]);
    assert!(record["durationMs"].as_f64().unwrap() > 0.0);

    let caller = &record["caller"];
    assert_eq!([&caller["uid"], &caller["label"]], [&json!(nix::unistd::geteuid().as_raw()), &json!("my agent")]);
    assert!(caller["parent"].as_str().unwrap().ends_with("sh") && caller["pid"].is_u64(), "{caller}");
    assert!(caller["program"].as_str().unwrap().starts_with("e2e"), "{caller}");
    assert_eq!(caller["cwd"], json!(board.path("").canonicalize().unwrap()));
}

#[test]
fn large_arguments_are_capped() {
    let board = lab();
    write(&board, &format!("// {}", "x".repeat(100_000))).ok();
    assert!(newest(&board, "").to_string().len() < 3000);
}

#[test]
fn verify_names_the_first_record_changed_removed_or_reordered() {
    let check = |message: &str, change: fn(&sled::Tree)| {
        let board = five_reads();
        board.sh("audit verify").ok();
        tamper(&board, ROUTINE, change);
        board.sh("audit verify").fails(3, message);
    };
    check("record 3 was changed", |tree| {
        let mut value = tree.get(key(3)).unwrap().unwrap().to_vec();
        let at = memchr::memmem::find(&value, b"text-3").unwrap();
        value[at] = b'n';
        tree.insert(key(3), value).unwrap();
    });
    check("record 2 was removed", |tree| drop(tree.remove(key(2))));
    check("record 1 was removed", |tree| drop(tree.remove(key(1))));
    check("record 5 was removed", |tree| drop(tree.remove(key(5))));
    check("record 2 was changed or moved", |tree| {
        let second = tree.get(key(2)).unwrap().unwrap();
        tree.insert(key(2), tree.insert(key(4), second).unwrap().unwrap()).unwrap();
    });
    check("not by pruning", |tree| {
        let first = tree.remove(key(1)).unwrap().unwrap();
        tree.insert(key(0), json!({ "number": 1, "hash": hex::encode(&first[..32]), "bytes": 0 }).to_string().as_str())
            .unwrap();
    });
}

#[test]
fn only_a_saved_head_shows_a_cut_tail() {
    let board = five_reads();
    let head = board.sh("audit verify --json").json()["head"].as_str().unwrap().to_owned();
    let against_head = format!("audit verify --head {head}");
    board.sh(&against_head).ok();
    tamper(&board, ROUTINE, |tree| drop(tree.remove(key(5))));
    tamper(&board, "audit lasting", |tree| tree.clear().unwrap());
    board.sh("audit verify").ok();
    board.sh(&against_head).fails(3, "the log was cut");
    board.sh("echo say another").ok();
    board.sh(&against_head).fails(3, "rewritten");
}

#[test]
fn filters_agree_with_a_full_listing_across_index_blocks_and_a_damaged_index_is_found() {
    let (board, mut random) = (lab(), fastrand::Rng::with_seed(6));
    flood(
        &board,
        (0..2500).map(|n| match random.u8(..100) {
            0 => json!({ "plugin": "lab", "command": "write", "args": { "script": "throw 1" } }),
            1 => json!({ "plugin": "lab", "command": "read", "args": { "script": "" } }),
            _ => say(n),
        }),
    );
    board.kill_daemon();
    let all = board.audit("--limit 5000");
    assert_eq!(all.len(), 2501);
    let middle = all[1200]["time"].as_str().unwrap().to_owned();
    let is_after =
        |it: &Value| it["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() >= middle.parse().unwrap();
    let check = |filters: &str, passes: &dyn Fn(&Value) -> bool| {
        let expected: Vec<_> = all.iter().filter(|it| passes(it)).cloned().collect();
        assert!(!expected.is_empty() && board.audit(&format!("--limit 5000 {filters}")) == expected, "{filters}");
    };
    check("--plugin lab", &|it| it["plugin"] == "lab");
    check("--outcome failed --writes", &|it| it["outcome"] == "failed");
    check("--plugin lab --command read", &|it| it["command"] == "read");
    check(&format!("--since {middle}"), &is_after);
    check(&format!("--until {middle} --plugin lab"), &|it| !is_after(it) && it["plugin"] == "lab");

    board.sh("audit verify").ok();
    tamper(&board, "audit routine index", |index| {
        let about_lab = |key: &sled::IVec| memchr::memmem::find(key, b"plugin lab").is_some();
        index.iter().keys().flatten().filter(about_lab).for_each(|key| drop(index.remove(key)));
    });
    board.sh("audit verify").fails(3, "hidden from listings");
}

#[test]
fn a_flood_of_reads_and_refusals_prunes_only_its_own_kind_and_the_rest_verifies() {
    let board = Board::new();
    board.sh("echo announce kept").ok();
    board.sh("policy disable echo announce").ok();
    board.sh("settings set audit-size 64KiB").ok();
    let refused = json!({ "plugin": "echo", "command": "announce", "args": { "text": "refused" } });
    flood(&board, (0..1500).map(|n| if n % 2 == 0 { say(n) } else { refused.clone() }));
    eventually("the log is pruned", || board.audit("--limit 5000").len() < 300);

    assert_eq!(newest(&board, "--command 'audit prune'")["args"]["chain"], "routine");
    assert_eq!(newest(&board, "--writes --outcome ok")["args"]["text"], "kept");
    newest(&board, "--command 'policy disable'");
    board.sh("audit verify").ok();
    board.kill_daemon();
    board.sh("audit verify").ok();
}

#[test]
fn writes_are_pruned_by_age() {
    let board = Board::new();
    board.sh("echo announce old").ok();
    board.sh("echo say read").ok();
    eventually("the write is pruned", || {
        board.sh("settings set audit-age 1s").ok();
        board.audit("--writes").is_empty()
    });
    newest(&board, "--command say");
    board.sh("audit verify").ok();
}

#[test]
fn when_the_log_cannot_be_written_calls_are_refused_and_policy_can_only_tighten() {
    let board = lab();
    board.sh("policy disable lab open").ok();
    board.sh("daemon stop").ok();
    // A limit on file size stands in for a full disk.
    let start = r#"trap '' XFSZ; ulimit -f 4096; exec "$0" daemon start"#;
    Run::of(board.program("sh").args(["-c", start, EXECUTABLE])).ok();
    eventually("the log is full", || flood(&board, (0..500).map(|_| say("x".repeat(1000)))).status != 0);

    write(&board, "await host.emit('e', 1)").fails(3, "audit log cannot be written");
    assert!(board.sh("policy readonly lab").stderr.contains("the change holds"));
    board.sh("policy enable lab open").fails(3, "audit log cannot be written");
    board.sh("daemon stop").ok();
    write(&board, "").fails(3, "read-only");
    board.sh("lab open a").fails(3, "disables");
    assert_eq!(board.sh("events --json").ok(), "");
    board.sh("audit verify").ok();
}
