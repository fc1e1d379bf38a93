//! Secrets: who can read one, and where it must never appear.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::json;

use super::{LAB, lab, lab_manifest, newest, read};
use crate::harness::{Board, CANARY, eventually};

#[test]
fn each_read_is_recorded_under_its_call_and_policy_can_stop_it() {
    let board = lab();
    board.set_secret("lab", "token", CANARY);
    assert_eq!(fs::metadata(board.home().join("secrets.json")).unwrap().mode() & 0o777, 0o600);
    assert_eq!(read(&board, "return host.secrets.get('token')").json(), CANARY);
    let (call, secret) = (newest(&board, ""), board.audit("").into_iter().find(|it| it["kind"] == "secret").unwrap());
    assert_eq!([&secret["cause"], &secret["args"]], [&call["id"], &json!({ "key": "token" })]);

    board.sh("policy cap-disable lab secrets").ok();
    read(&board, "return host.secrets.get('token')").fails(3, "disables `secrets`");
}

#[test]
fn a_secret_is_masked_in_every_form_in_errors_logs_and_records() {
    let (board, secret) = (lab(), format!("{CANARY} \"/é+"));
    board.set_secret("lab", "token", &secret);
    board.sh("daemon stop").ok();
    let script = "const s = await host.secrets.get('token'), bytes = new TextEncoder().encode(s);
        const text = [s, JSON.stringify(s), encodeURIComponent(s), btoa(String.fromCharCode(...bytes)),
            [...bytes].map((b) => b.toString(16).padStart(2, '0')).join('')].join(' | ');
        console.log(text); await host.storage.get(s); throw new Error(text)";
    let masked = "*** | \"***\" | *** | ***";
    let error = read(&board, &format!("{script} // {secret}")).fails(1, "failed").error();
    assert!(
        error["message"].as_str().unwrap().contains(masked) && error["message"].as_str().unwrap().ends_with("| ***"),
        "{error}"
    );
    eventually("it is logged", || board.sh("logs lab").ok().contains(masked));
    let record = newest(&board, "");
    assert!(record["args"]["script"].as_str().unwrap().ends_with("// ***"));
    assert_eq!(record["steps"][1]["target"], "***");
}

#[test]
fn a_secret_that_was_attached_stays_unreadable_whatever_a_later_manifest_says() {
    let board = Board::new();
    let mut attaching = lab_manifest();
    attaching["capabilities"] = json!(["fetch", "secrets"]);
    attaching["network"] = json!(["api.notes.example"]);
    attaching["credentials"] =
        json!([{ "hosts": ["api.notes.example"], "header": "Authorization", "value": "{token}" }]);
    board.install(attaching, LAB);
    board.set_secret("lab", "token", CANARY);
    board.set_secret("lab", "other", "readable");
    read(&board, "return host.secrets.get('token')").fails(3, "cannot read it");

    board.install(lab_manifest(), LAB);
    board.set_secret("lab", "token", &format!("{CANARY}-2"));
    read(&board, "return host.secrets.get('token')").fails(3, "cannot read it");
    assert_eq!(read(&board, "return host.secrets.get('other')").json(), "readable");
}

#[test]
fn a_damaged_file_is_neither_quoted_nor_overwritten() {
    let board = lab();
    board.sh("daemon stop").ok();
    let content = format!("{{\"keychainId\": \"x\", \"instances\": \"{CANARY}\"}}");
    board.write("state/secrets.json", &content);
    let run = read(&board, &format!("return host.secrets.get('token') // {CANARY}"));
    assert!(!run.fails(3, "secrets.json is damaged").stderr.contains(CANARY));
    board.run_with_input(&["secrets", "set", "lab", "key"], "value").fails(3, "damaged");
    assert_eq!(fs::read_to_string(board.home().join("secrets.json")).unwrap(), content);
}

#[test]
fn a_write_only_value_is_masked_wherever_the_call_puts_it() {
    let (board, mut manifest) = (Board::new(), lab_manifest());
    manifest["config"] = json!({ "type": "object", "properties": { "pin": { "type": "string", "writeOnly": true } } });
    board.install(manifest, LAB);
    board.sh("config set lab pin 987654").ok();
    board.sh(&format!("config set lab pni {CANARY}")).fails(2, "did you mean `pin`");

    let script =
        format!("await host.storage.get(`{CANARY}/${{host.config.pin}}/plain`); throw new Error(host.config.pin)");
    board.run(&["lab", "read", &script, "--password", CANARY]).fails(1, "***");
    assert_eq!(newest(&board, "")["steps"][0]["target"], "***/***/plain");
    assert!(!board.sh("audit export").ok().contains("987654\""));
}
