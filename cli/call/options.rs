//! Switchboard's own flags on a call.

use std::{path::PathBuf, time::Duration};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use switchboard_caps::control::CallOptions;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub help: bool,
    pub json: bool,
    pub all: bool,
    pub args: Option<String>,
    pub jq: Option<String>,
    pub max_chars: Option<usize>,
    pub output: Option<PathBuf>,
    pub call: CallOptions,
    /// What is typed before a command's name, for a plugin that is not installed.
    pub prefix: Option<String>,
}

pub struct Own {
    pub name: &'static str,
    /// What help calls its value. `None` for a switch.
    pub value: Option<&'static str>,
    pub help: &'static str,
}

const fn own(name: &'static str, value: Option<&'static str>, help: &'static str) -> Own {
    Own { name, value, help }
}

pub const OWN: [Own; 11] = [
    own("args", Some("JSON|@FILE|-"), "All arguments at once; flags override it"),
    own("json", None, "Print the result, or the error, as JSON"),
    own("jq", Some("FILTER"), "Pass the result through a jq filter"),
    own("all", None, "Fetch every page, and print the items as JSON lines"),
    own("max-chars", Some("N"), "Print at most N characters, and save a longer result in a file"),
    own("output", Some("DIR"), "Save the result's files here, and not in a new private folder"),
    own("timeout", Some("TIME"), "Give up sooner than usual, such as after 30s"),
    own("wait", Some("TIME"), "Wait this long for an approval, such as 10m"),
    own("dry-run", None, "Run the reads, and print the first write instead of doing it"),
    own("idempotency-key", Some("KEY"), "Do a write only once, however often it is repeated with this key"),
    own("help", None, "Print help; with --json, the schemas"),
];

impl Own {
    pub fn named(name: &str) -> Option<&'static Self> {
        OWN.iter().find(|own| own.name == name)
    }

    pub fn arg(&self) -> Arg {
        let arg = Arg::new(self.name).long(self.name).help(self.help);
        let Some(value) = self.value else {
            return arg
                .action(ArgAction::SetTrue)
                .overrides_with(self.name)
                .short((self.name == "help").then_some('h'));
        };
        let arg = arg.value_name(value);
        match self.name {
            "timeout" | "wait" => arg.value_parser(duration),
            "max-chars" => arg.value_parser(value_parser!(usize)),
            "output" => arg.value_parser(value_parser!(PathBuf)),
            "idempotency-key" => arg.value_parser(clap::builder::NonEmptyStringValueParser::new()),
            _ => arg,
        }
    }
}

impl Options {
    /// Adds what one part of the command line gave. A flag that a property has taken is not in `matches`.
    pub fn update(&mut self, matches: &ArgMatches) {
        fn set<T: Clone + Send + Sync + 'static>(option: &mut Option<T>, matches: &ArgMatches, name: &str) {
            if let Ok(Some(value)) = matches.try_get_one::<T>(name) {
                *option = Some(value.clone());
            }
        }
        let given = |name| matches!(matches.try_get_one(name), Ok(Some(&true)));
        self.help |= given("help");
        self.json |= given("json");
        self.all |= given("all");
        self.call.dry_run |= given("dry-run");
        set(&mut self.args, matches, "args");
        set(&mut self.jq, matches, "jq");
        set(&mut self.max_chars, matches, "max-chars");
        set(&mut self.output, matches, "output");
        set(&mut self.call.timeout, matches, "timeout");
        set(&mut self.call.wait, matches, "wait");
        set(&mut self.call.idempotency_key, matches, "idempotency-key");
    }
}

/// A length of time as people type it.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "give a time with its unit, such as 500ms, 30s, 10m or 2h")
}
