//! Each agent's program, and the flags that have it edit one folder with nobody to ask.

use std::{fmt, fs, io, path::Path, str::FromStr};

use switchboard_caps::text::listed;
use tokio::process::Command;

/// Kimi Code takes its list of tools from a profile. `${base_prompt}` keeps its own instructions.
const KIMI_PROFILE: &str = "---
name: switchboard
description: Edits the files of one folder
tools: Read, Write, Edit, Glob, Grep
---
${base_prompt}
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Kimi,
    Grok,
}

impl Agent {
    const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Kimi, Self::Grok];

    /// Its program's name too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Kimi => "kimi",
            Self::Grok => "grok",
        }
    }

    /// Its maker's package on npm.
    pub(crate) fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
            Self::Kimi => "@moonshot-ai/kimi-code",
            Self::Grok => "@xai-official/grok",
        }
    }

    /// `prompt` is a file in a private folder, which has room for others.
    pub(crate) fn command(self, prompt: &Path) -> io::Result<Command> {
        let mut command = Command::new(self.name());
        command.stdin(fs::File::open(prompt)?);
        match self {
            Self::Claude => command
                .args(["--print", "--restricted", "--strict-mcp-config", "--no-session-persistence"])
                .args(["--permission-mode", "acceptEdits", "--tools", "Read,Write,Edit,Glob,Grep"]),
            Self::Codex => command
                .args(["exec", "--sandbox", "workspace-write", "--skip-git-repo-check", "--ephemeral"])
                .args(["--color", "never", "-"]),
            Self::Kimi => {
                let profile = prompt.with_file_name("profile.md");
                fs::write(&profile, KIMI_PROFILE)?;
                command.args(["--prompt", "--stdin", "--agent-file"]).arg(profile)
            }
            // Its list of tools does not cover MCP's, and it reads no prompt from standard input.
            Self::Grok => command
                .args(["--sandbox", "workspace", "--tools", "read_file,search_replace,grep,list_dir"])
                .args(["--permission-mode", "dontAsk", "--allow", "Edit", "--allow", "Write", "--deny", "MCPTool"])
                .args(["--no-subagents", "--no-auto-update", "--verbatim", "--prompt-file"])
                .arg(prompt)
                .stdin(std::process::Stdio::null()),
        };
        Ok(command)
    }
}

impl FromStr for Agent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let agent = Self::ALL.into_iter().find(|agent| agent.name() == name);
        agent.ok_or_else(|| format!("the agents are {}", listed(Self::ALL)))
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
