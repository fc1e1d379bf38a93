//! `plugin run`: one command of a plugin that is not installed, called as any other is.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::Parser;
use switchboard_author::{
    Folder,
    run::{FixtureFile, Run},
};
use switchboard_broker::Trace;
use switchboard_caps::{
    Code, Error, Result, Secret,
    audit::{Kind, Record, Step},
    text::{harmless_line, listed},
};
use switchboard_manifests::{Manifest, nearest};

use crate::{
    call::{
        self,
        flags::Flags,
        line,
        options::{Options, Own},
    },
    commands::{config, secrets},
    daemon::{Connection, wiring},
    output::{self, word},
};

#[derive(clap::Args)]
#[command(override_usage = "switchboard plugin run [OPTIONS] <DIR> <COMMAND> [ARGUMENTS]...")]
pub struct Command {
    #[command(flatten)]
    setup: Setup,
    /// The plugin's folder, its command, and that command's arguments and flags
    #[arg(value_name = "DIR", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

/// These flags also work after the folder, unless the command has a property of the same name.
#[derive(Parser)]
#[command(no_binary_name = true, about = None, long_about = None)]
struct Setup {
    /// A secret, from a variable or a file: token=env:VAR or token=file:PATH
    #[arg(long, value_name = "KEY=SOURCE")]
    secret: Vec<String>,
    /// An OAuth access token, in place of a login: env:VAR or file:PATH
    #[arg(long, value_name = "SOURCE")]
    access_token: Option<String>,
    /// One of the instance's settings
    #[arg(long, value_name = "KEY=VALUE")]
    config: Vec<String>,
    /// Let it use its host capabilities, which act with your own rights
    #[arg(long)]
    enable: bool,
    /// Print each host call, and what the gate decided
    #[arg(long)]
    trace: bool,
    /// Save the call and the replies that it got, with secrets masked, for a test to replay
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

const WITH_VALUE: [&str; 4] = ["secret", "access-token", "config", "record"];
const TOOLS_NEED_INSTALLING: &str = "a server's tools become commands once the plugin is installed and enabled";

pub async fn run(Command { mut setup, words }: Command, json: bool) -> Result<()> {
    let mut options = Options { json, ..Options::default() };
    let (leading, words) = words.split_at(folder_position(&words));
    line::own_flags(&mut options, &setup.take_from(None, leading)?.1)?;
    let no_folder = || Error::new(Code::Usage, "name the plugin's folder").hint("see `plugin run --help`");
    let (dir, words) = words.split_first().ok_or_else(no_folder)?;
    let folder = Folder::read(dir.as_ref())?;
    let manifest = folder.manifest();
    if manifest.entry_file().is_none() && manifest.commands.is_empty() {
        let (name, dir) = (&manifest.name, quoted(&Path::new(".").join(dir)));
        return Err(Error::new(Code::Usage, format!("{name} has nothing to run yet: {TOOLS_NEED_INSTALLING}"))
            .hint(format!("run `switchboard install {dir}`, and then `switchboard enable {name}`")));
    }
    let (command, words) = setup.take_from(Some(manifest), words)?;
    let fixture_file = setup.record.as_ref().map(|path| FixtureFile::at(&folder, path)).transpose()?;
    options.prefix = Some(prefix(&folder));
    let (providers, trace) = (wiring()?.providers, setup.trace.then(|| Arc::new(trace_step) as Trace));
    let run = match setup.record {
        Some(_) => Run::recording(&folder, providers, trace).await?,
        None => Run::open(&folder, providers, trace).await?,
    };
    let outcome = async {
        setup.apply(manifest, &run).await?;
        let (connection, name) = (Connection::over(run.connect(), run.home().clone()), manifest.name.as_str());
        let called = match &command {
            Some(command) => {
                let call = call::command_line(&connection, options, name, command, &words);
                run.following_log(call, |line| output::notice(format_args!("log: {line}"))).await?
            }
            None => {
                let (flags, words): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| word.starts_with('-'));
                line::own_flags(&mut options, &flags)?;
                let help = call::help::plugin(&connection, name, &words, options.prefix.as_deref()).await?;
                call::show_help(&options, help, "a command")
            }
        };
        let reported = setup.report(&run, fixture_file.as_ref()).await;
        called.map_err(|error| for_author(&folder, error)).and(reported)
    };
    let outcome = outcome.await;
    if run.close().await {
        output::notice("note: the timer that it set will not fire, since its state is thrown away");
    }
    outcome
}

/// How many words come before the folder. clap stops at the first flag that is the call's.
fn folder_position(words: &[String]) -> usize {
    let takes_value = |name| WITH_VALUE.contains(&name) || Own::named(name).is_some_and(|own| own.value.is_some());
    let mut position = 0;
    while let Some(flag) = words.get(position).filter(|word| word.starts_with('-')) {
        position += 1 + usize::from(flag.strip_prefix("--").is_some_and(takes_value));
    }
    position.min(words.len())
}

/// What is typed before a command's name.
fn prefix(folder: &Folder) -> String {
    format!("switchboard plugin run {}", quoted(folder.path()))
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).expect("arguments hold no NUL").into_owned()
}

impl Setup {
    /// Takes its own flags out of the words on one side of the folder. Gives the command's name, and the other words.
    fn take_from(&mut self, manifest: Option<&Manifest>, words: &[String]) -> Result<(Option<String>, Vec<String>)> {
        let (mut own, mut others, mut command) = (Vec::new(), Vec::new(), None);
        let mut flags: Option<Flags> = None;
        // The words after `--help` narrow the list of commands.
        let asks_for_help = |others: &[&String]| others.iter().any(|word| *word == "--help" || *word == "-h");
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let name = word.strip_prefix("--").map(|flag| flag.split_once('=').map_or(flag, |(name, _)| name));
            let is_taken = flags.iter().flat_map(|it| &it.all).any(|it| it.names.iter().any(|it| Some(&**it) == name));
            match name {
                Some("") => others.extend([word].into_iter().chain(words.by_ref())),
                Some("trace" | "enable") if !is_taken => own.push(word),
                Some(name) if !is_taken && WITH_VALUE.contains(&name) => {
                    own.push(word);
                    own.extend((!word.contains('=')).then(|| words.next()).flatten());
                }
                Some(name) if command.is_none() && Own::named(name).is_some_and(|own| own.value.is_some()) => {
                    others.push(word);
                    others.extend((!word.contains('=')).then(|| words.next()).flatten());
                }
                None if command.is_none() && !word.starts_with('-') && !asks_for_help(&others) => {
                    flags = manifest.and_then(|it| it.commands.get(word)).map(Flags::of);
                    command = Some(word.clone());
                }
                _ => others.push(word),
            }
        }
        let later = Self::try_parse_from(own).map_err(|slip| line::usage_error(&slip, "see `plugin run --help`"))?;
        self.secret.extend(later.secret);
        self.config.extend(later.config);
        self.enable |= later.enable;
        self.trace |= later.trace;
        self.access_token = later.access_token.or(self.access_token.take());
        self.record = later.record.or(self.record.take());
        Ok((command, others.into_iter().cloned().collect()))
    }

    async fn apply(&self, manifest: &Manifest, run: &Run) -> Result<()> {
        if self.enable {
            run.enable().await?;
        }
        for pair in &self.config {
            let misspelt = || Error::new(Code::Usage, "write --config as KEY=VALUE");
            let (key, value) = pair.split_once('=').ok_or_else(misspelt)?;
            let (key, value) = config::typed_setting(manifest, key, value)?;
            run.set_config(key.into(), &value.parse()?).await?;
        }
        let known = manifest.known_secrets();
        for pair in &self.secret {
            let (key, source) = pair.split_once('=').unwrap_or_default();
            let value = read_secret(source, "--secret KEY=")?;
            if let Some(meant) = nearest(key, known.iter().map(String::as_str)).filter(|_| !known.contains(key)) {
                output::notice(format_args!("warning: the manifest names no secret `{key}`; did you mean `{meant}`?"));
            }
            run.set_secret(key, value).await?;
        }
        match &self.access_token {
            Some(source) => run.set_access_token(read_secret(source, "--access-token ")?).await,
            None => Ok(()),
        }
    }

    async fn report(&self, run: &Run, file: Option<&FixtureFile>) -> Result<()> {
        if self.trace {
            run.audit().await?.iter().for_each(trace_record);
        }
        if let Some((file, fixture)) = file.zip(run.fixture().await?) {
            file.save(&fixture)?;
            output::notice(format_args!("Recorded in {}. Read it before you share it.", file.path().display()));
        }
        Ok(())
    }
}

/// What was typed is never repeated, since it may be the secret itself.
fn read_secret(source: &str, flag: &str) -> Result<Secret> {
    let missing =
        |what: &str, why: &dyn std::fmt::Display| Error::new(Code::Usage, format!("cannot read {what}: {why}"));
    let bytes = match source.split_once(':') {
        Some(("env", name)) => {
            std::env::var_os(name).ok_or_else(|| missing(&format!("${name}"), &"it is not set"))?.into_encoded_bytes()
        }
        Some(("file", path)) => {
            let file = fs::File::open(path).map_err(|why| missing(path, &why))?;
            secrets::read_bytes(file).map_err(|why| missing(path, &why))?
        }
        _ => {
            return Err(Error::new(Code::Usage, "a secret on the command line is seen by other programs")
                .hint(format!("write {flag}env:VAR or {flag}file:PATH")));
        }
    };
    if bytes.trim_ascii().is_empty() {
        return Err(missing(source, &"it is empty"));
    }
    secrets::from_bytes(&bytes)
}

/// The daemon's hints name commands that change its state, which a run does not read.
fn for_author(folder: &Folder, error: Error) -> Error {
    let is_for_operator = error.hint.as_ref().is_some_and(|hint| hint.starts_with("an operator can"));
    let hint = match error.code {
        Code::NeedsSecret if is_for_operator => Some("give it with --secret KEY=env:VAR".into()),
        Code::NeedsConfig if is_for_operator => Some("give it with --config KEY=VALUE".into()),
        Code::NeedsLogin if is_for_operator => Some("give a token with --access-token env:VAR".into()),
        Code::Disabled => {
            let capabilities = folder.manifest().capabilities.iter().filter(|capability| capability.is_host());
            Some(format!("it uses {}, with your own rights; if you trust it, add --enable", listed(capabilities)))
        }
        Code::Undeclared => Some("the plugin's manifest.json must allow it".into()),
        _ if error.hint.as_ref().is_some_and(|hint| hint.contains("`switchboard update ")) => {
            Some(format!("`{} --help` lists its commands; {TOOLS_NEED_INSTALLING}", prefix(folder)))
        }
        _ => {
            let installed = format!("switchboard {} ", folder.manifest().name);
            let own = format!("{} ", prefix(folder));
            error.hint.map(|it| if it.contains(&own) { it } else { it.replace(&installed, &own) })
        }
    };
    Error { message: folder.locate(&error.message), hint, audit: None, ..error }
}

fn trace_step(step: &Step, _: Option<Code>) {
    trace(&format!("{} {}", step.request, step.target), word(&step.outcome), step.reason.as_deref());
}

fn trace_record(record: &Record) {
    let (command, outcome) = (record.command.as_deref().unwrap_or_default(), word(&record.outcome));
    let detail = |key: &str| record.args.as_ref().and_then(|args| args[key].as_str());
    if record.kind == Kind::Secret {
        let destination = detail("destination").map(|place| format!(" for {place}")).unwrap_or_default();
        let what = format!("secret {command} {}{destination}", detail("key").unwrap_or_default());
        return trace(&what, outcome, record.reason.as_deref());
    }
    let (kind, rule) = (if record.write { "write" } else { "read" }, record.rule.as_deref().unwrap_or("not reached"));
    trace(&format!("call {command} ({kind}; gate: {rule})"), outcome, record.reason.as_deref());
}

fn trace(what: &str, outcome: String, reason: Option<&str>) {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    output::notice(harmless_line(&format!("trace: {} -> {outcome}{reason}", what.trim_end())));
}
