//! `policy.json`, which the operator may also edit by hand.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use switchboard_caps::{
    Code, Error, Result,
    policy::{Policy, unique_keys},
};
use switchboard_manifests::{Command, InstanceId};

use crate::home::{Home, damaged, parse_json, read_if_present, write_json};

/// A second edit this soon after the first could leave the same timestamp, so the file is read again.
const CLOCK_GRAIN: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policies {
    /// The emergency stop, for every plugin.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    #[serde(deserialize_with = "unique_keys")]
    pub instances: BTreeMap<InstanceId, Policy>,
}

impl Policies {
    /// What holds for an instance, a pause of everything included.
    pub fn of(&self, instance: &InstanceId) -> Cow<'_, Policy> {
        let mut policy = self.instances.get(instance).map(Cow::Borrowed).unwrap_or_default();
        if self.paused {
            policy.to_mut().paused = true;
        }
        policy
    }
}

pub struct PolicyFile {
    path: PathBuf,
    cached: Mutex<Option<(Stamp, Result<Arc<Policies>>)>>,
}

/// Inode, size and time of last change.
type Stamp = (u64, u64, Duration);

impl PolicyFile {
    pub fn new(home: &Home) -> Self {
        Self { path: home.file("policy.json"), cached: Mutex::default() }
    }

    /// Only for a state directory that is new.
    pub fn create(&self) -> Result<()> {
        if self.path.exists() { Ok(()) } else { write_json(&self.path, &Policies::default()) }
    }

    /// The file as it is now. Looking costs one `stat`, so no watcher has to wake the daemon.
    pub fn current(&self) -> Result<Arc<Policies>> {
        let stamp = fs::metadata(&self.path)
            .map(|file| (file.ino(), file.size(), Duration::new(file.ctime() as u64, file.ctime_nsec() as u32)))
            .ok();
        let mut cached = self.cached.lock();
        if let Some((_, policies)) = cached.as_ref().filter(|(known, _)| Some(*known) == stamp) {
            return policies.clone();
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let policies = self.read().map(Arc::new);
        let is_passing = policies.as_ref().is_err_and(|error| error.code != Code::Damaged);
        let settled = stamp.filter(|(.., changed)| now.abs_diff(*changed) > CLOCK_GRAIN && !is_passing);
        *cached = settled.map(|stamp| (stamp, policies.clone()));
        policies
    }

    /// Changes the file as it is now. A damaged one is left alone.
    pub fn update(&self, change: impl FnOnce(&mut Policies) -> Result<()>) -> Result<Arc<Policies>> {
        let before = self.read()?;
        let mut policies = before.clone();
        change(&mut policies)?;
        policies.instances.retain(|_, policy| *policy != Policy::default());
        if policies != before {
            write_json(&self.path, &policies)?;
        }
        Ok(policies.into())
    }

    fn read(&self) -> Result<Policies> {
        // Deleting the file must not lift every restriction.
        let missing = || {
            Error::new(Code::Damaged, format!("{} is missing", self.path.display()))
                .hint("an operator must restore it, or write {} there to start with no restrictions")
        };
        let policies: Policies = parse_json(&self.path, &read_if_present(&self.path)?.ok_or_else(missing)?)?;
        let is_impossible = |name: &&String| !Command::is_valid_name(name);
        let impossible = policies.instances.values().flat_map(Policy::restricted_commands).find(is_impossible).cloned();
        impossible.map_or(Ok(policies), |name| Err(damaged(&self.path, format!("no command can be named {name:?}"))))
    }
}
