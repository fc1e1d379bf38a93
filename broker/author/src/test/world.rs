//! One test's kernel, and what the test may ask of it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_caps::{
    Clock, Code, Error, Result, Secret,
    audit::{Kind, Step},
    control::{Call, CallOptions, Caller},
    operator::Operator,
    policy::{ALL_COMMANDS, Policy},
};
use switchboard_manifests::OAuth2;
use tarpc::context::current as context;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::fakes::{Answer, Fakes, Questions};
use crate::{
    Folder,
    exchange::Content,
    stage::{Setting, Stage},
};

/// A Thursday, at noon in UTC.
const START: Timestamp = Timestamp::constant(1_768_478_400, 0);
const ACCESS_TOKEN: &str = "test-access-token";
/// The caller in the record of a call that a timer made.
const TIMER: &str = "timer";

/// `js/context.js` sends these.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Order {
    Call {
        command: String,
        args: Content,
        dry_run: bool,
        idempotency_key: Option<String>,
        expects_undeclared: bool,
    },
    Secret {
        key: String,
        value: Option<Secret>,
    },
    LogIn(Login),
    LogOut {},
    Config {
        key: String,
        value: Option<Value>,
    },
    Setting {
        key: String,
        value: String,
    },
    Policy(Policy),
    SetClock {
        time: Timestamp,
    },
    /// Gives the errors of the timers' commands that failed.
    Advance {
        delay: String,
        expects_undeclared: bool,
    },
    Now {},
    Events {},
    Audit {},
    Logs {},
    /// Waits for the plugin's next request, or for the end.
    Next {},
    End {},
    Reply {
        id: usize,
        answer: Answer,
    },
}

#[derive(Deserialize)]
pub struct Login {
    access: Secret,
    refresh: Option<Secret>,
}

pub struct World {
    pub stage: Stage,
    pub fakes: Fakes,
    /// The reasons for which the manifest refused requests.
    pub undeclared: Arc<Mutex<BTreeSet<String>>>,
    /// The records of the calls that the test expected to fail with `undeclared`.
    pub shown: Mutex<BTreeSet<u64>>,
    /// The records of the timers' failures that the test has been given.
    reported: Mutex<BTreeSet<u64>>,
    questions: tokio::sync::Mutex<(Questions, usize)>,
    unanswered: Mutex<HashMap<usize, oneshot::Sender<Answer>>>,
    /// Kept until a call needs it, since it depends on settings that the test may still give.
    login: Mutex<Option<Login>>,
    ended: CancellationToken,
}

impl World {
    /// The plugin is enabled, every secret of its manifest is set, and its login is done.
    pub async fn open(folder: &Folder) -> Result<Self> {
        let (fakes, questions) = Fakes::new(Clock::virtual_at(START));
        let undeclared = Arc::new(Mutex::new(BTreeSet::new()));
        let noted = Arc::clone(&undeclared);
        let trace = Arc::new(move |step: &Step, code| {
            noted.lock().extend(step.reason.clone().filter(|_| code == Some(Code::Undeclared)));
        });
        let setting =
            Setting { providers: fakes.providers(), clock: fakes.clock.clone(), trace: Some(trace), time_zone: "UTC" };
        let stage = Stage::open(folder, setting).await?;
        stage.set_policy(Policy::default()).await?;
        for key in folder.manifest().known_secrets() {
            stage.set_secret(&key, Some(Secret::new(format!("test-secret-{key}")))).await?;
        }
        let login = folder.manifest().oauth2().map(|_| Login { access: Secret::new(ACCESS_TOKEN), refresh: None });
        let questions = (questions, 0).into();
        Ok(Self {
            stage,
            fakes,
            undeclared,
            shown: Mutex::default(),
            reported: Mutex::default(),
            questions,
            unanswered: Mutex::default(),
            login: login.into(),
            ended: Default::default(),
        })
    }

    pub async fn obey(&self, order: Order) -> Result<Value> {
        let (stage, clock) = (&self.stage, &self.fakes.clock);
        match order {
            Order::Call { command, args, dry_run, idempotency_key, expects_undeclared } => {
                let options = CallOptions { dry_run, idempotency_key, ..Default::default() };
                return self.call(command, args, options, expects_undeclared).await;
            }
            Order::Now {} => return Ok(json!(clock.now().as_millisecond())),
            Order::Events {} => {
                let events = stage.events().await?.into_iter();
                return Ok(events.map(|event| json!({ "name": event.name, "payload": event.payload })).collect());
            }
            Order::Audit {} => return Ok(json!(stage.audit().await?)),
            Order::Logs {} => return Ok(json!(stage.log().await?)),
            Order::Next {} => return Ok(self.next_question().await),
            // Nobody waits for the reply to a request that was cancelled.
            Order::Reply { id, answer } => drop(self.unanswered.lock().remove(&id).map(|reply| reply.send(answer))),
            Order::End {} => self.end().await?,
            Order::Secret { key, value } => stage.set_secret(&key, value).await?,
            Order::LogIn(login) => *self.login.lock() = Some(login),
            Order::LogOut {} => {
                *self.login.lock() = None;
                stage.set_secret(OAuth2::TOKENS_SECRET, None).await?;
            }
            Order::Config { key, value } => stage.set_config(key, value.as_ref()).await?,
            Order::Setting { key, value } => stage.session.clone().set_setting(context(), key, Some(value)).await?,
            Order::Policy(policy) => self.set_policy(policy).await?,
            Order::SetClock { time } => clock.set(time),
            Order::Advance { delay, expects_undeclared } => {
                self.advance(&delay).await?;
                return self.failed_timers(expects_undeclared).await;
            }
        }
        Ok(Value::Null)
    }

    async fn call(
        &self,
        command: String,
        args: Content,
        options: CallOptions,
        expects_undeclared: bool,
    ) -> Result<Value> {
        let login = self.login.lock().take();
        if let Some(Login { access, refresh }) = login
            && self.stage.log_in(access.clone(), refresh.clone()).await.is_err()
        {
            // The call will say what is missing, and the test may then give it.
            *self.login.lock() = Some(Login { access, refresh });
        }
        let output = self.stage.folder.manifest().commands.get(&command).and_then(|it| it.output.as_ref());
        let output = output.filter(|_| !options.dry_run);
        let call = Call { instance: self.stage.name(), command: command.clone(), args: args.payload()?, options };
        let result = match self.stage.session.clone().call(context(), call).await {
            Ok(reply) => Content::of(&reply.result)?,
            Err(error) => {
                self.shown.lock().extend(error.audit.filter(|_| expects_undeclared));
                let message = self.stage.folder.locate(&error.message);
                return Ok(json!({ "error": Error { message, ..error }.to_json() }));
            }
        };
        if let Some(Err(why)) = output.map(|schema| schema.validate(&result.value)) {
            return Err(Error::new(
                Code::Failed,
                format!("the result of `{command}` does not fit its `output`: {why}"),
            ));
        }
        Ok(json!({ "result": result }))
    }

    async fn next_question(&self) -> Value {
        let (questions, asked) = &mut *self.questions.lock().await;
        let Some(Some((question, reply))) = self.ended.run_until_cancelled(questions.recv()).await else {
            return Value::Null;
        };
        *asked += 1;
        self.unanswered.lock().insert(*asked, reply);
        json!({ "id": asked, "question": question })
    }

    async fn set_policy(&self, policy: Policy) -> Result<()> {
        let Policy { disabled_commands, only, ask, limits, .. } = &policy;
        let rated = limits.keys().filter(|name| *name != ALL_COMMANDS);
        for name in disabled_commands.iter().chain(only.iter().flatten()).chain(ask).chain(rated) {
            self.stage.session.clone().command(context(), self.stage.name(), name.clone()).await?;
        }
        self.stage.set_policy(policy).await
    }

    /// Moves the clock on, and stops at each timer until its call has ended.
    async fn advance(&self, delay: &str) -> Result<()> {
        let (kernel, clock) = (&self.stage.kernel, &self.fakes.clock);
        let end = humantime::parse_duration(delay).ok().and_then(|delay| clock.now().checked_add(delay).ok());
        let end = end.ok_or_else(|| Error::new(Code::Usage, format!("{delay:?} is not a delay such as 90s or 5m")))?;
        while let Some(due) = kernel.next_timer().filter(|due| *due <= end) {
            clock.set(due.max(clock.now()));
            futures::future::join_all(kernel.fire_timers(clock.now())).await;
        }
        clock.set(end.max(clock.now()));
        Ok(())
    }

    /// Nobody waits for a timer's call, so only its record says that it failed.
    async fn failed_timers(&self, expects_undeclared: bool) -> Result<Value> {
        let mut errors = Vec::new();
        for record in self.stage.audit().await? {
            let has_failed = record.kind == Kind::Call && record.caller.program == TIMER && record.code.is_some();
            if has_failed && self.reported.lock().insert(record.id) {
                self.shown.lock().extend(expects_undeclared.then_some(record.id));
                let message = self.stage.folder.locate(&record.reason.unwrap_or_default());
                errors.push(json!({ "command": record.command, "code": record.code, "message": message }));
            }
        }
        Ok(errors.into())
    }

    /// Stops whatever the test left running.
    async fn end(&self) -> Result<()> {
        if self.ended.is_cancelled() {
            return Ok(());
        }
        self.ended.cancel();
        self.stage.set_policy(Policy { paused: true, ..Policy::default() }).await
    }

    pub async fn close(&self) -> Result<()> {
        self.end().await?;
        self.stage.kernel.shut_down().await;
        Ok(())
    }
}
