//! An instance's policy, as `policy.json` holds it and as `policy show` prints it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    marker::PhantomData,
    ops::Not,
    str::FromStr,
    time::Duration,
};

use serde::{Deserialize, Deserializer, Serialize, de};
use switchboard_manifests::{Capability, InstanceId};

use crate::{Code, Error, Result, control::Standing, host::HostRequest};

/// The key in [`Policy::limits`] for all of an instance's calls together.
pub const ALL_COMMANDS: &str = "*";
/// The daemon remembers the time of each call that counts against a rate.
const MAX_RATE_CALLS: u32 = 100_000;

/// Every field but `enabled` can only take away from what the manifest declares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Policy {
    /// Left out, a plugin is enabled unless it has a host capability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Not::not")]
    pub paused: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub read_only: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub disabled_commands: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub disabled_capabilities: BTreeSet<Cut>,
    #[serde(skip_serializing_if = "Not::not")]
    pub ask_writes: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ask: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "unique_keys")]
    pub limits: BTreeMap<String, Rate>,
}

impl Policy {
    /// The commands that a restriction names. `only` is not one: a slip there allows nothing.
    pub fn restricted_commands(&self) -> impl Iterator<Item = &String> {
        self.disabled_commands.iter().chain(&self.ask).chain(self.limits.keys().filter(|key| *key != ALL_COMMANDS))
    }
}

/// One line of `policy show`. `policy.enabled` is always given, and `policy.paused` includes a pause of everything.
#[derive(Clone, Debug, Serialize)]
pub struct Shown {
    pub instance: InstanceId,
    #[serde(flatten)]
    pub policy: Policy,
}

/// The answer to `policy explain`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub instance: InstanceId,
    pub command: String,
    pub write: bool,
    pub standing: Standing,
    /// The rule that decides, as the audit log would name it.
    pub rule: String,
    /// Why it would be refused or held.
    pub reason: Option<String>,
    /// The command that would change that.
    pub hint: Option<String>,
    /// The capabilities for which the call would get handles.
    pub granted: Vec<Capability>,
    pub cut: Vec<Cut>,
    /// The rates that apply, by command or [`ALL_COMMANDS`].
    pub limits: BTreeMap<String, Rate>,
}

/// A capability, or one request of it: `mail`, or `mail.send`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct Cut {
    pub capability: Capability,
    pub request: Option<&'static str>,
}

impl FromStr for Cut {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = |what: String, typed, known: &[&str]| {
            let error = Error::new(Code::Usage, format!("{typed:?} is not {what}"));
            error.suggest(typed, known.iter().copied(), &format!("use one of: {}", known.join(", ")))
        };
        let (name, request) = text.split_once('.').map_or((text, None), |(name, request)| (name, Some(request)));
        let capability = Capability::named(name)
            .ok_or_else(|| unknown("a capability".into(), name, &Capability::ALL.map(Capability::name)))?;
        let known = HostRequest::names(capability);
        let find = |typed| {
            let found = known.iter().copied().find(|request| *request == typed);
            found.ok_or_else(|| unknown(format!("a request of {capability}"), typed, known))
        };
        Ok(Self { capability, request: request.map(find).transpose()? })
    }
}

impl<'de> Deserialize<'de> for Cut {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.request {
            Some(request) => write!(f, "{}.{request}", self.capability),
            None => self.capability.fmt(f),
        }
    }
}

impl From<Cut> for String {
    fn from(cut: Cut) -> Self {
        cut.to_string()
    }
}

/// At most so many calls in any stretch of this length, written `10/hour` or `3/30s`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub calls: u32,
    pub window: Duration,
    text: String,
}

impl TryFrom<String> for Rate {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let parse = || {
            let (calls, window) = text.split_once('/')?;
            let calls = calls.trim().parse().ok().filter(|calls| (1..=MAX_RATE_CALLS).contains(calls))?;
            let window = window.trim().to_lowercase();
            let one = if window.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
            let window = humantime::parse_duration(&format!("{one}{window}")).ok()?;
            (Duration::from_secs(1)..=Duration::from_secs(366 * 24 * 3600)).contains(&window).then_some((calls, window))
        };
        let (calls, window) = parse().ok_or_else(|| {
            let form = format!("1 to {MAX_RATE_CALLS} calls in a second to a year, such as 10/hour or 3/30s");
            Error::new(Code::Usage, format!("{text:?} is not a rate: write {form}"))
        })?;
        Ok(Self { calls, window, text })
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        rate.text
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Reads a map and refuses a repeated key, whose second entry would silently undo the first.
pub fn unique_keys<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + fmt::Display,
    V: Deserialize<'de>,
{
    struct Unique<K, V>(PhantomData<(K, V)>);

    impl<'de, K: Deserialize<'de> + Ord + fmt::Display, V: Deserialize<'de>> de::Visitor<'de> for Unique<K, V> {
        type Value = BTreeMap<K, V>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some(key) = entries.next_key::<K>()? {
                if map.contains_key(&key) {
                    return Err(de::Error::custom(format!("`{key}` appears twice")));
                }
                map.insert(key, entries.next_value()?);
            }
            Ok(map)
        }
    }

    deserializer.deserialize_map(Unique(PhantomData))
}
