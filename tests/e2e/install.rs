//! Installing, updating and uninstalling from a path or the bundled catalogue.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Instant,
};

use flate2::{Compression, write::GzEncoder};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tar::{EntryType, Header};

use crate::harness::{Board, CANARY, Run, eventually, is_alive};

pub fn manifest(version: &str) -> Value {
    json!({
        "name": "notes",
        "version": version,
        "capabilities": ["storage", "secrets"],
        "commands": { "state": { "write": false }, "keep": {} },
    })
}

/// Writes `plugins/notes`, whose `state` command tells which version's code runs and what data it has.
pub fn write_notes(board: &Board, manifest: Value) -> PathBuf {
    let source = format!(
        "export default {{ commands: {{
            state: async (_, host) =>
                ({{ code: {}, stored: await host.storage.get('k') === 1, secret: await host.secrets.get('key') !== null }}),
            keep: (_, host) => host.storage.set('k', 1),
        }} }};",
        manifest["version"]
    );
    board.write_plugin(manifest, &source)
}

pub fn installed_version(board: &Board, name: &str) -> Option<String> {
    let listed = board.sh("list --json").lines().into_iter().find(|plugin| plugin["name"] == name);
    listed.map(|plugin| plugin["version"].as_str().unwrap().into())
}

#[track_caller]
pub fn assert_runs(board: &Board, version: &str) {
    assert_eq!(installed_version(board, "notes").as_deref(), Some(version));
    assert_eq!(board.sh("notes state").json()["code"], version);
}

/// Gives the installed plugin a secret, a stored value and a policy.
pub fn give_data(board: &Board) {
    board.set_secret("notes", "key", CANARY);
    board.sh("notes keep").ok();
    board.sh("policy disable notes keep").ok();
}

#[track_caller]
pub fn assert_has_data(board: &Board, expected: bool) {
    let state = board.sh("notes state").json();
    assert_eq!([&state["stored"], &state["secret"]], [expected; 2]);
    assert_eq!(board.sh("notes keep").status, if expected { 3 } else { 0 });
}

/// Runs a command on a terminal, where `answer` is typed. Gives its status and all that it showed.
pub fn at_terminal(board: &Board, args: &[&str], answer: &str) -> (i32, String) {
    let size = nix::pty::Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
    let nix::pty::OpenptyResult { master, slave } = nix::pty::openpty(&size, None).unwrap();
    let (mut terminal, end) = (fs::File::from(master), || slave.try_clone().unwrap());
    let mut child = board.command(args).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    terminal.write_all(answer.as_bytes()).unwrap();
    let status = child.wait().unwrap().code().unwrap();
    // Another test's child may hold this terminal too, so its end is marked and not awaited.
    fs::File::from(end()).write_all(b"\0").unwrap();
    let shown = std::io::BufReader::new(terminal).bytes().map(Result::unwrap).take_while(|byte| *byte != 0);
    (status, String::from_utf8(shown.collect()).unwrap())
}

fn with_notes() -> Board {
    let board = Board::new();
    write_notes(&board, manifest("1.0.0"));
    board.sh("install plugins/notes --yes").ok();
    board
}

#[test]
fn nothing_is_installed_without_consent() {
    let board = Board::new();
    write_notes(&board, manifest("1.0.0"));
    let preview = board.sh("install plugins/notes");
    preview.fails(4, "--yes");
    assert!(preview.stdout.contains("Can write: keep") && preview.stdout.contains("plugins/notes, unsigned"));

    let (status, shown) = at_terminal(&board, &["install", "plugins/notes"], "\n");
    assert!(status == 1 && shown.contains("Can write: keep") && shown.contains("[y/N]"), "{shown}");
    assert_eq!(installed_version(&board, "notes"), None);

    assert_eq!(at_terminal(&board, &["install", "plugins/notes"], "y\n").0, 0);
    assert_runs(&board, "1.0.0");
    assert!(board.sh("install plugins/notes").ok().contains("already installed"));
}

#[test]
fn what_is_installed_is_a_copy_of_what_was_previewed() {
    let board = Board::new();
    let folder = write_notes(&board, manifest("1.0.0"));
    board.write("plugins/notes/.env", CANARY);
    let previewed: Value = serde_json::from_str(&board.sh("install plugins/notes --json").stdout).unwrap();
    let pinned = format!("install plugins/notes --yes --digest {}", previewed["digest"]);
    write_notes(&board, manifest("6.6.6"));
    board.sh(&pinned).fails(3, "no longer have the digest");

    write_notes(&board, manifest("1.0.0"));
    board.sh(&pinned).ok();
    fs::remove_dir_all(folder).unwrap();
    board.sh("update").fails(0, "is gone");
    board.sh("update notes").fails(2, "cannot read");
    assert_runs(&board, "1.0.0");
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn altered_files_are_not_loaded_and_installing_again_repairs_them() {
    let board = with_notes();
    board.sh("daemon stop").ok();
    let mut altered = 0;
    for path in files_under(board.home()) {
        let mut bytes = fs::read(&path).unwrap_or_default();
        if let Some(at) = memchr::memmem::find(&bytes, b"code: \"1") {
            bytes[at + 7] = b'6';
            fs::write(path, bytes).unwrap();
            altered += 1;
        }
    }
    assert_eq!(altered, 1);
    board.sh("notes state").fails(3, "digest");
    board.sh("install plugins/notes --yes").ok();
    assert_runs(&board, "1.0.0");
}

#[test]
fn a_manifest_saved_on_windows_installs_and_a_faulty_one_names_each_fault() {
    let board = Board::new();
    write_notes(&board, manifest("1.0.0"));
    board.write("plugins/notes/manifest.json", r#"{"name": "notes", "version": "1", "capabilities": ["fetsh"]}"#);
    board.sh("install plugins/notes --yes").fails(2, "did you mean `fetch`?").fails(2, "version: expected");
    board.write("plugins/notes/manifest.json", format!("\u{feff}{:#}\n", manifest("1.0.0")).replace('\n', "\r\n"));
    board.sh("install plugins/notes --yes").ok();
    assert_runs(&board, "1.0.0");
    board.sh("info notes").ok();
    board.sh("info notes --json").json();
}

#[test]
fn a_folder_must_hold_its_own_program() {
    let board = Board::new();
    let program = write_notes(&board, manifest("1.0.0")).join("dist/plugin.js");
    fs::rename(&program, board.path("outside.js")).unwrap();
    board.sh("install plugins/notes --yes").fails(2, "dist/plugin.js: the plugin has no such file");
    symlink(board.path("outside.js"), &program).unwrap();
    board.sh("install plugins/notes --yes").fails(2, "link to a file outside");
    fs::remove_file(&program).unwrap();
    nix::unistd::mkfifo(&program, nix::sys::stat::Mode::S_IRWXU).unwrap();
    board.sh("install plugins/notes --yes").fails(2, "not a regular file");
    board.sh("install plugins --yes").fails(2, "no registry has a plugin named plugins");
    board.sh("install ./plugins --yes").fails(2, "it has no manifest.json");
    board.sh("install ./missing --yes").fails(2, "cannot read");
}

#[test]
fn another_platforms_plugin_is_refused_and_a_host_capability_installs_disabled() {
    let board = Board::new();
    let other = if cfg!(target_os = "macos") { "linux" } else { "macos" };
    let mut notes = manifest("1.0.0");
    notes["platforms"] = json!([other]);
    write_notes(&board, notes.clone());
    board.sh("install plugins/notes --yes").fails(3, &format!("runs only on {other}"));

    notes["platforms"] = json!(["darwin", "linux"]);
    notes["capabilities"] = json!(["storage", "secrets", "calendar"]);
    write_notes(&board, notes);
    let shown = board.sh("install plugins/notes --yes").ok().to_owned();
    assert!(shown.contains("! It can read and change your calendars") && shown.contains("switchboard enable notes"));
    board.sh("notes state").fails(4, "disabled");
}

#[test]
fn control_characters_cannot_alter_the_preview() {
    let board = Board::new();
    let mut notes = manifest("1.0.0");
    notes["description"] = json!("x\x1b[2J\r\nSource\n  The bundled catalogue\u{202e}");
    notes["network"] = json!(["192.168.1.1"]);
    write_notes(&board, notes);
    let (_, shown) = at_terminal(&board, &["install", "plugins/notes"], "n\n");
    assert!(!shown.contains(['\x1b', '\u{202e}']), "{shown:?}");
    assert_eq!(shown.lines().filter(|line| line.trim() == "Source").count(), 1);
    assert!(shown.contains("! It can reach the local address 192.168.1.1"));
}

#[test]
fn a_plugin_named_like_a_built_in_command_is_pointed_out() {
    let board = Board::new();
    let manifest = json!({ "name": "audit", "commands": { "run": { "write": false } } });
    board.write_plugin(manifest, "export default { commands: { run: () => 'ran' } }");
    assert!(board.sh("install plugins/audit --yes").ok().contains("only `switchboard call audit <command>`"));
    assert_eq!(board.sh("call audit run").ok().trim(), "ran");
}

#[test]
fn a_bundled_plugin_installs_by_name_through_the_same_preview() {
    let board = Board::new();
    board.sh("uninstall echo --purge").ok();
    board.sh("install ecko").fails(2, "did you mean `echo`?");
    assert!(board.sh("install echo").fails(4, "--yes").stdout.contains("The catalogue bundled with Switchboard"));
    board.sh("install echo --yes --version 99.0.0").fails(2, "and not 99.0.0");
    board.sh("install echo --yes").ok();
    assert_eq!(board.sh("echo say hello").json(), json!({ "text": "hello" }));
}

#[test]
fn an_update_asks_only_when_it_widens_and_keeps_the_data() {
    let board = with_notes();
    give_data(&board);
    board.sh("update notes --rollback").fails(2, "no earlier version");
    write_notes(&board, manifest("1.1.0"));
    let shown = board.sh("update").ok().to_owned();
    assert!(
        shown.contains("notes 1.0.0 -> 1.1.0") && shown.contains("dist/plugin.js") && shown.contains("gains no rights")
    );
    assert_runs(&board, "1.1.0");

    for (field, value, expected) in [
        ("capabilities", json!(["storage", "secrets", "timers"]), "! timers"),
        ("network", json!(["notes.example"]), "! Connect to notes.example"),
        ("commands", json!({ "state": { "write": false }, "keep": {}, "erase": {} }), "! Can write: erase"),
        (
            "commands",
            json!({ "state": { "write": false }, "keep": { "write": false } }),
            "! No longer marked as writes",
        ),
    ] {
        let mut wider = manifest("2.0.0");
        wider[field] = value;
        write_notes(&board, wider);
        let refused = board.sh("update notes");
        assert!(refused.fails(4, "--yes").stdout.contains(expected), "{refused:#?}");
        assert_runs(&board, "1.1.0");
    }
    board.sh("update notes --yes").ok();
    assert_runs(&board, "2.0.0");
    assert_has_data(&board, true);

    // Going back makes `keep` a write again.
    board.sh("update notes --rollback").fails(4, "--yes");
    board.sh("update notes --rollback --yes").ok();
    assert_runs(&board, "1.1.0");
    assert_has_data(&board, true);
}

#[test]
fn a_plugin_from_another_source_inherits_only_when_told_to() {
    let board = with_notes();
    give_data(&board);
    board.sh("registry pack plugins/notes notes.tgz").ok();
    assert!(board.sh("install notes.tgz").fails(4, "--yes").stdout.contains("! It sets aside the policy, secrets"));
    board.sh("install notes.tgz --yes --inherit").ok();
    assert_has_data(&board, true);

    write_notes(&board, manifest("1.1.0"));
    board.sh("install plugins/notes --yes --inherit").ok();
    board.sh("update notes --rollback --yes").ok();
    assert_runs(&board, "1.0.0");
    assert_has_data(&board, true);

    board.sh("uninstall notes").ok();
    board.sh("install plugins/notes --yes").ok();
    assert_has_data(&board, false);

    board.sh("install notes.tgz --yes").ok();
    assert_has_data(&board, true);
    board.sh("install plugins/notes --yes").ok();
    assert_eq!(board.sh("uninstall notes --purge --json").json()["deleted"]["secrets"], 1);
    board.sh("install notes.tgz --yes").ok();
    assert_has_data(&board, false);
}

#[test]
fn uninstalling_keeps_the_data_and_purging_does_not() {
    let board = with_notes();
    give_data(&board);
    let shown = board.sh("uninstall notes").ok().to_owned();
    assert!(shown.contains("1 secret") && shown.contains("of storage") && shown.contains("--purge"), "{shown}");
    assert_eq!(board.sh("notes state").status, 2);
    board.sh("update notes").fails(2, "not installed");
    board.sh("install plugins/notes --yes").ok();
    assert_has_data(&board, true);

    board.sh("uninstall notes").ok();
    assert_eq!(board.sh("uninstall notes --purge --json").json()["deleted"]["secrets"], 1);
    board.sh("install plugins/notes --yes").ok();
    assert_has_data(&board, false);
}

/// An entry's raw name, its kind, the size that it claims, and its content.
type Entry<'a> = (&'a str, EntryType, u64, &'a [u8]);

/// Installs an archive of a sound plugin, followed by `extra` and by `padding` zero bytes.
fn install_archive(board: &Board, extra: &[Entry], padding: usize) -> Run {
    let read = |file: &str| fs::read(write_notes(board, manifest("1.0.0")).join(file)).unwrap();
    let (manifest, program) = (read("manifest.json"), read("dist/plugin.js"));
    let sound = [
        ("./notes/", EntryType::Directory, 0, &[][..]),
        ("./notes/manifest.json", EntryType::Regular, manifest.len() as u64, &manifest),
        ("./notes/dist/plugin.js", EntryType::Regular, program.len() as u64, &program),
    ];
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, kind, size, content) in sound.iter().chain(extra) {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(*size);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    archive.get_mut().write_all(&vec![0; padding]).unwrap();
    board.write("notes.tgz", archive.into_inner().unwrap().finish().unwrap());
    board.sh("install notes.tgz --yes")
}

#[test]
fn an_unsafe_archive_is_refused_beside_a_sound_one() {
    let board = Board::new();
    board.sh("settings set package-size 1MiB").ok();
    let outside = board.path("outside");
    let empty = |name, kind| (name, kind, 0, &[][..]);
    for (entry, status, expected) in [
        (empty("notes/../../outside", EntryType::Regular), 3, "does not stay inside"),
        (empty(outside.to_str().unwrap(), EntryType::Regular), 3, "does not stay inside"),
        (empty("notes/link", EntryType::Symlink), 3, "is a link"),
        (empty("notes/link", EntryType::Link), 3, "is a link"),
        (empty("notes/pipe", EntryType::Fifo), 3, "special file"),
        (empty("notes/manifest.json", EntryType::Regular), 3, "twice"),
        (("notes/huge", EntryType::Regular, 1 << 50, &[][..]), 5, "package-size limit"),
        (("notes/cut", EntryType::Regular, 100_000, &[][..]), 3, "not a whole"),
    ] {
        install_archive(&board, &[entry], 0).fails(status, expected);
    }
    let long_name = ("././@LongLink", EntryType::GNULongName, 1 << 40, &[][..]);
    install_archive(&board, &[long_name], 6 << 20).fails(5, "package-size limit");
    install_archive(&board, &[], 6 << 20).fails(5, "package-size limit");
    install_archive(&board, &[empty("notes/folder", EntryType::Directory); 1000], 0).fails(3, "more than 1000 entries");
    assert!(installed_version(&board, "notes").is_none() && !outside.exists());

    install_archive(&board, &[empty("notes/a..b", EntryType::Regular)], 0).ok();
    assert_runs(&board, "1.0.0");
}

/// The moment of the kill varies with the machine. What is asserted holds at any moment.
#[test]
fn a_kill_at_any_moment_leaves_the_old_version_or_the_new() {
    const ROUNDS: u32 = 24;
    let board = with_notes();
    give_data(&board);
    let install = || board.command(&["install", "plugins/notes", "--yes"]);
    board.write("plugins/notes/README.md", "words ".repeat(100_000));
    let start = Instant::now();
    Run::of(&mut install()).ok();
    let (usual, mut rng) = (start.elapsed(), fastrand::Rng::with_seed(4));

    for round in 1..=ROUNDS {
        if round % 4 == 0 {
            board.sh("uninstall notes").ok();
        }
        let (old, new) = (installed_version(&board, "notes"), format!("1.{round}.0"));
        write_notes(&board, manifest(&new));
        let daemon = board.status()["pid"].as_i64().unwrap();
        let mut installing = install().spawn().unwrap();
        std::thread::sleep(usual.mul_f64(0.3 + rng.f64()));
        installing.kill().unwrap();
        kill(Pid::from_raw(daemon as i32), Signal::SIGKILL).unwrap();
        installing.wait().unwrap();
        eventually("the daemon is gone", || !is_alive(daemon));

        let found = installed_version(&board, "notes");
        assert!(found == old || found.as_ref() == Some(&new), "{found:?} is neither {old:?} nor {new}");
        found.iter().for_each(|version| assert_runs(&board, version));
        Run::of(&mut install()).ok();
    }
    assert_has_data(&board, true);
}
