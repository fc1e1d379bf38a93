//! `agent setup`: teaches an agent the CLI, and shows how to confine it. No settings of the agent's are changed.

mod confinement;
mod skill;

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::json;
use switchboard_broker::home::{Home, io_error};
use switchboard_caps::{Code, Error, Result};

use self::{confinement::Advice, skill::Written};
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Write a skill that teaches the agent the CLI, and show the settings that confine it
    Setup {
        agent: Agent,
        /// Write the skill in the current folder, and not for all your projects
        #[arg(long)]
        project: bool,
        /// Replace a skill that you have edited, and keep your version beside it
        #[arg(long)]
        force: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "vscode")]
    Copilot,
    Cursor,
    Gemini,
}

pub fn run(Command::Setup { agent, project, force }: Command, json: bool) -> Result<()> {
    let advice = Advice::new(agent, &Home::locate()?)?;
    let skills = match (agent, project) {
        (Agent::Claude, true) => PathBuf::from(".claude"),
        (_, true) => PathBuf::from(".agents"),
        (Agent::Codex, false) => user_home()?.join(".agents"),
        (_, false) => agent.folder()?,
    };
    let path = std::path::absolute(skills.join("skills/switchboard/SKILL.md")).map_err(io_error("find", &skills))?;
    let written = skill::write(&path, force)?;

    if json {
        output::json(
            &json!({ "agent": agent, "skill": path.to_string_lossy(), "status": written, "settings": advice }),
        );
    } else {
        let shown = path.display();
        output::line(match &written {
            Written::Created | Written::Updated => format!("Wrote the skill {shown}."),
            Written::Unchanged => format!("The skill {shown} is up to date."),
            Written::Replaced { backup } => format!("Wrote the skill {shown}. Your version is now {backup}."),
            Written::Kept => format!("Left the skill {shown} as it is."),
        });
        output::line(format_args!("\nAdd this to {}:\n\n{}\n", advice.file, advice.text));
        advice.notes.iter().for_each(|note| output::write(output::wrap("- ", "  ", note)));
    }
    match written {
        Written::Kept => Err(Error::new(Code::NeedsConfirmation, format!("{} has changes of yours", path.display()))
            .hint("--force replaces it, and keeps your version beside it")),
        _ => Ok(()),
    }
}

impl Agent {
    /// Where it keeps the user's own settings.
    pub fn folder(self) -> Result<PathBuf> {
        let moved = self.folder_variable().and_then(folder_from);
        moved.map_or_else(|| Ok(user_home()?.join(format!(".{}", output::word(&self)))), Ok)
    }

    pub fn folder_variable(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("CLAUDE_CONFIG_DIR"),
            Self::Codex => Some("CODEX_HOME"),
            Self::Copilot => Some("COPILOT_HOME"),
            Self::Cursor | Self::Gemini => None,
        }
    }
}

pub fn folder_from(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn user_home() -> Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| Error::new(Code::Usage, "there is no home directory").hint("set HOME"))
}
