//! `plugin test`: each test file in a jailed worker of its own, and each test with a new kernel.

mod fakes;
mod file;
mod link;
mod report;
mod usage;
mod world;

use std::time::Duration;

pub use fakes::Exchange;
pub use report::{Case, Failure, Report, Verdict};
use switchboard_caps::Result;
pub(crate) use usage::Usage;

use crate::Folder;

pub struct Options {
    /// Only the tests whose file and name, together, hold this text in either case.
    pub filter: Option<String>,
    /// For each test, in real time.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { filter: None, timeout: Duration::from_secs(60) }
    }
}

/// Runs a folder's tests, and shows each to `ended` as it ends. A failed test is in the report, and is no error.
pub async fn run(folder: &Folder, options: &Options, mut ended: impl FnMut(&Case)) -> Result<Report> {
    let mut report = Report { plugin: folder.manifest().name.to_string(), ..Report::default() };
    for path in folder.test_files() {
        let mut add = |case| {
            ended(&case);
            report.cases.push(case);
        };
        file::run(folder, &path, options, &mut report.usage, &mut add).await?;
    }
    Ok(report)
}
