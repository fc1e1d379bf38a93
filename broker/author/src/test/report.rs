//! How tests ended, for a person and as JUnit XML.

use std::{fmt, io, time::Duration};

use itertools::Itertools;
use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};
use serde::{Deserialize, Serialize};
use similar::{Change, TextDiff};
use switchboard_caps::text::harmless_text;

use super::{Exchange, Usage};

/// Enough to show which object a changed line is in.
const DIFF_CONTEXT: usize = 6;
const MAX_DIFF_LINES: usize = 200;
/// The shortest diff of two long, unlike values takes quadratic time. After this, a longer one will do.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Report {
    pub plugin: String,
    pub cases: Vec<Case>,
    pub(crate) usage: Usage,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    pub file: String,
    pub name: String,
    pub verdict: Verdict,
    pub seconds: f64,
    /// The first is the likeliest cause.
    pub failures: Vec<Failure>,
    pub test_log: Vec<String>,
    pub plugin_log: Vec<String>,
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    #[default]
    Skipped,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub message: String,
    pub stack: String,
    pub expected: Option<String>,
    pub actual: Option<String>,
}

impl Failure {
    pub(super) fn of(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.message)?;
        if let Some((expected, actual)) = self.expected.as_ref().zip(self.actual.as_ref()) {
            writeln!(f, "- expected, + actual")?;
            let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(expected, actual);
            let line = |change: Change<&str>| format!("{} {}", change.tag(), change.value().trim_end_matches('\n'));
            let hunks = diff.grouped_ops(DIFF_CONTEXT).into_iter();
            let hunks = hunks.map(|hunk| hunk.iter().flat_map(|run| diff.iter_changes(run)).map(line).collect_vec());
            let mut lines = Itertools::intersperse(hunks, vec!["  …".into()]).flatten();
            lines.by_ref().take(MAX_DIFF_LINES).try_for_each(|line| writeln!(f, "{line}"))?;
            if let left @ 1.. = lines.count() {
                writeln!(f, "  … and {left} more lines")?;
            }
        }
        self.stack.lines().try_for_each(|line| writeln!(f, "{}", line.trim_start()))
    }
}

impl Case {
    /// Why it failed, and what it and the plugin printed. It is safe on a terminal.
    pub fn details(&self) -> String {
        let logs = [("the test printed:", &self.test_log), ("the plugin printed:", &self.plugin_log)];
        let logs = logs.into_iter().filter(|(_, lines)| !lines.is_empty());
        let logs = logs.map(|(heading, lines)| format!("{heading}\n  {}\n", lines.join("\n  ")));
        harmless_text(&self.failures.iter().map(Failure::to_string).chain(logs).join("\n")).into()
    }
}

impl Report {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    /// One `testsuite` for each file.
    pub fn junit(&self) -> Vec<u8> {
        let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
        let mut write = || {
            writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
            element(&mut writer, "testsuites", &totals(&self.plugin, &self.cases), |writer| {
                self.cases.chunk_by(|a, b| a.file == b.file).try_for_each(|cases| {
                    element(writer, "testsuite", &totals(&cases[0].file, cases), |writer| {
                        cases.iter().try_for_each(|case| junit_case(writer, case))
                    })
                })
            })
        };
        write().expect("a vector takes any bytes");
        [writer.into_inner(), b"\n".into()].concat()
    }
}

type Xml = Writer<Vec<u8>>;

fn totals(name: &str, cases: &[Case]) -> [(&'static str, String); 5] {
    let count = |verdict| cases.iter().filter(|case| case.verdict == verdict).count().to_string();
    [
        ("name", name.into()),
        ("tests", cases.len().to_string()),
        ("failures", count(Verdict::Failed)),
        ("skipped", count(Verdict::Skipped)),
        ("time", format!("{:.3}", cases.iter().fold(0.0, |sum, case| sum + case.seconds))),
    ]
}

fn junit_case(writer: &mut Xml, case: &Case) -> io::Result<()> {
    let time = format!("{:.3}", case.seconds);
    let attributes = [("name", case.name.clone()), ("classname", case.file.clone()), ("time", time)];
    element(writer, "testcase", &attributes, |writer| match case.failures.first() {
        Some(first) => element(writer, "failure", &[("message", first.message.clone())], |writer| {
            writer.write_event(Event::Text(BytesText::new(&xml_safe(&case.details()))))
        }),
        None if case.verdict == Verdict::Skipped => writer.create_element("skipped").write_empty().map(drop),
        None => Ok(()),
    })
}

fn element(
    writer: &mut Xml,
    name: &str,
    attributes: &[(&str, String)],
    content: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let start = writer.create_element(name);
    let start = attributes.iter().fold(start, |start, (key, value)| start.with_attribute((*key, &*xml_safe(value))));
    start.write_inner_content(content).map(drop)
}

/// XML has no way to write most control characters, or these two.
fn xml_safe(text: &str) -> String {
    harmless_text(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
