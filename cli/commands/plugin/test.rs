//! `plugin test`: runs a plugin's tests, once or whenever its files change.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use switchboard_author::{
    Folder,
    test::{self, Case, Options, Verdict},
};
use switchboard_caps::{Code, Error, Result, text::harmless_line};

use crate::{call::options::duration, output};

const WATCH_EVERY: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
pub struct Command {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Run only the tests whose file or name holds this text
    #[arg(long, short = 't', value_name = "TEXT")]
    filter: Option<String>,
    /// Run them again whenever a file in the folder changes
    #[arg(long)]
    watch: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How long each test may take
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    timeout: Duration,
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    if !command.watch || !command.dir.is_dir() {
        return run_once(&command, json).await;
    }
    while output::is_open() {
        let before = command.stamps();
        if let Err(error) = run_once(&command, json).await {
            output::fail(&error, json);
        }
        output::notice("Waiting for a change. Ctrl-C stops.");
        // An editor or a bundler may write several files, so they must also have come to rest.
        let mut last = before.clone();
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            if std::mem::replace(&mut last, command.stamps()) == last && last != before {
                break;
            }
        }
    }
    Ok(())
}

impl Command {
    fn stamps(&self) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
        let is_report = |path: &Path| self.junit.as_ref().is_some_and(|it| it.file_name() == path.file_name());
        let stamp = |path: &Path| fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        Folder::files(&self.dir).filter(|path| !is_report(path)).map(|path| (path.clone(), stamp(&path))).collect()
    }
}

async fn run_once(command: &Command, json: bool) -> Result<()> {
    let folder = Folder::read(&command.dir)?;
    let options = Options { filter: command.filter.clone(), timeout: command.timeout.min(Duration::from_hours(24)) };
    let report = test::run(&folder, &options, |case| if json { output::json(case) } else { print(case) }).await?;
    if let Some(path) = &command.junit {
        switchboard_author::write(folder.path(), path, report.junit())?;
    }
    let [passed, failed, skipped] = [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(|it| report.count(it));
    let summary = format!("{passed} passed, {failed} failed, {skipped} skipped");
    match &command.filter {
        _ if failed > 0 => return Err(Error::new(Code::Failed, summary)),
        _ if passed > 0 => output::notice(summary),
        _ if skipped > 0 => return Err(Error::new(Code::Usage, format!("no test ran: {summary}"))),
        Some(filter) => return Err(Error::new(Code::Usage, format!("no test's file or name holds {filter:?}"))),
        None => {
            let error = Error::new(Code::Usage, format!("{} has no tests", command.dir.display()));
            return Err(error.hint("put them in a file whose name ends in .test.js"));
        }
    }
    Ok(())
}

fn print(case: &Case) {
    let label = match case.verdict {
        Verdict::Passed => "ok  ",
        Verdict::Failed => "FAIL",
        Verdict::Skipped => "skip",
    };
    output::line(harmless_line(&format!("{label} {} > {}", case.file, case.name)));
    if case.verdict == Verdict::Failed || !case.test_log.is_empty() {
        case.details().lines().for_each(|line| output::line(format!("     {line}").trim_end()));
    }
}
