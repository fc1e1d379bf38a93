//! What a result looks like in a pipe, on a terminal and on disk.

use std::{
    fs,
    io::Read,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use serde_json::{Value, json};

use crate::{
    harness::{Board, Run},
    probe,
    terminal::Terminal,
};

fn give(value: &Value) -> String {
    format!("probe give --args {}", shlex::try_quote(&json!({ "value": value }).to_string()).unwrap())
}

#[test]
fn a_pipe_gets_text_byte_for_byte_and_all_else_as_one_line() {
    let board = probe::board();
    assert_eq!(board.sh(&give(&json!("a\r\n\x1b[1mé"))).ok(), "a\r\n\x1b[1mé");
    assert_eq!(board.sh(&format!("{} --json", give(&json!("a\nb")))).ok(), "\"a\\nb\"\n");
    assert_eq!(board.sh(&give(&json!([{ "b": 1, "a": null }]))).ok(), "[{\"b\":1,\"a\":null}]\n");
}

#[test]
fn a_terminal_gets_tables_indented_json_and_no_control_characters() {
    let board = probe::board();
    let shown = |value| Terminal::start(&board, &give(&value)).finish().ok().to_owned();
    assert_eq!(shown(json!("a\r\nb\x1b[2J\u{9b}\r")), "a\nb\\u001b[2J\\u009b\\r\n");
    assert_eq!(shown(json!([{ "name": "日本", "n": 1 }, { "name": "a\nb" }])), "name  n\n日本  1\na\\nb\n");
    assert_eq!(shown(json!({ "a": ["\u{202e}"] })), "{\n  \"a\": [\n    \"\\u202e\"\n  ]\n}\n");
    let too_wide = json!([{ "text": "x".repeat(500) }]);
    assert_eq!(serde_json::from_str::<Value>(&shown(too_wide.clone())).unwrap(), too_wide);
}

#[test]
fn a_large_result_reaches_a_non_blocking_pipe_whole() {
    let board = probe::board();
    let (mut reader, writer) = std::io::pipe().unwrap();
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    let mut child = board.command(&["probe", "repeat", "é", "2000000"]).stdout(writer).spawn().unwrap();
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(text == "é".repeat(2_000_000), "{} bytes arrived", text.len());
}

#[test]
fn a_closed_pipe_is_quiet() {
    let board = probe::board();
    for args in [
        &["probe", "repeat", "x", "200000"][..],
        &["--help"],
        &["audit", "--follow"],
        &["probe", "give", "1", "--jq", "repeat(1)"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(board.command(args).stdout(writer));
        assert_eq!((run.status, run.stderr.as_str()), (0, ""), "{args:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let board = Board::new();
    let full = fs::File::create("/dev/full").unwrap();
    Run::of(board.command(&["echo", "say", "hi"]).stdout(full)).fails(1, "its output was lost");
}

#[test]
fn jq_is_checked_first_and_sees_only_the_result() {
    let board = Board::new().with_variable("PRIVATE", "hush");
    assert_eq!(
        board.sh("echo say hi --jq '.text, {n: 1}, 12345678901234567890123'").ok(),
        "hi\n{\"n\":1}\n12345678901234567890123\n"
    );
    assert_eq!(board.sh("echo say hi --jq .text --json").ok(), "\"hi\"\n");
    assert_eq!(board.sh("echo say hi --jq '1, halt, 2'").ok(), "1\n");
    board.sh("echo say hi --jq 'halt_error(7)'").fails(1, "halted");

    for filter in [".[", "nope", "env.PRIVATE", "$ENV.PRIVATE", "import \"a\" as a; 1"] {
        board.run(&["echo", "announce", "hi", "--jq", filter]).fails(2, "the --jq filter is not valid");
    }
    assert!(board.audit("--command announce").is_empty());
}

#[test]
fn filters_that_jq_users_expect_are_there() {
    let board = Board::new();
    let filtered =
        |filter: &str| board.run(&["echo", "say", "a\t\"b\"\\", "--jq", filter]).ok().trim_end_matches('\n').to_owned();
    assert_eq!(filtered(r#"[.text, 1, null, false, ""] | @tsv"#), "a\\t\"b\"\\\\\t1\t\tfalse\t");
    assert_eq!(filtered(r#"[.text, 1, null, false, ""] | @csv"#), "\"a\t\"\"b\"\"\\\",1,,false,\"\"");
    assert_eq!(filtered(r#"[([1, null], []) | join("-")]"#), r#"["1-",""]"#);
    assert_eq!(
        filtered("[2, 3] | map(IN(1, 2)), INDEX(.), [leaf_paths]"),
        "[true,false]\n{\"2\":2,\"3\":3}\n[[0],[1]]"
    );
}

#[test]
fn a_filter_that_fails_does_not_lose_the_result() {
    let board = Board::new();
    let run = board.sh("echo say hi --jq '.text[0].a' --output out");
    run.fails(1, "result.json");
    assert_eq!(fs::read_to_string(board.path("out/result.json")).unwrap(), r#"{"text":"hi"}"#);
}

#[test]
fn max_chars_cuts_what_is_printed_and_keeps_the_whole() {
    let board = probe::board();
    let fits = board.sh("probe repeat é 10 --max-chars 10");
    assert_eq!((fits.ok(), fits.stderr.as_str()), ("éééééééééé", ""));

    let cut = board.sh("probe repeat é 11 --max-chars 10");
    assert_eq!(cut.ok(), "é".repeat(10));
    assert_eq!(fs::read_to_string(cut.stderr.trim().rsplit(' ').next().unwrap()).unwrap(), "é".repeat(11));

    let as_json = board.sh("probe pages --all --max-chars 12 --json").json();
    assert_eq!((&as_json["truncated"], &as_json["start"]), (&json!(true), &json!("{\"n\":0}\n{\"n\"")));
    assert_eq!(fs::read_to_string(as_json["path"].as_str().unwrap()).unwrap(), board.sh("probe pages --all").ok());
}

#[test]
fn a_binary_property_takes_a_path() {
    let board = probe::board();
    board.write("in/a.PNG", [0, 159, 255]);
    board.write("empty", "");
    let png = json!({ "name": "a.PNG", "type": "image/png", "bytes": [0, 159, 255] });
    let empty = json!({ "name": "empty", "type": "application/octet-stream", "bytes": [] });
    assert_eq!(board.sh("probe inspect in/a.PNG --more empty --more in/a.PNG").json(), json!([png, empty, png]));
    assert_eq!(board.sh(r#"probe inspect --args '{"file":"in/a.PNG"}'"#).json(), json!([png]));
    assert_eq!(board.run_with_input(&["probe", "inspect", "-"], [7]).json()[0]["bytes"], json!([7]));
    board.sh("probe inspect in").fails(2, "cannot read in");
}

#[test]
fn files_are_saved_privately_under_safe_names_and_over_nothing() {
    let board = probe::board();
    let saved = board.sh("probe files a.png").json()["made"][0].take();
    let path = Path::new(saved["path"].as_str().unwrap());
    assert_eq!(
        (fs::read(path).unwrap(), &saved["type"], &saved["size"]),
        (vec![0, 255], &json!("image/png"), &json!(2))
    );
    assert_eq!(path.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);

    board.write("out/a.png", "mine");
    symlink(board.path("elsewhere"), board.path("out/link")).unwrap();
    let long = "é".repeat(300);
    let made = board
        .sh(&format!("probe files --output out -- a.png a.png ../../b.txt .bashrc '-r f;$x' '' link {long}"))
        .json();
    let paths = made["made"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap());
    let names: Vec<_> = paths.map(|path| path.split_once("/out/").unwrap().1).collect();
    assert_eq!(names, ["a-2.png", "a-3.png", "b.txt", "bashrc", "r_f__x", "file.png", "link-2", &"é".repeat(90)]);
    assert_eq!(fs::read_to_string(board.path("out/a.png")).unwrap(), "mine");
    assert!(!board.path("elsewhere").exists());

    board.sh("probe go --output out/a.png").fails(2, "cannot save files in out/a.png");
    assert!(board.audit("--command go").is_empty());
}
