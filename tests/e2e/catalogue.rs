//! Every plugin in `plugins/` passes its own tests, and a strict check.

use std::{fs, path::PathBuf, thread};

use crate::harness::{Board, EXECUTABLE, Run};

pub fn folders() -> Vec<PathBuf> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/plugins")).unwrap().map(|it| it.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.join("manifest.json").exists()).collect();
    assert!(folders.iter().any(|folder| folder.ends_with("echo")));
    folders
}

/// A check runs the plugin's tests, and fails if one does or if there is none.
#[test]
fn every_plugin_passes_its_tests_and_a_strict_check() {
    let (board, folders) = (Board::new(), folders());
    let check = |folder: &PathBuf| {
        let run = Run::of(board.program(EXECUTABLE).args(["plugin", "check", "--strict"]).arg(folder));
        (run.status != 0).then(|| format!("{}\n{}{}\n", folder.display(), run.stdout, run.stderr))
    };
    let share = folders.len().div_ceil(thread::available_parallelism().unwrap().get());
    let failures: String = thread::scope(|threads| {
        let checks = folders.chunks(share).map(|some| threads.spawn(move || some.iter().flat_map(check).collect()));
        checks.collect::<Vec<_>>().into_iter().map(|check| -> String { check.join().unwrap() }).collect()
    });
    assert!(failures.is_empty(), "{failures}");
}
