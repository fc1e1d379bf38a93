//! Reading and checking a manifest.

use std::time::Duration;

use serde_json::{Value, json};

use super::{full, invalid, parse, valid};
use crate::{Command, Manifest, OAuth2, Platform};

#[test]
fn every_field_is_read_and_survives_a_round_trip() {
    let manifest = valid(full());
    assert_eq!(manifest.platforms, [Platform::Macos, Platform::Linux]);
    assert_eq!(manifest.entry_file(), Some("lib/main.js"));
    assert_eq!(manifest.commands["find"].timeout, Some(Duration::from_secs(90)));
    assert!(manifest.commands["add"].write && !manifest.commands["find"].write);
    assert_eq!(
        Vec::from_iter(manifest.attached_secrets()),
        ["client_secret", "key", OAuth2::TOKENS_SECRET, "password", "token"]
    );
    assert_eq!(Vec::from_iter(manifest.known_secrets()), ["client_secret", "key", "password", "signing", "token"]);
    assert_eq!(manifest.secret_help("token").unwrap(), "A personal token; make one at https://notes.example/tokens");

    assert_eq!(Manifest::parse(&serde_json::to_vec(&manifest).unwrap()).unwrap(), manifest);
    for command in manifest.commands.values() {
        assert_eq!(&serde_json::from_value::<Command>(json!(command)).unwrap(), command);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{:#}\n", full()).replace('\n', "\r\n");
    assert_eq!(Manifest::parse(saved.as_bytes()).unwrap(), valid(full()));
}

#[test]
fn every_fault_is_reported_at_once_with_its_field_and_fix() {
    let manifest = json!({
        "name": "Notes",
        "version": "1.0",
        "capabilites": [],
        "capabilities": ["fetch", "storge"],
        "network": ["https://notes.example/", "co.uk"],
        "commands": { "find": { "write": "no", "positonal": [], "positional": ["txt"], "timeout": 30,
                                "input": { "properties": { "text": {} } } } },
    });
    let problems = parse(manifest).unwrap_err();
    let expected = [
        ("name", "lower-case letters"),
        ("capabilities[1]", "did you mean `storage`?"),
        ("network[0]", "no scheme"),
        ("commands.find.write", "expected a boolean"),
        ("commands.find.timeout", "\"30s\""),
        ("commands.find.positional[0]", "did you mean `text`?"),
        ("commands.find.positonal", "did you mean `positional`?"),
        ("capabilites", "did you mean `capabilities`?"),
        ("version", "such as 1.0.0"),
        ("network", "`co.uk` is a public suffix"),
    ];
    assert_eq!(problems.0.len(), expected.len(), "{problems}");
    for (problem, (field, advice)) in problems.0.iter().zip(expected) {
        assert!(problem.field == field && problem.message.contains(advice), "{problem}");
    }
}

#[test]
fn a_fault_in_the_text_names_its_line() {
    let fault = |text: &[u8]| Manifest::parse(text).unwrap_err().to_string();
    assert!(fault(b"{\n\"name\": \"a\",\n}").contains("trailing comma at line 3"));
    assert!(fault(b"{\n\"name\": \"caf\xe9\"}").contains("line 2 is not UTF-8"));
    assert!(fault(b"{\"commands\": {\"a\": {\"write\": true,\n\"wr\\u0069te\": false}}}").contains("twice at line 2"));
    assert!(fault(b"[]").contains("expected an object"));
    assert!(fault("[".repeat(100_000).as_bytes()).contains("recursion limit"));
    assert!(fault(&vec![b' '; Manifest::MAX_BYTES + 1]).contains("at most 16 MiB"));
}

#[test]
fn command_names_fit_mcp_tools_but_not_flags() {
    valid(json!({ "commands": { "getUser": {}, "API-post_search.v2": {} } }));
    for name in ["", "-x", "two words", "a/b", "é", &"x".repeat(129)] {
        invalid(json!({ "commands": { name: {} } }), "a command's name");
    }
}

#[test]
fn main_stays_inside_the_plugin() {
    valid(json!({ "main": "a..b/c.js" }));
    for path in ["../x.js", "/x.js", "a/../x.js", "a\\x.js", "", "a//x.js", "x\n.js", "manifest.json"] {
        invalid(json!({ "main": path }), "main: expected the path");
    }
}

#[test]
fn lists_have_limits() {
    let hosts = |count| json!({ "network": (0..count).map(|n| format!("h{n}.example")).collect::<Vec<_>>() });
    valid(hosts(256));
    invalid(hosts(257), "network: 257 entries; the limit is 256");
}

#[test]
fn another_system_is_told_the_supported_ones() {
    let other = if Platform::HERE == Platform::Linux { "macos" } else { "linux" };
    let refusal = valid(json!({ "platforms": [other] })).check_platform().unwrap_err();
    assert!(refusal.to_string().contains(&format!("runs only on {other}")));
    valid(json!({ "platforms": [other, Platform::HERE] })).check_platform().unwrap();
}

#[test]
fn a_credential_must_be_one_that_can_be_sent() {
    let with = |mut credential: Value| {
        credential.as_object_mut().unwrap().entry("hosts").or_insert(json!(["api.notes.example"]));
        json!({ "capabilities": ["secrets"], "network": ["notes.example"], "credentials": [credential] })
    };
    let oauth2 = |token_url| json!({ "flow": "clientCredentials", "tokenUrl": token_url, "clientId": "a", "clientSecret": "{s}" });
    valid(with(json!({ "header": "X-Key", "value": "{a}:{b}" })));
    valid(with(json!({ "oauth2": oauth2("https://notes.example/token") })));
    for (credential, expected) in [
        (json!({ "header": "X-Key", "value": "{a}", "hosts": ["other.example"] }), "no `network` entry covers"),
        (json!({ "header": "X-Key", "value": "{a}", "hosts": [] }), "at least one"),
        (json!({ "header": "X-Key", "value": "Bearer token" }), "names no secret"),
        (json!({ "header": "X-Key", "value": "Bearer {token" }), "braces"),
        (json!({ "header": "X-Key", "value": "{oauth2.tokens}" }), "braces"),
        (json!({ "header": "X-Key", "value": "{a}\r\nHost: x" }), "line break"),
        (json!({ "header": "X-Key", "value": "{a}{config.user}" }), "unknown property of `config`"),
        (json!({ "header": "Host", "value": "{a}" }), "the name of a header"),
        (json!({ "header": "X-Key", "query": "key", "value": "{a}" }), "exactly one of"),
        (json!({ "header": "X-Key" }), "credentials[0].value: this field is required"),
        (json!({ "oauth2": oauth2("http://notes.example/token") }), "use https"),
        (json!({ "oauth2": oauth2("https://other.example/token") }), "no `network` entry covers"),
        (json!({ "oauth2": { "tokenUrl": "https://notes.example/t", "clientId": "a" } }), "authorizationUrl: this"),
    ] {
        invalid(with(credential), expected);
    }
    let mut without_secrets = full();
    without_secrets["capabilities"] = json!(["fetch"]);
    invalid(without_secrets, "add `secrets`");
}

/// Whatever one value is changed to, the checker either names a field or accepts what the daemon can load.
#[test]
fn the_checker_and_the_loader_agree_on_damaged_manifests() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        match value {
            Value::Object(object) => object.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), all)),
            Value::Array(items) => {
                (0..items.len()).for_each(|index| pointers(&items[index], format!("{at}/{index}"), all))
            }
            _ => {}
        }
        all.extend((!at.is_empty()).then_some(at));
    }
    let mut all = Vec::new();
    pointers(&full(), String::new(), &mut all);
    for pointer in all {
        for damage in [json!(null), json!(true), json!(-1.5), json!(""), json!("{"), json!([]), json!([[]]), json!({})]
        {
            let mut manifest = full();
            *manifest.pointer_mut(&pointer).unwrap() = damage.clone();
            if let Err(problems) = parse(manifest) {
                assert!(problems.0.iter().all(|problem| !problem.field.is_empty()), "{pointer} = {damage}: {problems}");
            }
        }
    }
}
