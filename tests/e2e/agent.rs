//! `agent setup`: the skill that it writes, and the settings that it shows.

use std::fs;

use serde_json::{Value, json};
use switchboard_manifests::Digest;

use crate::harness::Board;

#[test]
fn each_agent_gets_the_skill_where_it_looks_and_no_other_file() {
    let board = Board::new();
    for (agent, folder) in [("claude", ".claude"), ("codex", ".agents"), ("cursor", ".cursor"), ("copilot", ".copilot")]
    {
        assert!(board.run(&["agent", "setup", agent]).ok().contains("SWITCHBOARD_CALLER"));
        let skill = fs::read_to_string(board.path(folder).join("skills/switchboard/SKILL.md")).unwrap();
        assert!(skill.starts_with("---\nname: switchboard\ndescription: "));
        assert!(!["mail", "calendar"].iter().any(|service| skill.contains(service)), "no bundled plugin serves it");
        assert_eq!(fs::read_dir(board.path(folder)).unwrap().count(), 1);
    }
    board.sh("agent setup clod").fails(2, "claude");
}

#[test]
fn an_older_skill_is_replaced_and_an_edited_one_is_not() {
    let board = Board::new();
    let seal = format!("<!-- Written by `switchboard agent setup`: {:.16} -->\n", Digest::of(b"Older\n"));
    let path = board.write(".claude/skills/switchboard/SKILL.md", format!("Older\n{seal}"));
    assert_eq!(board.sh("agent setup claude --json").json()["status"], "updated");
    assert_eq!(board.sh("agent setup claude --json").json()["status"], "unchanged");

    for round in 1..=2 {
        let edited = fs::read_to_string(&path).unwrap() + &format!("My rule {round}\n");
        fs::write(&path, &edited).unwrap();
        board.sh("agent setup claude").fails(4, "--force");
        assert_eq!(fs::read_to_string(&path).unwrap(), edited);
        board.sh("agent setup claude --force").ok();
        assert_eq!(fs::read_to_string(path.with_added_extension(format!("{round}.bak"))).unwrap(), edited);
    }
}

#[test]
fn the_settings_parse_and_deny_the_state_directory_whatever_its_name() {
    let board = Board::with_home("my \"state\" [1]");
    let settings = |agent| board.run(&["agent", "setup", agent, "--json"]).json()["settings"].take();
    let state = board.home().to_str().unwrap();

    let claude: Value = serde_json::from_str(settings("claude")["text"].as_str().unwrap()).unwrap();
    assert_eq!(claude["sandbox"]["filesystem"], json!({ "denyRead": [state], "denyWrite": [state] }));
    let rule = claude["permissions"]["deny"][0].as_str().unwrap();
    assert!(rule.starts_with("Read(//") && rule.ends_with(r"\[1\]/**)"), "{rule}");

    let codex: Value = toml::from_str(settings("codex")["text"].as_str().unwrap()).unwrap();
    assert_eq!(codex["permissions"]["switchboard"]["filesystem"][state], "deny");
    assert_eq!(codex["shell_environment_policy"]["set"]["SWITCHBOARD_CALLER"], "codex");
    assert_eq!(settings("cursor")["confines"], false);
}
