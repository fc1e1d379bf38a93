//! A real kernel in this process, with one plugin, on a directory that is thrown away.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use switchboard_broker::{
    Backend, Kernel, PolicyFile, Session, Trace, Wiring,
    home::{Home, THROWAWAY_PREFIX, write_json},
};
use switchboard_caps::{
    Clock, Code, Error, Json, Result, Secret,
    audit::{self, Kind, Order, Query, Record},
    control::Caller,
    event::Event,
    operator::Operator,
    policy::Policy,
    provider::Provider,
};
use switchboard_fetch::oauth::{Tokens, issuer};
use switchboard_manifests::{Capability, Config, InstanceId, OAuth2};
use tarpc::context::current as context;
use tempfile::TempDir;

use crate::{Folder, folder::cannot};

/// A directory is locked as soon as it is made, so one this old that is not has no owner.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
const AUDIT_PAGE: u32 = 1000;

pub type Providers = BTreeMap<Capability, Arc<dyn Provider>>;

/// The world around the plugin.
pub struct Setting {
    pub providers: Providers,
    pub clock: Clock,
    pub trace: Option<Trace>,
    /// A zone's name, or `system`.
    pub time_zone: &'static str,
}

/// A place in a log, whose oldest lines may go: a time, and how many lines of that time have been read.
#[derive(Default)]
pub struct Bookmark {
    time: String,
    lines: usize,
}

pub struct Stage {
    pub folder: Folder,
    pub kernel: Arc<Kernel>,
    pub session: Session,
    pub home: Home,
    instance: InstanceId,
    secrets: Mutex<BTreeMap<String, Secret>>,
    _directory: (TempDir, File),
}

impl Stage {
    /// The plugin is installed whatever its platforms.
    pub async fn open(folder: &Folder, setting: Setting) -> Result<Self> {
        let Setting { providers, clock, trace, time_zone } = setting;
        let directory = make_directory().map_err(cannot("make a folder in", &std::env::temp_dir()))?;
        let home = Home::at(directory.0.path())?;
        let instance = InstanceId::default_of(folder.manifest().name.clone());
        write_json(&home.file("settings.json"), &json!({ "time-zone": time_zone }))?;
        let wiring = Wiring {
            providers,
            reference_plugin: Some(folder.package().clone()),
            secrets: Backend::Memory,
            port: None,
            clock,
            trace,
            notify: Box::new(|_| {}),
        };
        let kernel = Kernel::open(home.clone(), wiring).await?;
        let session = kernel.operator_session(audit::Caller { program: "switchboard".into(), ..Default::default() });
        Ok(Self {
            folder: folder.clone(),
            kernel,
            session,
            home,
            instance,
            secrets: Mutex::default(),
            _directory: directory,
        })
    }

    pub fn name(&self) -> String {
        self.instance.to_string()
    }

    pub async fn set_secret(&self, key: &str, value: Option<Secret>) -> Result<()> {
        let before = match value.clone() {
            Some(value) => self.secrets.lock().insert(key.into(), value),
            None => self.secrets.lock().remove(key),
        };
        if before == value {
            return Ok(());
        }
        self.session.clone().set_secret(context(), self.name(), key.into(), value).await
    }

    /// Keeps OAuth tokens as a login would. The settings and secrets that name the client must be set first.
    pub async fn log_in(&self, access: Secret, refresh: Option<Secret>) -> Result<()> {
        let refuse = |why: &str| Error::new(Code::Usage, format!("cannot log {} in: {why}", self.name()));
        let oauth = self.folder.manifest().oauth2().ok_or_else(|| refuse("it has no `oauth2` credential"))?;
        let (config, secrets) = (self.config().await?, self.secrets.lock().clone());
        let url = oauth.token_url.resolve(&config).ok_or_else(|| refuse("its `tokenUrl` needs a setting"))?;
        let client_id = oauth.client_id.render(&config, |key| secrets.get(key).map(Secret::expose));
        let client_id = client_id.map_err(|key| refuse(&format!("its `clientId` needs `{key}`")))?;
        let tokens = Tokens { issuer: issuer(oauth, &url, &client_id), access, refresh, renew_at: None };
        self.set_secret(OAuth2::TOKENS_SECRET, Some(Secret::new(Json::of(&tokens).0))).await
    }

    pub async fn config(&self) -> Result<Config> {
        self.session.clone().config(context(), self.name()).await?.parse()
    }

    pub async fn set_config(&self, key: String, value: Option<&Value>) -> Result<()> {
        self.session.clone().set_config(context(), self.name(), key, value.map(Json::of)).await
    }

    /// Replaces the policy as an edit of `policy.json` would, in running calls too. Unless it says otherwise, it enables.
    pub async fn set_policy(&self, policy: Policy) -> Result<()> {
        let policy = Policy { enabled: policy.enabled.or(Some(true)), ..policy };
        PolicyFile::new(&self.home).update(|policies| {
            policies.instances.insert(self.instance.clone(), policy);
            Ok(())
        })?;
        // The kernel notices an edit when it next looks at the policy.
        self.session.clone().status(context()).await.map(drop)
    }

    /// The records of the plugin's calls and secrets, oldest first.
    pub async fn audit(&self) -> Result<Vec<Record>> {
        let (mut records, mut cursor) = (Vec::new(), None);
        loop {
            let query = Query { filter: Default::default(), order: Order::OldestFirst, cursor, limit: AUDIT_PAGE };
            let page = self.session.clone().audit(context(), query).await?;
            for record in &page.records {
                records.extend(Some(record.parse::<Record>()?).filter(|record| record.kind != Kind::Admin));
            }
            cursor = page.cursor;
            if cursor.is_none() {
                // The log has them in the order in which they ended.
                records.sort_by_key(|record| record.id);
                return Ok(records);
            }
        }
    }

    pub async fn events(&self) -> Result<Vec<Event>> {
        let events = self.session.clone().events(context(), None, u32::MAX, false).await?;
        events.iter().map(|(_, event)| event.parse()).collect()
    }

    /// What the plugin has printed, a line each, with its stacks in the author's own places.
    pub async fn log(&self) -> Result<Vec<String>> {
        self.log_after(&mut Bookmark::default()).await
    }

    /// The lines after a bookmark, which it moves past them.
    pub async fn log_after(&self, bookmark: &mut Bookmark) -> Result<Vec<String>> {
        let log = self.session.clone().logs(context(), self.name()).await?;
        let lines: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
        let unread = lines.iter().skip_while(|(time, _)| *time < bookmark.time.as_str()).skip(bookmark.lines);
        let unread = unread.map(|(_, text)| self.folder.locate(text)).collect();
        if let Some((last, _)) = lines.last() {
            let lines = lines.iter().rev().take_while(|(time, _)| time == last).count();
            *bookmark = Bookmark { time: (*last).into(), lines };
        }
        Ok(unread)
    }
}

fn make_directory() -> std::io::Result<(TempDir, File)> {
    static SWEEP: std::sync::Once = std::sync::Once::new();
    SWEEP.call_once(remove_abandoned);
    let private = PermissionsExt::from_mode(0o700);
    let directory = tempfile::Builder::new().prefix(THROWAWAY_PREFIX).permissions(private).tempdir()?;
    let lock = File::open(directory.path())?;
    lock.lock()?;
    Ok((directory, lock))
}

/// Deletes what runs that were killed have left.
fn remove_abandoned() {
    let is_old =
        |file: fs::Metadata| file.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER));
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(THROWAWAY_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|file| file.is_dir() && is_old(file))
            && File::open(entry.path()).is_ok_and(|directory| directory.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
