//! `plugin from-openapi` on large public descriptions, beside Node merely parsing the same file.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    harness::Board,
    measure::{Goal, medians, peer, report, time},
};

const RUNS: usize = 5;
const GOAL_MS: f64 = 5000.0;
const PARSE: &str = "const file = process.argv[1], text = fs.readFileSync(file, 'utf8');
    (file.endsWith('.json') ? JSON : require('yaml')).parse(text)";

pub fn run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let modules = root.join(".ci/node_modules");
    let github = modules.join("@octokit/openapi/generated/api.github.com.json");
    assert!(github.exists(), "this benchmark needs `npm install` in .ci");
    let folder = env::var_os("SWITCHBOARD_SPECS").map_or_else(|| root.join("../shared/specs"), PathBuf::from);
    if !folder.is_dir() {
        println!("  GitHub's alone: there is no folder of public API descriptions at {}", folder.display());
    }

    let board = Board::new();
    let mut slowest: f64 = 0.0;
    for description in [github].into_iter().chain(descriptions(&folder)) {
        let generate = || {
            let elapsed = time(board.command(&["plugin", "from-openapi", "--json"]).arg(&description).arg("api"));
            fs::remove_dir_all(board.path("api")).unwrap();
            elapsed
        };
        let mut node = board.program(peer("node"));
        node.env("NODE_PATH", &modules).args(["-e", PARSE]).arg(&description);
        let figures = medians(RUNS, generate, || time(&mut node));
        report(&description.file_name().unwrap().to_string_lossy(), figures, "ms", "Node parsing it", Goal::None);
        slowest = slowest.max(figures.0);
    }
    report("the slowest description", (slowest, GOAL_MS), "ms", "five seconds", Goal::AtMost(1.0));
}

/// The OpenAPI 3 files in a folder, at any depth.
fn descriptions(path: &Path) -> Vec<PathBuf> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| descriptions(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap_or_default().replace(['"', '\'', ' '], "");
    let is_data = path.extension().is_some_and(|it| it == "json" || it == "yaml" || it == "yml");
    Vec::from_iter((is_data && text.contains("openapi:3.")).then(|| path.canonicalize().unwrap()))
}
