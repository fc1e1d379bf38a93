//! Publishing a signed registry, and installing from one.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use serde_json::json;
use switchboard_caps::settings::Settings;
use switchboard_registry_tools::{Entry, Plugin, Publisher, SecretKey};

use crate::{
    harness::Board,
    install::{assert_has_data, assert_runs, at_terminal, give_data, installed_version, manifest, write_notes},
    servers::{Reply, Seen, Server, ok, redirect, reply, write_authority},
};

const SIGNED_FILES: [&str; 2] = ["shop/index.json", "shop/index.json.sig"];

/// A board with notes 1.0.0 published in `shop`, under the key `key`.
fn published() -> Board {
    let board = Board::new();
    board.sh("registry keygen key").ok();
    publish(&board, "1.0.0");
    board
}

fn added() -> Board {
    let board = published();
    board.sh("registry add shop shop --key key.pub").ok();
    board
}

fn publish(board: &Board, version: &str) {
    write_notes(board, manifest(version));
    board.sh("registry publish plugins/notes shop --key key").ok();
}

fn files_of(board: &Board) -> impl Fn(&Seen) -> Reply + use<> {
    let root = board.path("");
    move |seen| fs::read(root.join(&seen.path[1..])).map_or_else(|_| reply(404, &[], ""), ok)
}

fn save(board: &Board) -> [Vec<u8>; 2] {
    SIGNED_FILES.map(|file| fs::read(board.path(file)).unwrap())
}

fn restore(board: &Board, saved: &[Vec<u8>; 2]) {
    for (file, bytes) in SIGNED_FILES.iter().zip(saved) {
        board.write(file, bytes);
    }
}

#[track_caller]
fn assert_refused(board: &Board, expected: &str) {
    board.sh("install notes --yes").fails(3, expected);
    assert_eq!(installed_version(board, "notes"), None);
}

#[test]
fn a_plugin_is_published_served_installed_updated_and_rolled_back() {
    let board = published();
    let (server, authority) = (Server::https(files_of(&board)), board.path("authority.pem"));
    let add = format!("registry add shop {} --key key.pub", server.url("/shop"));
    board.sh(&add).fails(1, "certificate");
    write_authority(&authority);
    let board = board.with_variable("SSL_CERT_FILE", authority);
    board.sh(&add).ok();
    assert_eq!(board.sh("registry list --json").json()["location"], server.url("/shop/"));
    assert!(board.sh("audit --json").ok().contains("registry add"));

    assert!(board.sh("install notes").fails(4, "--yes").stdout.contains("signed by its pinned key"));
    let (status, shown) = at_terminal(&board, &["install", "notes"], "y\n");
    assert!(status == 0 && shown.contains("Downloading notes/1.0.0.tgz"), "{shown}");
    assert_runs(&board, "1.0.0");
    give_data(&board);
    assert!(board.sh("update notes").ok().contains("up to date"));

    ["1.10.0", "1.9.0", "2.0.0-beta.1"].iter().for_each(|version| publish(&board, version));
    let updated = board.sh("update notes");
    assert!(updated.ok().contains("1.0.0 -> 1.10.0") && updated.stderr.is_empty());
    assert_runs(&board, "1.10.0");
    assert_eq!(
        board.sh(&format!("registry verify {} --key key.pub --json", server.url("/shop"))).json()["versions"],
        4
    );

    drop(server);
    board.sh("update notes").fails(1, "cannot download");
    board.sh("update notes --rollback").ok();
    assert_runs(&board, "1.0.0");
    assert_has_data(&board, true);
}

#[test]
fn plain_http_is_only_for_this_machine() {
    let board = published();
    board.sh("registry add shop http://shop.invalid/ --key key.pub").fails(2, "use https");
    let server = Server::http(files_of(&board));
    let target = server.url("");
    let moved = Server::http(move |seen| redirect(302, &format!("{target}{}", seen.path)));
    let looping = Server::http(|seen| redirect(302, &seen.path));
    board.sh(&format!("registry add shop {} --key key.pub", looping.url("/shop"))).fails(1, "redirects too often");
    board.sh(&format!("registry add shop {} --key key.pub", moved.url("/shop/index.json"))).ok();
    board.sh("install notes --yes").ok();
}

#[test]
fn an_index_that_is_unsigned_altered_or_signed_by_another_key_is_refused() {
    let board = added();
    let sound = save(&board);
    fs::remove_file(board.path(SIGNED_FILES[1])).unwrap();
    assert_refused(&board, "unsigned");
    board.sh("registry add other shop --key key.pub").fails(3, "unsigned");
    board.write(SIGNED_FILES[1], "");
    assert_refused(&board, "no readable signature");

    // The same JSON in other bytes, and bytes that are no JSON, both fail on the signature.
    for index in [[&sound[0][..], b" "].concat(), b"not JSON".into()] {
        restore(&board, &[index, sound[1].clone()]);
        assert_refused(&board, "altered");
        board.sh("registry renew shop --key key").fails(3, "altered");
    }

    fs::remove_dir_all(board.path("shop")).unwrap();
    board.sh("registry keygen other").ok();
    board.sh("registry publish plugins/notes shop --key other").ok();
    assert_refused(&board, "another key");
    board.sh("registry add shop shop --key other.pub").fails(1, "is taken");

    fs::remove_dir_all(board.path("shop")).unwrap();
    publish(&board, "1.0.0");
    assert_refused(&board, "another registry with the same key");

    restore(&board, &sound);
    board.sh("install notes --yes").ok();
}

#[test]
fn an_index_that_has_expired_or_is_older_than_the_last_is_refused() {
    let board = added();
    let first = save(&board);
    board.sh("registry renew shop --key key --expires-in 0s").ok();
    assert_refused(&board, "expired");
    board.sh("registry verify shop --key key.pub").fails(3, "expired");
    board.sh("registry renew shop --key key").ok();
    let renewed = save(&board);
    board.sh("registry search").ok();

    restore(&board, &first);
    board.sh("registry add shop shop --key key.pub").fails(3, "older than the last one seen");
    assert_refused(&board, "older than the last one seen");
    restore(&board, &renewed);
    board.sh("install notes --yes").ok();
}

#[test]
fn a_package_that_differs_from_its_entry_is_refused() {
    let board = added();
    let file = board.path("shop/packages/notes/1.0.0.tgz");
    let mut packed = fs::read(&file).unwrap();
    // The time in the gzip header: the archive stays sound.
    packed[4] ^= 1;
    fs::write(&file, packed).unwrap();
    assert_refused(&board, "SHA-256");
    board.sh("registry verify shop --key key.pub").fails(3, "SHA-256");
    fs::remove_file(&file).unwrap();
    assert_refused(&board, "missing");

    type Lie = fn(&mut Entry);
    let lies: [(_, Lie, _); 3] = [
        ("2.0.0", |entry| entry.version = "2.0.1".parse().unwrap(), "its version is 2.0.0"),
        ("3.0.0", |entry| entry.rights.retain(|right| right != "write keep"), "the right `write keep`"),
        ("4.0.0", |entry| entry.name = "other".parse().unwrap(), "its name is notes"),
    ];
    for (version, lie, expected) in lies {
        let plugin = Plugin::read(&write_notes(&board, manifest(version)), &Settings::default().package_size).unwrap();
        let packed = plugin.pack_to(&board.path("packed.tgz")).unwrap();
        let mut entry = Entry::describing(&plugin, &packed);
        lie(&mut entry);
        board.write(&format!("shop/{}", entry.path()), packed);
        let mut publisher = Publisher::open(&board.path("shop"), SecretKey::read(&board.path("key")).unwrap()).unwrap();
        publisher.list(entry.clone());
        publisher.commit(Duration::from_hours(1)).unwrap();
        board.sh(&format!("install {} --yes", entry.name)).fails(3, expected);
    }
    assert_eq!(installed_version(&board, "notes").or(installed_version(&board, "other")), None);
}

#[test]
fn packing_is_reproducible_and_a_published_version_never_changes() {
    let board = published();
    let program = board.path("plugins/notes/dist/plugin.js");
    fs::File::open(&program).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::set_permissions(&program, PermissionsExt::from_mode(0o700)).unwrap();
    board.write("plugins/notes/node_modules/left.js", "out");
    board.sh("registry pack plugins/notes").ok();
    let published = || fs::read(board.path("shop/packages/notes/1.0.0.tgz")).unwrap();
    let packed = fs::read(board.path("notes-1.0.0.tgz")).unwrap();
    assert_eq!(packed, published());

    board.sh("registry publish notes-1.0.0.tgz shop --key key").ok();
    fs::write(program, "export default {}").unwrap();
    board.sh("registry publish plugins/notes shop --key key").fails(1, "never changes");
    write_notes(&board, manifest("1.0.0+again"));
    board.sh("registry publish plugins/notes shop --key key").fails(1, "never changes");
    assert_eq!(packed, published());
    assert_eq!(board.sh("registry verify shop --key key.pub --json").json()["versions"], 1);
    assert!(!board.home().exists(), "a publisher needs no state directory");
}

#[test]
fn a_registry_cannot_swap_the_files_of_an_installed_version() {
    let board = added();
    let before = save(&board);
    publish(&board, "1.1.0");
    board.sh("install notes --yes").ok();
    restore(&board, &before);
    board.write("plugins/notes/README.md", "Other files");
    board.sh("registry publish plugins/notes shop --key key").ok();
    board.sh("install notes --yes").fails(3, "now has other files for notes 1.1.0");
}

#[test]
fn publishers_that_race_lose_nothing() {
    let board = published();
    let publishers = ["a", "b", "c", "d"].map(|name| {
        board.write_plugin(json!({ "name": name }), "export default {}");
        board.command(&["registry", "publish", &format!("plugins/{name}"), "shop", "--key", "key"]).spawn().unwrap()
    });
    publishers.into_iter().for_each(|mut publisher| assert!(publisher.wait().unwrap().success()));
    assert_eq!(board.sh("registry verify shop --key key.pub --json").json()["versions"], 5);
}

#[test]
fn a_secret_key_stays_private_and_is_never_taken_for_a_public_one() {
    let board = published();
    assert_eq!(fs::metadata(board.path("key")).unwrap().permissions().mode() & 0o777, 0o600);
    board.sh("registry keygen key").fails(1, "never overwritten");
    board.sh("registry verify shop --key key").fails(2, "this is a secret key");
    board.sh("registry renew shop --key key.pub").fails(2, "not a secret key");
    fs::copy(board.path("key"), board.path("shop/key")).unwrap();
    board.sh("registry renew shop --key shop/key").fails(2, "would be served");
    board.write("weak.pub", format!("ed25519:01{}", "0".repeat(62)));
    board.sh("registry verify shop --key weak.pub").fails(2, "weak");
    board.write("saved.pub", format!("\u{feff}{}\r\n", fs::read_to_string(board.path("key.pub")).unwrap().trim()));
    board.sh("registry verify shop --key saved.pub").ok();
}

#[test]
fn users_follow_a_rotated_key_and_then_refuse_the_old_one() {
    let board = added();
    let before = save(&board);
    for (old, new) in [("key", "second"), ("second", "third")] {
        board.sh(&format!("registry keygen {new}")).ok();
        board.sh(&format!("registry rotate shop --key {old} --new-key {new}")).ok();
    }
    board.sh("registry renew shop --key key").fails(3, "was replaced");
    board.sh("registry rotate shop --key third --new-key key").fails(2, "already used");
    let rotated = save(&board);
    let [third, thief] = ["third", "thief"].map(|name| {
        board.sh(&format!("registry keygen {name}"));
        fs::read_to_string(board.path(&format!("{name}.pub"))).unwrap().trim().to_owned()
    });
    board.write(SIGNED_FILES[1], String::from_utf8_lossy(&rotated[1]).replace(&third, &thief));
    assert_refused(&board, "another key");

    restore(&board, &rotated);
    assert!(board.sh("registry search").stderr.contains("handed over to a new key"));
    assert_eq!(board.sh("registry list --json").json()["key"], third);

    // Whoever has the old key signs an index that is later than any other.
    restore(&board, &before);
    (0..4).for_each(|_| _ = board.sh("registry renew shop --key key").ok());
    assert_refused(&board, "another key");
    restore(&board, &rotated);
    board.sh("install notes --yes").ok();
}

#[test]
fn a_withdrawn_version_is_not_installed_and_is_reported_where_it_is() {
    let board = added();
    publish(&board, "1.1.0");
    board.sh("install notes --yes").ok();
    board.sh("registry withdraw notes 1.1.0 shop --key key --reason 'loses notes'").ok();
    for command in ["update", "list", "registry list"] {
        board.sh(command).fails(0, "notes 1.1.0 was withdrawn from shop: \"loses notes\"");
    }
    assert_runs(&board, "1.1.0");

    publish(&board, "1.2.0");
    board.sh("update notes").ok();
    assert_eq!(board.sh("list").stderr, "");
    assert!(board.sh("update notes --rollback").fails(4, "--yes").stdout.contains("! notes 1.1.0 was withdrawn"));
    board.sh("install notes --yes --version 1.1.0").fails(3, "loses notes");
    board.sh("install notes --yes --version 1.3.0").fails(2, "it has 1.2.0 and 1.0.0");
    board.sh("install notes --yes --version 1.0.0").ok();
    assert_runs(&board, "1.0.0");
}

#[test]
fn a_name_that_two_places_offer_must_be_chosen() {
    let board = added();
    board.sh("registry publish plugins/notes mall --key key").ok();
    board.sh("registry add mall mall --key key.pub").ok();
    board.sh("install notes --yes").fails(2, "notes --registry mall").fails(2, "notes --registry shop");

    // Losing one registry does not hand its names to the other, or hold up the bundled plugins.
    fs::remove_dir_all(board.path("mall")).unwrap();
    board.sh("install notes --yes").fails(1, "the registry mall");
    board.sh("install echo --yes").fails(0, "warning: the registry mall");
    board.sh("install notes --yes --registry shop").ok();
    board.sh("registry remove mall").ok();

    board.write_plugin(json!({ "name": "echo" }), "export default {}");
    board.sh("registry publish plugins/echo shop --key key").ok();
    board.sh("install echo --yes").fails(2, "echo --registry bundled");
    board.sh("install echo --yes --registry bundled").ok();
    board.sh("registry add bundled shop --key key.pub").fails(1, "is taken");
}

#[test]
fn search_finds_the_newest_version_by_name_or_description() {
    let board = added();
    publish(&board, "1.1.0");
    board.write_plugin(json!({ "name": "jot", "description": "Quick NOTES\u{1b}[2J" }), "export default {}");
    board.sh("registry publish plugins/jot shop --key key").ok();
    let found = |words: &str| -> Vec<_> {
        let from_shop = board.sh(&format!("registry search --json {words}")).lines().into_iter();
        let from_shop = from_shop.filter(|plugin| plugin["registry"] == "shop");
        from_shop.map(|plugin| json!([plugin["name"], plugin["version"]])).collect()
    };
    assert_eq!(found("notes"), [json!(["notes", "1.1.0"]), json!(["jot", "1.0.0"])]);
    assert_eq!(found("notes quick"), [json!(["jot", "1.0.0"])]);
    assert_eq!(board.sh("registry search echo --json").lines()[0]["registry"], "bundled");
    assert!(!board.sh("registry search").ok().contains('\u{1b}'));
    board.sh("registry search --limit 1").fails(0, "more match");
}

#[test]
fn a_damaged_list_of_registries_is_refused_and_left_as_it_is() {
    let board = added();
    let file = board.home().join("registries.json");
    fs::write(&file, "{\n  \"shop\": ").unwrap();
    assert_refused(&board, "line 2");
    board.sh("registry add other shop --key key.pub").fails(3, "damaged");
    assert_eq!(fs::read_to_string(file).unwrap(), "{\n  \"shop\": ");
}
