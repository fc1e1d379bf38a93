//! `plugin check`: whether a plugin's manifest, its code and what its tests show it doing agree.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use switchboard_caps::{Code, Error, Result, text::harmless_text};
use switchboard_manifests::{Credential, Manifest};

use crate::{
    Folder,
    sandbox::Sandbox,
    test::{self, Report, Usage, Verdict},
    types,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The plugin fails, or would be refused.
    Error,
    /// It asks for more than it is shown to need, or less of it is shown than could be.
    Warning,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// What is wrong, and the fix.
    pub message: String,
}

impl Finding {
    pub fn error(message: String) -> Self {
        Self { severity: Severity::Error, message }
    }

    pub fn warning(message: String) -> Self {
        Self { severity: Severity::Warning, message }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.severity == Severity::Error { "error" } else { "warning" };
        write!(f, "{label}: {}", harmless_text(self.message.trim_end()).replace('\n', "\n  "))
    }
}

pub struct Checked {
    /// Errors first.
    pub findings: Vec<Finding>,
    pub tests: Report,
}

/// A manifest's own faults have already been reported by [`Folder::read`].
pub async fn run(folder: &Folder) -> Result<Checked> {
    let (manifest, options) = (folder.manifest(), test::Options::default());
    let Some(program) = folder.program() else { return Ok(Checked { findings: Vec::new(), tests: Report::default() }) };
    let refuse = |_| Box::pin(async { Err(Error::new(Code::Denied, "no command is running")) }) as _;
    let sandbox = Sandbox::start(options.timeout, refuse)?;
    let loaded = sandbox.load(program).await;
    let log = sandbox.stop().await;
    let mut findings = match loaded {
        Ok(exports) => compare_exports(manifest, exports.into_iter().collect()),
        Err(error) => {
            let why = folder.locate(&format!("the plugin does not load: {error}\n{}", frames(&log)));
            return Ok(Checked { findings: vec![Finding::error(why)], tests: Report::default() });
        }
    };
    let tests = test::run(folder, &options, |_| {}).await?;
    findings.extend(undeclared(manifest, &tests.usage));
    let failed = tests.cases.iter().filter(|case| case.verdict == Verdict::Failed);
    findings.extend(
        failed.map(|case| Finding::error(format!("a test fails: {} > {}\n{}", case.file, case.name, case.details()))),
    );
    match (tests.count(Verdict::Passed), tests.count(Verdict::Failed)) {
        (0, 0) => findings.push(Finding::warning("no test shows which rights it needs: add a *.test.js file".into())),
        (_, 0) => findings.extend(unused(manifest, &tests.usage).into_iter().map(Finding::warning)),
        // A failed test may have stopped short of what it would have used.
        _ => {}
    }
    let stale = match types::are_behind(folder) {
        Ok(is_behind) => is_behind.then(|| format!("{} is behind the manifest: run", types::COMMANDS)),
        Err(error) => Some(format!("{}: remove it, and run", error.message)),
    };
    findings.extend(stale.map(|it| Finding::warning(format!("{it} `switchboard plugin types`"))));
    findings.sort_by_key(|finding| finding.severity);
    Ok(Checked { findings, tests })
}

fn frames(log: &str) -> String {
    log.lines().map(str::trim_start).filter(|line| line.starts_with("at ")).flat_map(|line| [line, "\n"]).collect()
}

fn compare_exports(manifest: &Manifest, exports: BTreeSet<String>) -> Vec<Finding> {
    let missing = manifest.commands.keys().filter(|name| !exports.contains(*name));
    let missing = missing.map(|name| format!("`{name}` is declared but not exported: add it to the code's `commands`"));
    let extra = exports.iter().filter(|name| !manifest.commands.contains_key(*name));
    let extra = extra.map(|name| format!("`{name}` is exported but not declared: add it to the manifest's `commands`"));
    missing.chain(extra).map(Finding::error).collect()
}

fn undeclared(manifest: &Manifest, usage: &Usage) -> Vec<Finding> {
    let refused = usage.undeclared.iter().map(|(command, reason)| {
        Finding::error(match reason.starts_with("a read command") {
            true => format!("`{command}` is declared a read, but writes: {reason}; set its `write` to true"),
            false => format!("`{command}` uses a right that is not declared: {reason}"),
        })
    });
    let (known, attached) = (manifest.known_secrets(), manifest.attached_secrets());
    let unlisted = usage.secrets.iter().filter(|key| !known.contains(*key) && !attached.contains(*key));
    let unlisted = unlisted.map(|key| format!("the secret `{key}` is read but not declared: describe it in `secrets`"));
    refused.chain(unlisted.map(Finding::warning)).collect()
}

fn unused(manifest: &Manifest, usage: &Usage) -> Vec<String> {
    const UNTESTED_SHOWN: usize = 10;
    fn not_in(declared: impl IntoIterator<Item = impl ToString>, used: &BTreeSet<String>) -> Vec<String> {
        declared.into_iter().map(|it| it.to_string()).filter(|it| !used.contains(it)).collect()
    }
    // A host capability's provider may need secrets and hosts, and it does not run in tests.
    let has_faked_provider = manifest.capabilities.iter().any(|capability| capability.is_host());
    let mut capabilities: BTreeSet<_> = usage.capabilities.iter().map(ToString::to_string).collect();
    capabilities.extend(has_faked_provider.then(|| "secrets".into()));
    let mut secrets = usage.secrets.clone();
    let logins = manifest.credentials.iter().filter(|credential| credential.oauth2().is_some());
    secrets.extend(logins.flat_map(Credential::secrets).map(String::from));

    let mut rights = vec![
        ("capability", not_in(&manifest.capabilities, &capabilities)),
        ("read request", not_in(&manifest.read_requests, &usage.read_requests)),
    ];
    if !has_faked_provider {
        rights.push(("network entry", not_in(&manifest.network, &usage.network)));
        rights.push(("secret", not_in(manifest.known_secrets(), &secrets)));
    }
    let mut warnings = Vec::new();
    for (kind, names) in rights {
        let describe = |name| format!("the {kind} `{name}` is declared, but no test uses it: remove it, or test it");
        warnings.extend(names.iter().map(describe));
    }
    let untested = not_in(manifest.commands.keys(), &usage.commands);
    if !untested.is_empty() {
        let (shown, rest) = untested.split_at(untested.len().min(UNTESTED_SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        warnings.push(format!("no test calls `{}`{more}", shown.join("`, `")));
    }
    warnings
}
