//! The trust preview: what a plugin can do, or what an update changes, in plain words.

use std::{collections::BTreeMap, fmt};

use url::Host;

use crate::{
    AddressClass, Capability, Change, Endpoint, HostPattern, Manifest, Right, Rights,
    text::{clip, revealed_line},
};

const MAX_DESCRIPTION_BYTES: usize = 200;
/// Of commands that gain nothing. Those that write are always listed in full.
const MAX_NAMES: usize = 30;

/// Lines under headings. No text that a plugin supplies can add a line or move the cursor.
#[derive(Clone, Debug, Default)]
pub struct Preview {
    title: String,
    sections: BTreeMap<Topic, Vec<String>>,
}

/// In the order shown. What matters most comes last, next to the question, where no long list can push it away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Changes,
    GivesUp,
    Commands,
    Capabilities,
    Hosts,
    Server,
    Defaults,
    Credentials,
    Secrets,
    Widens,
    Source,
    Notes,
    Warnings,
}

impl Preview {
    /// All that the plugin can do.
    pub fn of(manifest: &Manifest) -> Self {
        let mut preview = Self::titled(manifest, &manifest.version);
        let reads = manifest.commands.iter().filter(|(_, command)| !command.write).map(|(name, _)| name.clone());
        preview.names(Topic::Commands, "Only read", &reads.collect::<Vec<_>>());
        let rights = Rights::of(manifest);
        preview.rights(&rights, Topic::of);
        rights.iter().filter_map(warning).for_each(|line| preview.warn(line));
        if manifest.entry_file().is_none() && manifest.mcp.as_ref().is_some_and(|server| server.pins.is_none()) {
            preview.add(Topic::Commands, "The server's tools, as they are when you enable it");
        }
        for (topic, nothing) in [
            (Topic::Capabilities, "None: it can only compute"),
            (Topic::Hosts, "None declared"),
            (Topic::Commands, "None"),
        ] {
            preview.sections.entry(topic).or_insert_with(|| vec![nothing.into()]);
        }
        preview
    }

    /// What differs from the installed version.
    pub fn of_change(old: &Manifest, new: &Manifest, change: &Change) -> Self {
        let mut preview = Self::titled(new, &format!("{} -> {}", old.version, new.version));
        preview.names(Topic::Changes, "New commands", &change.added);
        preview.names(Topic::Changes, "Changed commands", &change.altered);
        preview.names(Topic::Changes, "Removed commands", &change.removed);
        if change.settings_altered {
            preview.add(Topic::Changes, "The schema of its settings");
        }
        for right in
            change.lost.iter().filter(|right| !matches!(right, Right::Write(_)) && !alters_server(change, right))
        {
            preview.add(Topic::GivesUp, describe(right));
        }
        preview.widening(change);
        change.gained.iter().filter_map(warning).for_each(|line| preview.warn(line));
        if !change.widens() {
            preview.note("It gains no rights");
        }
        preview
    }

    /// Adds to a full preview what the plugin gains over the version that it replaces.
    pub fn replaces(&mut self, old: &Manifest, change: &Change) {
        self.note(format_args!("It replaces {} {}", old.name, old.version));
        self.widening(change);
    }

    pub fn changed(&mut self, line: impl fmt::Display) {
        self.add(Topic::Changes, line);
    }

    pub fn source(&mut self, line: impl fmt::Display) {
        self.add(Topic::Source, line);
    }

    pub fn note(&mut self, line: impl fmt::Display) {
        self.add(Topic::Notes, line);
    }

    pub fn warn(&mut self, line: impl fmt::Display) {
        self.add(Topic::Warnings, line);
    }

    pub fn warnings(&self) -> &[String] {
        self.sections.get(&Topic::Warnings).map_or(&[], Vec::as_slice)
    }

    /// Each line after its margin, for a caller that folds long ones itself.
    pub fn lines(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let sections = self.sections.iter().flat_map(|(topic, lines)| {
            let margin = if matches!(topic, Topic::Widens | Topic::Warnings) { "  ! " } else { "  " };
            [("", ""), ("", topic.heading())].into_iter().chain(lines.iter().map(move |line| (margin, line.as_str())))
        });
        [("", self.title.as_str())].into_iter().chain(sections).chain([("", "")])
    }

    fn titled(manifest: &Manifest, version: &str) -> Self {
        let mut title = format!("{} {version}", manifest.name);
        if !manifest.description.is_empty() {
            title += &format!(": \"{}\"", clip(&manifest.description, MAX_DESCRIPTION_BYTES));
        }
        Self { title: one_line(&title), sections: BTreeMap::new() }
    }

    fn widening(&mut self, change: &Change) {
        self.rights(&change.gained, |_| Topic::Widens);
        if change.server_altered {
            self.add(Topic::Widens, "Its server is set up in another way, which may let it do more");
        }
        for right in change.lost.iter().filter(|right| alters_server(change, right)) {
            self.add(Topic::Widens, format!("No longer: {}", describe(right)));
        }
        change.tools.iter().for_each(|line| self.add(Topic::Changes, line));
        if !change.now_reads.is_empty() {
            let why = "No longer marked as writes, so `policy readonly` and approvals for writes would not stop them";
            self.add(Topic::Widens, format!("{why}: {}", change.now_reads.join(", ")));
        }
    }

    fn rights(&mut self, rights: &Rights, topic: fn(&Right) -> Topic) {
        let mut writes = Vec::new();
        for right in rights.iter() {
            match right {
                Right::Write(command) => writes.push((topic(right), command.as_str())),
                _ => self.add(topic(right), describe(right)),
            }
        }
        if let Some((topic, _)) = writes.first() {
            let names: Vec<_> = writes.iter().map(|(_, name)| *name).collect();
            self.add(*topic, format!("Can write: {}", names.join(", ")));
        }
    }

    fn names(&mut self, topic: Topic, label: &str, names: &[String]) {
        let (shown, rest) = names.split_at(names.len().min(MAX_NAMES));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        if !shown.is_empty() {
            self.add(topic, format!("{label}: {}{more}", shown.join(", ")));
        }
    }

    fn add(&mut self, topic: Topic, line: impl fmt::Display) {
        self.sections.entry(topic).or_default().push(one_line(&line.to_string()));
    }
}

fn alters_server(change: &Change, lost: &Right) -> bool {
    change.server_altered && matches!(Topic::of(lost), Topic::Server | Topic::Defaults)
}

/// A run of spaces could wrap a line so that its end looks like one of ours.
fn one_line(text: &str) -> String {
    revealed_line(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Topic {
    fn of(right: &Right) -> Self {
        match right {
            Right::Capability(_) => Self::Capabilities,
            Right::Connect(_) | Right::ReadRequest(_) => Self::Hosts,
            Right::Credential { .. } | Right::Login(_) => Self::Credentials,
            Right::ReadSecret(_) => Self::Secrets,
            Right::RunServer(_) | Right::UseServer(_) | Right::GiveServer(_) => Self::Server,
            Right::Default { .. } => Self::Defaults,
            Right::TakeFile { .. } | Right::Write(_) => Self::Commands,
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Changes => "Changes",
            Self::GivesUp => "Rights that it gives up",
            Self::Commands => "Commands",
            Self::Capabilities => "Capabilities",
            Self::Hosts => "Hosts",
            Self::Server => "MCP server",
            Self::Defaults => "Settings, until you set them",
            Self::Credentials => "Credentials, which Switchboard attaches and the plugin cannot read",
            Self::Secrets => "Secrets that it can read",
            Self::Widens => "NEW RIGHTS",
            Self::Source => "Source",
            Self::Notes => "Notes",
            Self::Warnings => "WARNING",
        }
    }
}

fn describe(right: &Right) -> String {
    match right {
        Right::Capability(capability) => format!("{capability}: {}", capability_in_words(*capability)),
        Right::Connect(HostPattern::Config(key)) => format!("Connect to the host that you set as `{key}`"),
        Right::Connect(HostPattern::Fixed(endpoint)) if endpoint.is_localhost() => {
            format!("Connect to {endpoint}, by any loopback address")
        }
        Right::Connect(HostPattern::Fixed(endpoint @ Endpoint { host: Host::Domain(_), .. })) => {
            format!("Connect to {endpoint} and its subdomains")
        }
        Right::Connect(address) => format!("Connect to {address}"),
        Right::ReadRequest(request) => format!("Send {request} from read commands too"),
        Right::Credential { host, what, place } => format!("Send {what} to {host}, in {place}"),
        Right::Login(terms) => format!("Log in with {terms}"),
        Right::ReadSecret(key) => format!("Read the secret `{key}`"),
        Right::RunServer(server) => format!("Run {server}"),
        Right::UseServer(url) => format!("Send its calls to {url}"),
        Right::GiveServer(what) => format!("Give the server {what}"),
        Right::Default { key, value } => format!("Use {value} for {{config.{key}}}"),
        Right::TakeFile { command, place } => format!("Get the files that a caller names to {command}, in {place}"),
        Right::Write(command) => format!("Can write: {command}"),
    }
}

fn warning(right: &Right) -> Option<String> {
    match right {
        Right::Capability(capability) if capability.is_host() => {
            Some(format!("It can {}", capability_in_words(*capability)))
        }
        Right::RunServer(_) => {
            Some("Its server runs outside the jail with all your rights: your files, programs and network".into())
        }
        Right::Connect(HostPattern::Fixed(endpoint)) => {
            let class = endpoint.class()?;
            let reaches = match class {
                AddressClass::Public => return None,
                AddressClass::Loopback => "programs on this machine",
                AddressClass::LinkLocal => "devices next to this machine, or a cloud server's own credentials",
                AddressClass::Private | AddressClass::Shared => "a machine on your own network",
                AddressClass::Benchmarking | AddressClass::Reserved => "perhaps this machine or your own network",
            };
            let ports = if endpoint.port.is_none() { " on any port" } else { "" };
            Some(format!("It can reach the local address {endpoint}{ports} ({class}): {reaches}"))
        }
        _ => None,
    }
}

fn capability_in_words(capability: Capability) -> &'static str {
    match capability {
        Capability::Emit => "announce events, which can set off your rules",
        Capability::Storage => "keep data of its own",
        Capability::Timers => "run its own commands later, or on a schedule",
        Capability::Fetch => "make web requests, to its declared hosts only",
        Capability::Secrets => "use the secrets that you set for it, and read any that is not a credential",
        Capability::Imessage => "read all of your Messages history, and send messages as you",
        Capability::Mail => "read, move and send your mail",
        Capability::Slack => "read and post in Slack, as far as the token that you set allows",
        Capability::Calendar => "read and change your calendars",
        Capability::Macos => "use the clipboard, show notifications, open web pages and see which apps are running",
        Capability::Applescript => "run the AppleScripts in its package, outside the jail and with all your rights",
        Capability::Screencapture => "take pictures of your screen",
        Capability::Mcp => "use the tools of an MCP server",
        Capability::Bridge => "act inside another app, through a companion that you pair with it",
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|(margin, line)| writeln!(f, "{margin}{line}"))
    }
}
