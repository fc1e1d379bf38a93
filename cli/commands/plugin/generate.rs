//! `plugin generate`: an agent writes a plugin, and is told what `check` finds until it passes.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;
use switchboard_agents::{Agent, Task};
use switchboard_author::{
    Folder,
    check::{Finding, Severity},
    scaffold::{self, Files, Language},
    test::Verdict,
    types,
};
use switchboard_caps::{Code, Error, Result, text::clip};
use switchboard_manifests::Name;

use super::check::examine;
use crate::output::{self, count};

const INSTRUCTIONS: &str = include_str!("generate.md");
/// The agent may read nothing outside its folder, so the manual goes with the prompt.
const MANUAL: [&str; 5] = [
    include_str!("../../../docs/plugins.md"),
    include_str!("../../../docs/manifest.md"),
    include_str!("../../../docs/network.md"),
    include_str!("../../../docs/runtime.md"),
    include_str!("../../../docs/testing.md"),
];
const MAX_FEEDBACK_BYTES: usize = 32 << 10;

#[derive(clap::Args)]
pub struct Command {
    /// A new or empty folder to make the plugin in
    dir: PathBuf,
    /// What the plugin should do
    what: String,
    /// Whose CLI writes it: claude, codex, kimi or grok
    #[arg(long)]
    agent: Agent,
    /// How many times the agent may run
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=10))]
    attempts: u8,
    /// The time limit for each run of the agent
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The plugin's name, if not the folder's
    #[arg(long)]
    name: Option<Name>,
}

pub async fn run(Command { dir, what, agent, attempts, timeout, name }: Command, json: bool) -> Result<()> {
    let name = name.map_or_else(|| scaffold::name_for(&dir), Ok)?;
    if what.trim().is_empty() {
        return Err(Error::new(Code::Usage, "say what the plugin should do"));
    }
    if fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_some()) {
        let error = Error::new(Code::Usage, format!("{} is not empty", dir.display()));
        return Err(error.hint("choose a new folder, since the agent may change any file in it"));
    }
    agent.check_installed()?;
    let starter = scaffold::starter(&name, Language::JavaScript);
    scaffold::create(&dir, &starter)?;

    let mut faults = String::new();
    for attempt in 1..=attempts {
        output::notice(format_args!("{agent} is writing {name} (attempt {attempt} of {attempts})…"));
        let prompt = prompt(&name, &what, &faults);
        let answer = Task { agent, prompt: &prompt, folder: &dir, time_limit: timeout }.run().await?;
        if !answer.is_empty() {
            // Indented, so that its words cannot pass for ours.
            output::notice(format_args!("  | {}", answer.replace('\n', "\n  | ")));
        }
        let findings = review(&dir, &starter).await.unwrap_or_else(|error| vec![Finding::error(error.message)]);
        findings.iter().for_each(output::notice);
        if findings.iter().all(|finding| finding.severity != Severity::Error) {
            return announce(&dir, attempt, json);
        }
        faults = findings.iter().map(|finding| format!("{finding}\n")).collect();
    }
    let error = format!("{name} still fails its check after {}", count(attempts.into(), "attempt"));
    Err(Error::new(Code::Failed, error).hint(format!("its files are in {}, for you to finish", dir.display())))
}

/// Each run starts afresh, so each prompt is whole.
fn prompt(name: &Name, what: &str, faults: &str) -> String {
    let mut prompt = format!("{INSTRUCTIONS}\n<manual>\n{}</manual>\n\n", MANUAL.join("\n"));
    prompt += &format!("The plugin is named `{name}`. This is what it should do:\n\n<task>\n{what}\n</task>\n");
    if !faults.is_empty() {
        prompt += "\nThe folder holds an earlier attempt. Fix what `switchboard plugin check` found in it:\n\n";
        prompt += &format!("<findings>\n{}</findings>\n", clip(faults, MAX_FEEDBACK_BYTES));
    }
    prompt
}

/// What `check` finds, its tests included, and the ways in which a plugin could pass with no work done.
async fn review(dir: &Path, starter: &Files) -> Result<Vec<Finding>> {
    // Through a link, the agent could have this process read and write what its own sandbox keeps from it.
    if let Some(link) = Folder::files(dir).find(|path| path.is_symlink()) {
        return Ok(vec![Finding::error(format!("{} is a symbolic link: remove it", link.display()))]);
    }
    let folder = Folder::read(dir)?;
    types::renew(dir, folder.manifest())?;
    let mut checked = examine(&folder).await?;
    let is_untouched = |path: &str| fs::read_to_string(dir.join(path)).is_ok_and(|text| text == starter[path]);
    if folder.manifest().entry_file().is_some_and(|entry| starter.contains_key(entry) && is_untouched(entry)) {
        checked.findings.push(Finding::error("the code is still the example's: write the plugin".into()));
    } else if checked.tests.count(Verdict::Passed) == 0 {
        checked.findings.push(Finding::error("no test passes: test each command in plugin.test.js".into()));
    }
    Ok(checked.findings)
}

fn announce(dir: &Path, attempts: u8, json: bool) -> Result<()> {
    let manifest = Folder::read_manifest(dir)?;
    if json {
        let commands = Vec::from_iter(manifest.commands.keys());
        output::json(&json!({ "name": manifest.name, "commands": commands, "attempts": attempts }));
        return Ok(());
    }
    let dir = Path::new(".").join(dir);
    let dir = dir.to_string_lossy();
    output::notice(format_args!(
        "{} passes its check and its tests, and is not installed. Read it, and then:\n  switchboard install {}",
        manifest.name,
        shlex::try_quote(&dir).expect("arguments hold no NUL"),
    ));
    Ok(())
}
