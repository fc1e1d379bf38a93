//! `doctor`: what is wrong with this set-up, and how to fix each thing.

use std::{os::unix::fs::MetadataExt, path::Path};

use serde::Serialize;
use switchboard_caps::{Code, Error, Result, control::Status};

use crate::{
    daemon::{Connection, ask, context},
    output::{self, Table},
};

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Health,
    detail: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Problem,
}

impl Finding {
    fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, status: Health::Ok, detail: detail.into(), fix: None }
    }

    fn warning(check: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { check, status: Health::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    fn problem(check: &'static str, error: Error) -> Self {
        Self { check, status: Health::Problem, detail: error.message, fix: error.hint }
    }
}

pub async fn run(json: bool) -> Result<()> {
    let findings = match Connection::as_operator().await {
        Ok(connection) => examine(&connection).await?,
        Err(refusal) if refusal.code == Code::NotOperator => return Err(refusal),
        Err(error) => vec![Finding::problem("socket", error)],
    };
    if json {
        findings.iter().for_each(output::json);
    } else {
        let mut table = Table::headless();
        for Finding { check, status, detail, fix } in &findings {
            table.row([&output::word(status), *check, detail]);
            fix.iter().for_each(|fix| table.row(["", "", &format!("fix: {fix}")]));
        }
        output::line(table.take_lines().join("\n"));
    }
    match findings.iter().filter(|finding| finding.status == Health::Problem).count() {
        0 => Ok(()),
        problems => Err(Error::new(Code::Failed, format!("found {}", output::count(problems as u64, "problem")))),
    }
}

async fn examine(connection: &Connection) -> Result<Vec<Finding>> {
    let jail = match ask(connection.operator().jail(context())).await {
        Err(refusal) if refusal.code == Code::NotOperator => return Err(refusal),
        Err(error) => Finding::problem("jail", error),
        Ok(layers) => jail(&layers),
    };
    let (home, status) = (connection.home(), ask(connection.caller().status(context())).await?);
    let mut findings = vec![
        private("socket", home.socket(), "600"),
        private("state", home.dir(), "700"),
        version(&status),
        jail,
        secret_backend(&status),
        Finding::ok("port", status.port.map_or("no TCP port is open".into(), |port| format!("listening on {port}"))),
    ];
    findings.extend(status.faults.into_iter().map(|fault| Finding::problem("state", fault)));
    let slips = status.warnings.iter().filter(|warning| warning.starts_with("policy.json"));
    findings.extend(slips.map(|slip| Finding::warning("policy", slip, "correct or remove that entry")));
    if status.paused {
        findings.push(Finding::warning("policy", "everything is paused", "switchboard resume"));
    }
    // A file of secrets that cannot be read is among the faults above.
    for secret in ask(connection.operator().secrets(context(), None)).await.into_iter().flatten().filter(|it| !it.set) {
        let (instance, key) = (secret.instance, secret.key);
        let fix = format!("switchboard secrets set {instance} {key}");
        findings.push(Finding::warning("secret", format!("{instance} has no `{key}`"), fix));
    }
    Ok(findings)
}

fn private(check: &'static str, path: &Path, mode: &str) -> Finding {
    let shown = path.display().to_string();
    if path.metadata().is_ok_and(|file| file.mode() & 0o077 == 0) {
        return Finding::ok(check, format!("{shown}, for this user only"));
    }
    let fix = format!("chmod {mode} {}", shlex::try_quote(&shown).unwrap_or_default());
    Finding::problem(check, Error::new(Code::Failed, format!("other users may be able to use {shown}")).hint(fix))
}

fn version(status: &Status) -> Finding {
    let (ours, daemons) = (env!("CARGO_PKG_VERSION"), &status.version);
    if ours == daemons {
        return Finding::ok("version", format!("{ours}, and so is the daemon (process {})", status.pid));
    }
    let fix = "use one copy of switchboard: `type -a switchboard` lists them";
    Finding::warning("version", format!("this is {ours}, and the daemon is {daemons}"), fix)
}

fn jail(layers: &[String]) -> Finding {
    let active = layers.join(", ");
    if cfg!(target_os = "linux") && !active.to_lowercase().contains("landlock") {
        let fix = "for a second wall behind seccomp, use Linux 5.13 or later with landlock in its `lsm=` list";
        return Finding::warning("jail", format!("{active}; no Landlock"), fix);
    }
    Finding::ok("jail", active)
}

fn secret_backend(status: &Status) -> Finding {
    if status.secrets_backend == "keychain" {
        return Finding::ok("secrets", "in the login keychain");
    }
    let fix = match cfg!(target_os = "macos") {
        true => "unset SWITCHBOARD_SECRETS_BACKEND, restart the daemon and set each secret again",
        false => "keep the state directory on an encrypted disk, and out of agents' sandboxes",
    };
    Finding::warning("secrets", "in a file that is not encrypted", fix)
}
