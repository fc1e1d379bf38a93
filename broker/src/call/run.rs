//! Running a call that the gate has let through, and deciding what its end means.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use switchboard_caps::{
    Code, Error, Payload, Result,
    audit::{Outcome, Record},
    provider::Scope,
    worker::{Invocation, Program},
};
use tokio_util::sync::CancellationToken;

use super::LiveCall;
use crate::{audit::conclude, supervisor::Lease};

/// A call's result, and its record ready to be written.
pub struct Ended {
    pub result: Result<Payload>,
    pub record: Record,
}

impl LiveCall {
    /// Runs `work` until it ends, is stopped, is cancelled or runs out of time.
    pub async fn supervise(
        self: &Arc<Self>,
        work: impl Future<Output = Result<Payload>>,
        cancelled: &CancellationToken,
        out_of_time: impl FnOnce() -> Error,
    ) -> Ended {
        let _running = self.kernel.running.add(self);
        // The instance or its policy may have changed while the call waited to be admitted.
        if !self.is_still_installed() {
            self.abort(Error::new(Code::Denied, format!("{} was removed", self.instance.id)));
        }
        match self.kernel.policies() {
            Ok(policies) => drop(self.reconsider(&policies.of(&self.instance.id))),
            Err(damaged) => self.abort(damaged),
        }
        let result = tokio::select! {
            biased;
            result = self.stopped.wait() => result.clone(),
            // The work may itself have stopped the call, as a dry run's first write does.
            result = work => self.stopped.get().cloned().unwrap_or(result),
            () = cancelled.cancelled() => Err(Error::new(Code::Cancelled, "the caller cancelled it")),
            () = self.kernel.wiring.clock.deadline(self.deadline) => Err(out_of_time()),
        };
        self.finish(result)
    }

    pub(super) async fn run_command(self: &Arc<Self>, command: String, args: Payload) -> Result<Payload> {
        self.state.lock().grant.check_live()?;
        if self.is_write() && !self.is_dry_run() {
            self.record_id().await?;
        }
        let mut result = match self.instance.manifest.entry_file() {
            Some(_) => self.run_in_worker(command, args).await?,
            None => {
                let capability = self.instance.manifest.capabilities.iter().copied().find(|it| it.is_host());
                let (_, provider) = self.kernel.provider(capability)?;
                provider.relay(Arc::clone(self) as _, command, args).await?
            }
        };
        result.check_limits("the result", &self.settings)?;
        result
            .json
            .parse::<serde::de::IgnoredAny>()
            .map_err(|it| Error::new(Code::Failed, format!("the result is {it}")))?;
        // Line breaks can only lie between tokens here, and would split a line of `batch`.
        if memchr::memchr2(b'\n', b'\r', result.json.0.as_bytes()).is_some() {
            result.json.0.retain(|c| c != '\n' && c != '\r');
        }
        Ok(result)
    }

    async fn run_in_worker(self: &Arc<Self>, command: String, args: Payload) -> Result<Payload> {
        let mut worker =
            Suspect { lease: self.kernel.supervisor.lease(&self.instance, || self.log())?, cleared: false };
        worker.lease.load(|| self.read_program().boxed()).await?;
        let minted = worker.lease.handles.mint(self);
        let (config, time_zone) = (self.instance.config_json.clone(), self.time_zone());
        let virtual_time = self.kernel.wiring.clock.virtual_now().map(|now| now.as_millisecond() as f64);
        let handles = minted.handles.clone();
        let result = worker.lease.invoke(Invocation { command, args, config, time_zone, virtual_time, handles }).await;
        drop(minted);
        // A limit that the broker did not report is one of the worker's own, which may have left it unsound.
        let broke_a_limit =
            |error: &Error| error.code == Code::Limit && !self.state.lock().trail.has_failed_with(Code::Limit);
        worker.cleared = !result.as_ref().is_err_and(broke_a_limit);
        result.map_err(|error| self.disbelieve(error))
    }

    fn read_program(&self) -> impl Future<Output = Result<Program>> + use<> {
        let (kernel, instance) = (Arc::clone(&self.kernel), Arc::clone(&self.instance));
        crate::blocking(move || {
            let package = kernel.plugins.package(instance.id.plugin(), &instance.digest)?;
            let file = instance.manifest.entry_file().unwrap_or_default().to_owned();
            let source = package.files.get(&file).map(|bytes| String::from_utf8(bytes.to_vec()));
            let unreadable = || Error::new(Code::InvalidManifest, format!("{file} is missing, or is not UTF-8 text"));
            Ok(Program { source: source.and_then(Result::ok).ok_or_else(unreadable)?, file })
        })
    }

    fn time_zone(&self) -> String {
        let of_system = || jiff::tz::TimeZone::system().iana_name().unwrap_or("UTC").to_owned();
        self.settings.time_zone.clone().unwrap_or_else(of_system)
    }

    /// A code that is the broker's own counts only if the broker said it first.
    fn disbelieve(&self, error: Error) -> Error {
        let is_invented = error.code.is_brokers_own() && !self.state.lock().trail.has_failed_with(error.code);
        Error { code: if is_invented { Code::Failed } else { error.code }, audit: None, writes_done: None, ..error }
    }

    /// Kills the call's handles and sessions, and words its result by what it had written.
    fn finish(&self, mut result: Result<Payload>) -> Ended {
        let was_refused = self.state.lock().grant.check_live().is_err();
        self.abort(Error::new(Code::Denied, "this `host` belongs to a call that has ended"));
        let mut state = self.state.lock();
        let sessions = std::mem::take(&mut state.sessions);
        if state.trail.close() && result.is_ok() {
            result = Err(Error::new(Code::Failed, "the command returned without waiting for a write"));
        }
        let (done, unknown) = (state.trail.writes_done, state.trail.writes_unknown);
        let result = result.map_err(|error| account_for_writes(self.mask().error(error), done, unknown));

        let mut record = conclude(state.record.clone(), result.as_ref().err());
        record.steps = state.trail.take_steps();
        // A service's own "not allowed" is a failure. The log says denied only of the broker's refusals.
        let is_brokers = |code| was_refused || state.trail.has_failed_with(code) || Code::is_brokers_own(code);
        if record.outcome == Outcome::Denied && !record.code.is_some_and(is_brokers) {
            record.outcome = Outcome::Failed;
        }
        drop(state);
        drop(sessions);
        Ended { result, record }
    }
}

/// Retires a worker unless its call ended well. When a call is dropped, its JavaScript may never stop.
struct Suspect {
    lease: Lease,
    cleared: bool,
}

impl Drop for Suspect {
    fn drop(&mut self) {
        if !self.cleared {
            self.lease.retire();
        }
    }
}

/// Exit status 5 promises that nothing was written, so after a write it becomes 7.
fn account_for_writes(error: Error, done: u32, unknown: u32) -> Error {
    let writes_done = (done > 0).then_some(done);
    let was_cut_short =
        error.code.exit_status() == 5 || matches!(error.code, Code::Cancelled | Code::Paused | Code::Disabled);
    if error.code == Code::OutcomeUnknown || (unknown == 0 && (done == 0 || !was_cut_short)) {
        return Error { writes_done, ..error };
    }
    let what = if unknown > 0 { "a write had started, and may have taken effect" } else { "it had already written" };
    let error =
        Error::new(Code::OutcomeUnknown, format!("{error}; {what}")).hint("check what happened before trying again");
    Error { writes_done, ..error }
}

/// How long a call may take, and the error for taking longer.
pub fn time_limit(
    setting: &switchboard_caps::settings::Limit,
    declared: Option<Duration>,
    asked: Option<Duration>,
) -> (Duration, impl FnOnce() -> Error) {
    let allowed = declared.unwrap_or(setting.duration());
    let time = asked.map_or(allowed, |asked| asked.min(allowed));
    (time, move || {
        let past = |whose: &str| {
            Error::new(Code::Timeout, format!("the call went past {whose} of {}", humantime::format_duration(time)))
        };
        match declared {
            _ if time < allowed => past("its --timeout"),
            Some(_) => past("the command's timeout"),
            None => Error { code: Code::Timeout, ..setting.exceeded("the call") },
        }
    })
}
