//! `plugin generate`, with a script standing in for each agent's program.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::harness::{Board, eventually, is_alive};

const TEST: &str = r#"import { expect, test } from "switchboard/test";
test("it doubles", async (t) => expect(await t.call("double", { n: 4 })).toBe(8));"#;

/// No real agent is on this board's `PATH`. The stand-in saves what it was given, and then runs `script` with
/// `$run` counting from 1 and `write <result>` to write a plugin whose command returns that expression.
fn board_with(agent: &str, script: &str) -> Board {
    let board = Board::new();
    let input = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let commands = json!({ "double": { "description": "Double a number", "write": false, "input": input } });
    board.write("kit/manifest.json", json!({ "name": "maths", "version": "1.0.0", "commands": commands }).to_string());
    board.write("kit/plugin.test.js", TEST);
    let program = format!(
        r#"#!/bin/sh
PATH=/usr/bin:/bin
echo >>"$HOME/runs"
run=$(($(wc -l <"$HOME/runs")))
printf '%s\n' "$@" >"$HOME/args"
for last; do :; done
case $0 in *grok) cat "$last" ;; *) cat ;; esac >"$HOME/prompt-$run"
write() {{
  cp "$HOME"/kit/* .
  echo "export default {{ commands: {{ double: ({{ n }}) => $1 }} }};" >dist/plugin.js
}}
{script}
"#
    );
    fs::set_permissions(board.write(&format!("bin/{agent}"), program), fs::Permissions::from_mode(0o755)).unwrap();
    let bin = board.path("bin");
    board.with_variable("PATH", bin)
}

fn read(board: &Board, file: &str) -> String {
    fs::read_to_string(board.path(file)).unwrap()
}

#[test]
fn each_agent_gets_the_prompt_as_data_and_nothing_is_installed() {
    let what = "double it; $(touch owned) `touch owned` \"quoted\"\n--dangerously-skip-permissions";
    for (agent, limit) in [
        ("claude", "--tools\nRead,Write,Edit,Glob,Grep\n"),
        ("codex", "--sandbox\nworkspace-write\n"),
        ("kimi", "--agent-file\n"),
        ("grok", "--sandbox\nworkspace\n"),
    ] {
        let board = board_with(agent, "write 'n * 2'");
        let made = board.run(&["plugin", "generate", "maths", what, "--agent", agent, "--json"]).json();
        assert_eq!(made, json!({ "name": "maths", "commands": ["double"], "attempts": 1 }));
        let (prompt, args) = (read(&board, "prompt-1"), read(&board, "args"));
        assert!(prompt.contains(what) && prompt.contains("# The manifest"), "{agent}");
        assert!(args.contains(limit) && !args.contains("double it"), "{args}");
        assert!(!board.path("maths/owned").exists() && !board.home().exists());
    }
}

#[test]
fn failures_go_back_to_the_agent_until_the_plugin_passes() {
    let script = "case $run in 1) echo '{' >manifest.json ;; 2) write 'n + 37' ;; *) write 'n * 2' ;; esac";
    let board = board_with("claude", script);
    let run = board.sh("plugin generate maths 'double a number' --agent claude");
    run.fails(0, "switchboard install ./maths");
    assert!(!read(&board, "prompt-1").contains("<findings>"));
    let findings = |file| read(&board, file).split_once("<findings>").unwrap().1.to_owned();
    assert!(findings("prompt-2").contains("not valid JSON"));
    assert!(findings("prompt-3").contains("it doubles") && findings("prompt-3").contains("41"));
    board.sh("plugin check maths --strict").ok();
}

#[test]
fn work_that_is_not_done_fails_after_the_last_attempt() {
    let script = r#"case $run in
      1) ;;
      2) write 'n * 2'; rm plugin.test.js ;;
      *) write 'n * 2'; echo mine >"$HOME/outside"; ln -sf "$HOME/outside" types/commands.d.ts ;;
    esac"#;
    let board = board_with("codex", script);
    let run = board.sh("plugin generate maths 'double a number' --agent codex");
    run.fails(1, "still the example's").fails(1, "no test passes").fails(1, "is a symbolic link");
    run.fails(1, "after 3 attempts");
    assert_eq!((read(&board, "runs").len(), read(&board, "outside").as_str()), (3, "mine\n"));
}

#[test]
fn an_agent_that_fails_is_quoted_briefly_and_not_run_again() {
    let board = board_with("kimi", "yes chatter | head -c 20000000; printf 'please \\033[2Jlog in' >&2; exit 9");
    let run = board.sh("plugin generate maths 'double a number' --agent kimi");
    run.fails(1, "kimi failed").fails(1, "please \\u001b[2Jlog in");
    assert!(run.stderr.len() < 10_000 && read(&board, "runs").len() == 1);
}

#[test]
fn an_agent_and_its_children_end_at_the_time_limit_or_with_the_command() {
    let script = r#"trap '' TERM; sleep 600 & echo $! >"$HOME/starting"; mv "$HOME/starting" "$HOME/child"; wait"#;
    let board = board_with("claude", script);
    let mut command = board.command(&["plugin", "generate", "one", "wait", "--agent", "claude"]).spawn().unwrap();
    eventually("the agent has a child", || board.path("child").exists());
    let child = read(&board, "child").trim().parse().unwrap();
    assert!(is_alive(child));
    command.kill().unwrap();
    command.wait().unwrap();
    eventually("the agent's child is gone", || !is_alive(child));

    board.sh("plugin generate two wait --agent claude --timeout 500ms").fails(5, "time limit of 500ms");
    let child = read(&board, "child").trim().parse().unwrap();
    eventually("the agent's child is gone", || !is_alive(child));
}

#[test]
fn bad_usage_runs_no_agent_and_writes_nothing() {
    let board = board_with("claude", "");
    board.write("mine/notes.txt", "keep");
    board.sh("plugin generate mine 'double a number' --agent claude").fails(2, "is not empty");
    board.sh("plugin generate maths ' ' --agent claude").fails(2, "say what");
    board.sh("plugin generate maths 'double a number' --agent grok").fails(2, "`grok` is not on the PATH");
    board.sh("plugin generate maths 'double a number' --agent other").fails(2, "claude, codex, kimi and grok");
    assert!(!board.path("runs").exists() && !board.path("maths").exists());
}
