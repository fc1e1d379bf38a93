//! `plugin new`, `plugin types`, and the files that they give an editor.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};
use switchboard_manifests::{Capability, Schema};

use super::{assert_left_nothing, assert_shows};
use crate::harness::{Board, Run};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn a_new_plugin_passes_with_no_other_program_and_no_state() {
    let board = Board::new();
    for line in ["plugin new x", "plugin check x --strict", "plugin test x", "plugin run x add milk"] {
        Run::of(board.command(&[]).args(line.split(' ')).env("PATH", "")).ok();
    }
    assert_left_nothing(&board);
    board.sh("install ./x --yes").ok();
    board.sh("x add milk").ok();
    assert_eq!(board.sh("x list").json()[0]["text"], "milk");
}

#[test]
fn the_name_comes_from_the_folder_and_nothing_is_overwritten() {
    let board = Board::new();
    board.write("My Notes/notes.txt", "kept");
    assert_eq!(board.sh("plugin new 'My Notes' --json").json()["name"], "my-notes");
    board.sh("plugin new 'née'").fails(2, "--name");
    assert_eq!(board.sh("plugin new 'née' --name nee --json").json()["name"], "nee");

    let readme = board.write("taken/README.md", "mine");
    board.sh("plugin new taken").fails(2, "README.md is already there");
    assert_eq!((read(readme).as_str(), fs::read_dir(board.path("taken")).unwrap().count()), ("mine", 1));
}

#[test]
fn argument_types_follow_the_manifest_even_before_a_build() {
    let board = Board::new();
    board.sh("plugin new x").ok();
    board.write("x/manifest.json", read(board.path("x/manifest.json")).replace("What to note", "The note"));
    assert_shows(board.sh("plugin check x").ok(), &["warning: types/commands.d.ts is behind"]);
    board.sh("plugin types x").ok();
    board.sh("plugin check x --strict").ok();

    board.sh("plugin new typed --typescript").ok();
    board.sh("plugin test typed").fails(2, "dist/plugin.js: the plugin has no such file: build it");
    fs::remove_dir_all(board.path("typed/types")).unwrap();
    board.sh("plugin types typed").ok();
    assert_shows(&read(board.path("typed/types/commands.d.ts")), &["add: {", "text: string;"]);
    assert!(!board.path("typed/types/host.d.ts").exists());
    board.sh("plugin types typed --all").ok();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/worker/types")).unwrap().flatten() {
        assert_eq!(read(board.path("typed/types").join(file.file_name())), read(file.path()));
    }
}

#[test]
fn nothing_is_written_or_read_through_a_link_and_a_pipe_stops_nothing() {
    let board = Board::new();
    board.sh("plugin new x").ok();
    let (outside, types) = (board.write("outside/commands.d.ts", "mine"), board.path("x/types/commands.d.ts"));
    fs::remove_file(&types).unwrap();
    symlink(&outside, &types).unwrap();
    assert_shows(board.sh("plugin check x").ok(), &["commands.d.ts is a symbolic link: remove it"]);
    board.sh("plugin types x").fails(2, "is a symbolic link");

    fs::remove_file(&types).unwrap();
    fs::hard_link(&outside, &types).unwrap();
    board.sh("plugin types x").ok();

    fs::remove_file(&types).unwrap();
    nix::unistd::mkfifo(&types, nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_shows(board.sh("plugin check x").ok(), &["not a regular file"]);
    symlink("x", board.path("alias")).unwrap();
    board.sh("plugin types alias").ok();
    board.sh("plugin check alias --strict").ok();

    fs::remove_dir_all(board.path("x/types")).unwrap();
    fs::create_dir_all(board.path("y")).unwrap();
    fs::create_dir_all(board.path("empty")).unwrap();
    symlink("../outside", board.path("x/types")).unwrap();
    symlink("../empty", board.path("y/types")).unwrap();
    for line in ["types x --all", "new y", "test x --junit x/types/a.xml", "run x list --record x/types/a.json"] {
        board.sh(&format!("plugin {line}")).fails(2, "types is a symbolic link");
    }
    let files = ["outside", "empty", "y"].map(|it| fs::read_dir(board.path(it)).unwrap().count());
    assert_eq!((read(outside).as_str(), files), ("mine", [1, 0, 1]));
}

#[test]
fn the_manifests_schema_agrees_with_the_manual_and_the_catalogue() {
    let board = Board::new();
    board.sh("plugin new x").ok();
    let json: Value = read(board.path("x/types/manifest.schema.json")).parse().unwrap();
    let manual = read(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/manifest.md"));
    for (heading, object) in [("## Fields", &json), ("## Commands", &json["definitions"]["command"])] {
        let section = manual.split(heading).nth(1).unwrap().split("\n## ").next().unwrap();
        let mut documented: Vec<_> =
            section.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
        let mut described: Vec<_> = object["properties"].as_object().unwrap().keys().collect();
        documented.sort();
        described.sort();
        assert_eq!(described, documented, "broker/author/types/manifest.schema.json needs each field");
    }
    assert_eq!(json["properties"]["capabilities"]["items"]["enum"], json!(Capability::ALL.map(Capability::name)));

    let schema = Schema::new(json);
    let manifest_of = |folder: &Path| read(folder.join("manifest.json")).parse::<Value>().unwrap();
    for folder in crate::catalogue::folders().iter().chain([&board.path("x")]) {
        schema.validate(&manifest_of(folder)).unwrap_or_else(|why| panic!("{}: {why}", folder.display()));
    }
    for (field, slip) in [
        ("capabilities", json!(["fech"])),
        ("commands", json!({ "a": { "writes": false } })),
        ("credentials", json!([{ "hosts": ["a.example"], "header": "Authorization" }])),
    ] {
        let mut manifest = manifest_of(&board.path("x"));
        manifest[field] = slip;
        assert!(schema.validate(&manifest).is_err(), "{field}");
    }
}
