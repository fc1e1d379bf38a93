//! The providers of a test. Each request that passes the gate goes to the test's own script for its reply.

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_caps::{
    Clock, Code, Error, Result,
    host::{Effect, HostAnswer, HostRequest},
    provider::{Provider, Scope, Session},
};
use switchboard_fetch::{FetchProvider, Onward, Tap, unanswered};
use switchboard_manifests::{Capability, Endpoint};
use tarpc::context::Context;
use tokio::sync::{mpsc, oneshot};

use crate::{
    exchange::{HostQuestion, HttpReply, HttpRequest},
    stage::Providers,
};

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    Http(HttpRequest),
    Host(HostQuestion),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Http(HttpReply),
    Result(Value),
    Error(Error),
    /// No reply comes before the call's time is up.
    Timeout,
    /// No connection is made.
    Unreachable,
    /// The connection breaks once the request has left.
    Reset,
}

/// An HTTP request of a test, and its reply unless that was a fault.
#[derive(Clone, Debug, Serialize)]
pub struct Exchange {
    pub request: HttpRequest,
    pub reply: Option<HttpReply>,
}

/// The worker's own limit on host calls in flight bounds the queue.
pub type Questions = mpsc::UnboundedReceiver<(Question, oneshot::Sender<Answer>)>;

#[derive(Clone)]
pub struct Fakes {
    script: mpsc::UnboundedSender<(Question, oneshot::Sender<Answer>)>,
    pub clock: Clock,
    pub exchanges: Arc<Mutex<Vec<Exchange>>>,
    /// What was wrong with the script's replies. The plugin may have caught the errors that it got instead.
    pub mistakes: Arc<Mutex<Vec<String>>>,
}

impl Fakes {
    pub fn new(clock: Clock) -> (Self, Questions) {
        let (script, questions) = mpsc::unbounded_channel();
        (Self { script, clock, exchanges: Arc::default(), mistakes: Arc::default() }, questions)
    }

    /// The real fetch provider above a fake network, and one fake for all the others.
    pub fn providers(&self) -> Providers {
        let fake = Arc::new(self.clone());
        let fetch = Arc::new(FetchProvider::tapped(fake.clone(), self.clock.clone()));
        let hosts = Capability::ALL.into_iter().filter(|capability| capability.is_host());
        hosts.map(|capability| (capability, fake.clone() as _)).chain([(Capability::Fetch, fetch as _)]).collect()
    }

    async fn ask(&self, question: Question) -> Answer {
        let (reply, answer) = oneshot::channel();
        // Without a script there is no answer, which is reported below.
        let _ = self.script.send((question, reply));
        match answer.await {
            Ok(Answer::Timeout) => {
                self.clock.skip_to_deadline();
                std::future::pending().await
            }
            Ok(answer) => answer,
            Err(_) => Answer::Error(Error::new(Code::Cancelled, "the test has ended")),
        }
    }

    fn mistake(&self, error: &Error) {
        self.mistakes.lock().push(error.message.clone());
    }
}

impl Tap for Fakes {
    fn send<'a>(
        &'a self,
        mut request: reqwest::Request,
        effect: Effect,
        _: Onward<'a>,
    ) -> BoxFuture<'a, Result<reqwest::Response>> {
        Box::pin(async move {
            let request = HttpRequest::copy(&mut request).await?;
            let target = Endpoint::of(&request.url).expect("the rules have found its host");
            let place = {
                let mut exchanges = self.exchanges.lock();
                exchanges.push(Exchange { request: request.clone(), reply: None });
                exchanges.len() - 1
            };
            match self.ask(Question::Http(request)).await {
                Answer::Http(reply) => {
                    let response = reply.response().inspect_err(|error| self.mistake(error));
                    self.exchanges.lock()[place].reply = Some(reply);
                    response
                }
                Answer::Error(error) => Err(error),
                Answer::Unreachable => Err(Error::new(Code::Unavailable, format!("cannot connect to {target}"))),
                Answer::Reset | Answer::Timeout | Answer::Result(_) => {
                    Err(unanswered(&target, effect, "the connection was reset"))
                }
            }
        })
    }
}

impl Provider for Fakes {
    fn open(&self, _: Arc<dyn Scope>) -> Arc<dyn Session> {
        Arc::new(self.clone())
    }
}

impl Session for Fakes {
    fn serve(self: Arc<Self>, _: Context, request: HostRequest) -> BoxFuture<'static, HostAnswer> {
        Box::pin(async move {
            let question = HostQuestion::of(&request);
            let result = match self.ask(Question::Host(question.clone())).await {
                Answer::Result(value) => Ok(value),
                Answer::Error(error) => return Err(error),
                _ => Err(Error::new(Code::Unavailable, format!("{} got no answer", question.name))),
            };
            question.response(result).inspect_err(|error| self.mistake(error))
        })
    }
}
