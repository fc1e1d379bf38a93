//! `plugin check`: what is wrong with a plugin, a finding to a line.

use std::path::PathBuf;

use switchboard_author::{
    Folder,
    check::{self, Checked, Finding, Severity},
    test::Verdict,
};
use switchboard_caps::{Code, Error, Result};

use crate::{
    call::{flags::Flags, options::Options},
    output::{self, count},
};

#[derive(clap::Args)]
pub struct Command {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub async fn run(Command { dir, strict }: Command, json: bool) -> Result<()> {
    let folder = Folder::read(&dir)?;
    let Checked { findings, tests } = examine(&folder).await?;
    for finding in &findings {
        if json { output::json(finding) } else { output::line(finding) }
    }
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count() as u64;
    let (name, warnings) = (&folder.manifest().name, findings.len() as u64 - errors);
    let summary = format!("{name} has {} and {}", count(errors, "error"), count(warnings, "warning"));
    if errors > 0 || (strict && warnings > 0) {
        return Err(Error::new(Code::Failed, summary));
    }
    output::notice(format_args!("{summary}, and passes {}.", count(tests.count(Verdict::Passed) as u64, "test")));
    Ok(())
}

/// Every check, those that need the command line's parser included.
pub async fn examine(folder: &Folder) -> Result<Checked> {
    let mut checked = check::run(folder).await?;
    for (name, command) in &folder.manifest().commands {
        for example in &command.examples {
            let words = shlex::split(example).ok_or_else(|| Error::new(Code::Usage, "a quote is not closed"));
            if let Err(why) = words.and_then(|words| Flags::of(command).parse(&mut Options::default(), &words, "")) {
                checked.findings.push(Finding::warning(format!("the example `{name} {example}` would fail: {why}")));
            }
        }
    }
    Ok(checked)
}
