//! The examples in the author's manual, run as they are written.

use std::{fs, path::Path};

use crate::harness::{Board, EXECUTABLE, Run};

/// Saves each block that follows a file's name, and runs each `console` block. Gives the number of commands.
fn follow(board: &Board, page: &str) -> usize {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page)).unwrap();
    let parts: Vec<_> = page.split("```").collect();
    let mut commands = 0;
    for [prose, block] in parts.as_chunks().0 {
        let (language, content) = block.split_once('\n').unwrap();
        let name = prose.trim_end().lines().last().and_then(|line| line.strip_prefix('`')?.strip_suffix("`:"));
        if let Some(name) = name {
            board.write(name, content);
        }
        for step in content.split("$ switchboard ").skip(1).filter(|_| language == "console") {
            let (line, expected) = step.split_once('\n').unwrap();
            let run = Run::of(board.program("sh").args(["-c", &format!("\"$0\" {line}"), EXECUTABLE]));
            assert!(run.ok() == expected || (expected.is_empty() && line.starts_with("install")), "{line}: {run:#?}");
            commands += 1;
        }
    }
    commands
}

#[test]
fn the_tutorial_ends_in_an_installed_plugin() {
    let board = Board::new();
    assert!(follow(&board, "plugins.md") >= 8);
    assert!(board.sh("stars --help").ok().contains("count <owner> <name>"));
}

#[test]
fn the_examples_of_tests_pass() {
    let board = Board::new();
    assert_eq!(follow(&board, "testing.md"), 3);
    assert!(board.sh("plugin test notes").stderr.contains("7 passed, 0 failed"));
}
