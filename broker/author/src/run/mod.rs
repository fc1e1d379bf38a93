//! `plugin run`: a plugin that is not installed, with the real providers and throwaway state.

mod fixture;
mod private;
mod record;

use std::{pin::pin, sync::Arc, time::Duration};

pub use fixture::FixtureFile;
use record::Recorder;
use serde_json::Value;
use switchboard_broker::{Trace, home::Home};
use switchboard_caps::{
    Clock, Code, Error, Result, Secret,
    audit::Record,
    control::{CallerRequest, CallerResponse, ControlRequest, ControlResponse, Service},
    limits::MAX_CONTROL_REQUESTS,
    policy::Policy,
    wire::{self, Bounds},
};
use tarpc::client::Channel;

pub use crate::stage::Providers;
use crate::{
    Folder,
    stage::{Bookmark, Setting, Stage},
};

const PIPE_BYTES: usize = 256 << 10;
const LOG_EVERY: Duration = Duration::from_millis(100);

pub struct Run {
    stage: Stage,
    recorder: Option<Arc<Recorder>>,
}

impl Run {
    pub async fn open(folder: &Folder, providers: Providers, trace: Option<Trace>) -> Result<Self> {
        folder.manifest().check_platform().map_err(|why| {
            Error::new(Code::WrongPlatform, why.to_string()).hint("`switchboard plugin test` runs on any system")
        })?;
        let setting = Setting { providers, clock: Clock::default(), trace, time_zone: "system" };
        Ok(Self { stage: Stage::open(folder, setting).await?, recorder: None })
    }

    /// As [`Run::open`], keeping what [`Run::fixture`] needs.
    pub async fn recording(folder: &Folder, providers: Providers, trace: Option<Trace>) -> Result<Self> {
        let recorder = Arc::new(Recorder::default());
        let run = Self::open(folder, recorder.around(providers), trace).await?;
        Ok(Self { recorder: Some(recorder), ..run })
    }

    pub fn home(&self) -> &Home {
        &self.stage.home
    }

    /// A plugin with a host capability starts disabled, as an installed one does.
    pub async fn enable(&self) -> Result<()> {
        self.stage.set_policy(Policy::default()).await
    }

    pub async fn set_config(&self, key: String, value: &Value) -> Result<()> {
        self.stage.set_config(key, Some(value)).await
    }

    pub async fn set_secret(&self, key: &str, value: Secret) -> Result<()> {
        self.recorder.iter().for_each(|recorder| recorder.hide(value.clone()));
        self.stage.set_secret(key, Some(value)).await
    }

    /// Stands in for an OAuth login. It comes after the settings and secrets.
    pub async fn set_access_token(&self, token: Secret) -> Result<()> {
        self.recorder.iter().for_each(|recorder| recorder.hide(token.clone()));
        self.stage.log_in(token, None).await
    }

    /// A channel like the one to the daemon.
    pub fn connect(&self) -> Channel<ControlRequest, ControlResponse> {
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        let bounds = Bounds { frame_bytes: usize::MAX, in_flight: MAX_CONTROL_REQUESTS };
        let (session, recorder) = (self.stage.session.clone(), self.recorder.clone());
        tokio::spawn(wire::serve(far, bounds, move |context, ControlRequest { service, .. }| {
            let (session, recorder) = (session.clone(), recorder.clone());
            async move {
                if let (Some(recorder), Service::Caller(CallerRequest::Call { call })) = (&recorder, &service) {
                    recorder.begin(call);
                }
                let response = session.answer(context, service).await;
                if let (Some(recorder), ControlResponse::Caller(CallerResponse::Call(reply))) = (&recorder, &response) {
                    recorder.end(reply);
                }
                response
            }
        }));
        let (channel, traffic) = wire::connect(near, bounds);
        tokio::spawn(traffic);
        channel
    }

    /// Awaits `work`, and shows each line that the plugin prints, with its stacks in the author's own places.
    pub async fn following_log<T>(&self, work: impl Future<Output = T>, show: impl Fn(&str)) -> Result<T> {
        let (mut work, mut bookmark) = (pin!(work), Bookmark::default());
        loop {
            let done = tokio::time::timeout(LOG_EVERY, &mut work).await;
            self.stage.log_after(&mut bookmark).await?.iter().for_each(|line| show(line));
            if let Ok(done) = done {
                return Ok(done);
            }
        }
    }

    /// The records of calls and secrets, oldest first.
    pub async fn audit(&self) -> Result<Vec<Record>> {
        self.stage.audit().await
    }

    /// The first call, for `t.replay`. `None` if none was recorded.
    pub async fn fixture(&self) -> Result<Option<Value>> {
        let Some(recorder) = &self.recorder else { return Ok(None) };
        recorder.fixture(self.stage.folder.manifest(), self.stage.config().await?)
    }

    /// Says whether a timer was set, which will now never fire.
    pub async fn close(self) -> bool {
        self.stage.kernel.shut_down().await;
        self.stage.kernel.next_timer().is_some()
    }
}
