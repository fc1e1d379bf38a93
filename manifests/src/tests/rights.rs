//! Rights, what an update widens, and the preview of both.

use serde_json::{Value, json};

use super::{full, valid};
use crate::{Change, Preview, Rights};

fn change(pointer: &str, value: Value) -> Change {
    let mut new = full();
    *new.pointer_mut(pointer).unwrap() = value;
    Change::between(&valid(full()), &valid(new))
}

#[test]
fn the_lines_that_published_indexes_hold_do_not_change() {
    let expected = [
        "capability fetch",
        "capability secrets",
        "capability storage",
        "connect localhost:8123",
        "connect notes.example",
        "connect {config.server}",
        r#"login tokens from https://notes.example/token, signing in at https://notes.example/authorize, asking for "access_type=offline" and "read""#,
        "read-request POST https://api.notes.example/books/*/search",
        "read-secret signing",
        "send the secret `client_secret` to notes.example in requests for a token",
        r#"send the secret `key` to cdn.notes.example in the query parameter "key""#,
        "send the secret `password` to {config.server} in basic authentication",
        "send the secret `token` to api.notes.example in the Authorization header",
        "send your login to sync.notes.example in the Authorization header",
        "write add",
    ];
    assert_eq!(Vec::from_iter(Rights::of(&valid(full())).lines()), expected);
}

#[test]
fn each_widening_is_noticed_beside_a_change_that_is_none() {
    let network = |extra: &str| json!(["notes.example", "{config.server}", extra]);
    let find = full()["commands"]["find"].take();
    for (pointer, value, widens) in [
        ("/description", json!("Other words"), false),
        ("/capabilities", json!(["fetch", "secrets"]), false),
        ("/capabilities", json!(["fetch", "secrets", "emit"]), true),
        ("/network", network("API.notes.example:443"), false),
        ("/network", network("mynotes.example"), true),
        ("/network", network("127.0.0.1:8123"), false),
        ("/network", network("localhost"), true),
        ("/readRequests", json!([]), false),
        ("/readRequests/0", json!("POST https://api.notes.example/books/*/*"), true),
        ("/credentials/0/value", json!("Token {token}"), false),
        ("/credentials/0/value", json!("Bearer {token} {key}"), true),
        ("/credentials/0/value", json!("Bearer {renamed}"), true),
        ("/credentials/0/hosts", json!(["api.notes.example", "pages.notes.example"]), true),
        ("/credentials/3/oauth2/scopes", json!(["read", "write"]), true),
        ("/credentials/3/oauth2/tokenUrl", json!("https://notes.example/other"), true),
        ("/secrets", json!({}), false),
        ("/secrets", json!({ "another": {} }), true),
        ("/commands", json!({ "find": find, "count": { "write": false } }), false),
        ("/commands", json!({ "find": find, "erase": {} }), true),
        ("/commands/find/write", json!(true), true),
        ("/commands/add", json!({ "write": false }), true),
    ] {
        assert_eq!(change(pointer, value.clone()).widens(), widens, "{pointer} = {value}");
    }
}

#[test]
fn the_preview_says_all_that_a_plugin_can_do_and_ends_with_its_warnings() {
    let preview = Preview::of(&valid(full())).to_string();
    for line in [
        "notes 1.0.0: \"Read and add notes\"",
        "  Only read: find",
        "  Can write: add",
        "  storage: keep data of its own",
        "  Connect to notes.example and its subdomains",
        "  Connect to the host that you set as `server`",
        "  Send the secret `token` to api.notes.example, in the Authorization header",
        "  Read the secret `signing`",
    ] {
        assert!(preview.lines().any(|shown| shown == line), "{line:?} is not in:\n{preview}");
    }
    assert!(preview.ends_with(
        "WARNING\n  ! It can reach the local address localhost:8123 (loopback): programs on this machine\n\n"
    ));
    assert!(Preview::of(&valid(json!({ "network": ["notes.example", "8.8.8.8"] }))).warnings().is_empty());
    assert!(Preview::of(&valid(json!({ "network": ["0x7f.1"] }))).warnings()[0].contains("127.0.0.1 on any port"));
}

#[test]
fn no_text_of_a_manifest_can_alter_the_preview() {
    let with_text = |text: &str| {
        let mut manifest = full();
        manifest["description"] = json!(text);
        manifest["credentials"][1]["query"] = json!(text);
        manifest["credentials"][3]["oauth2"]["scopes"] = json!([text]);
        Preview::of(&valid(manifest)).to_string()
    };
    let (plain, hostile) =
        (with_text("plain"), with_text("a\x1b[2J\r\nSource\n\u{202e}\u{2066}\u{9b}\u{2028}\x08\u{200b}\u{e0041}    b"));
    assert_eq!(hostile.lines().count(), plain.lines().count());
    assert!(
        hostile.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()) && !hostile.contains("   "),
        "{hostile}"
    );
}

#[test]
fn any_change_to_a_server_widens_and_so_does_a_default_that_it_names() {
    let before = json!({
        "capabilities": ["mcp"],
        "config": { "properties": { "package": { "default": "notes-mcp" }, "colour": { "default": "red" } } },
        "mcp": { "command": ["npx", "{config.package}"], "env": { "READ_ONLY": "true" } },
    });
    let old = valid(before.clone());
    let preview = Preview::of(&old).to_string();
    assert!(preview.contains(r#"Use "notes-mcp" for {config.package}"#) && !preview.contains("colour"), "{preview}");
    for (pointer, value, widens, shown) in [
        ("/config/properties/colour/default", json!("blue"), false, "It gains no rights"),
        ("/config/properties/package/default", json!("other"), true, r#"! Use "other""#),
        ("/config", json!({}), true, "! No longer: Use"),
        ("/mcp/env", json!({}), true, "! No longer: Give the server the variable READ_ONLY=true"),
    ] {
        let mut new = before.clone();
        *new.pointer_mut(pointer).unwrap() = value;
        let new = valid(new);
        let change = Change::between(&old, &new);
        let preview = Preview::of_change(&old, &new, &change).to_string();
        assert!(change.widens() == widens && preview.contains(shown), "{pointer}:\n{preview}");
    }
}

#[test]
fn a_default_in_a_logins_address_is_a_right() {
    let with_default = |host: &str| {
        let mut manifest = full();
        manifest["credentials"][3]["oauth2"]["authorizationUrl"] = json!("https://{config.user}/authorize");
        manifest["config"]["properties"]["user"]["default"] = json!(host);
        valid(manifest)
    };
    let old = with_default("notes.example");
    assert!(!Change::between(&old, &old).widens());
    assert!(Change::between(&old, &with_default("other.example")).widens());
}

#[test]
fn each_place_that_takes_a_file_is_a_right() {
    let (text, file) = (json!({ "type": "string" }), json!({ "$ref": "#/$defs/file" }));
    let taking = |first: &Value, second: &Value| {
        let parts = json!({ "items": { "properties": { "first": first, "second": second } } });
        let input = json!({ "properties": { "parts": parts }, "$defs": { "file": { "format": "binary" } } });
        valid(json!({ "commands": { "add": { "input": input } } }))
    };
    let widens = |old, new| Change::between(old, new).widens();
    let (none, one, both) = (taking(&text, &text), taking(&file, &text), taking(&file, &file));
    assert!(widens(&none, &one) && widens(&one, &both) && !widens(&both, &one));
    assert!(Preview::of(&one).to_string().contains(r#"names to add, in "parts"[]."first""#));
    let itself = json!({ "$ref": "#" });
    let (endless, other) = (taking(&file, &itself), taking(&itself, &file));
    assert!(widens(&endless, &other) && !widens(&endless, &endless));
}
