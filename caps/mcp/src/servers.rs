//! Gets a request to an instance's server, starting it and renewing its token as needed.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use switchboard_caps::{
    Code, Error, Json, Result,
    host::{Effect, mcp::McpRequest},
    provider::Scope,
};
use switchboard_manifests::mcp::{Era, Pins, Tool};

use crate::{
    commands,
    connection::Connection,
    content,
    fault::Fault,
    launch::Launch,
    login::Logins,
    pool::{Pool, Slot},
    task,
    tools::held,
};

#[derive(Default)]
pub struct Servers {
    pub pool: Pool,
    pub logins: Logins,
}

#[derive(Clone, Copy)]
enum Job<'a> {
    Survey,
    Send(&'a McpRequest, Effect),
}

impl Job<'_> {
    fn effect(self) -> Effect {
        if let Self::Send(_, effect) = self { effect } else { Effect::Read }
    }
}

impl Servers {
    /// `sent` is true from the moment that the server may be acting on a tool call.
    pub async fn send(&self, scope: &Arc<dyn Scope>, request: &McpRequest, sent: &mut bool) -> Result<Value> {
        let mut effect = Effect::Read;
        if let McpRequest::CallTool { name, .. } = request
            && !pin_of(scope.as_ref(), name)?.is_read_only()
        {
            effect = Effect::Write;
        }
        let answer = self.run(scope, Job::Send(request, effect), sent).await;
        answer.map_err(|fault| fault.into_error(scope.instance(), if *sent { effect } else { Effect::Read }))
    }

    /// The pins that fit the server now. If a warm one shows no change, a fresh one might: it is what will run next.
    pub async fn survey(&self, scope: &Arc<dyn Scope>) -> Result<Pins> {
        let slot = self.pool.slot(scope.instance());
        let survey = || async {
            let pins = self.run(scope, Job::Survey, &mut false).await.map_err(|fault| {
                slot.release();
                fault.into_error(scope.instance(), Effect::Read)
            })?;
            Json::of(&pins).parse::<Pins>()
        };
        if slot.is_warm() {
            let pins = survey().await?;
            if scope.manifest().pins() != Some(&pins) {
                return Ok(pins);
            }
            slot.release();
        }
        survey().await
    }

    /// Tries a second time only where the first cannot have done anything.
    async fn run(&self, scope: &Arc<dyn Scope>, job: Job<'_>, sent: &mut bool) -> Result<Value, Fault> {
        let slot = self.pool.slot(scope.instance());
        let mut launch = Launch::of(scope.as_ref()).await?;
        self.logins.authorize(scope, &mut launch).await?;
        let was_warm = slot.is_warm();
        let mut answer = attempt(scope, &slot, launch.clone(), job, sent).await;
        let again = match &answer {
            Err(Fault::Unauthorized(_)) => {
                *sent = false;
                self.logins.authorize(scope, &mut launch).await?
            }
            Err(Fault::Expired) => {
                *sent = false;
                true
            }
            // A warm server may have died or hung since the last call.
            Err(Fault::Lost(_)) => was_warm && !*sent,
            // A restarted server should answer 404, but the SDKs' examples refuse in words.
            Err(Fault::Rejected(error))
                if matches!(launch, Launch::Remote(_)) && error.message.contains("session ID") =>
            {
                slot.release();
                was_warm && (!*sent || job.effect() == Effect::Read)
            }
            _ => false,
        };
        if again {
            slot.release();
            answer = attempt(scope, &slot, launch.clone(), job, sent).await;
        }
        answer.map_err(|fault| self.logins.note_refusal(scope.instance(), &launch, fault).masked(&launch.mask()))
    }
}

async fn attempt(
    scope: &Arc<dyn Scope>,
    slot: &Arc<Slot>,
    launch: Launch,
    job: Job<'_>,
    sent: &mut bool,
) -> Result<Value, Fault> {
    let server = slot.lease(scope, launch).await?;
    let answer = match job {
        Job::Survey => survey(scope, &server).await,
        Job::Send(request, _) => send(scope, &server, request, sent).await,
    };
    match (answer, server.exit()) {
        (Err(fault), Some(exit)) => Err(fault.explained(scope.instance(), exit).await),
        (Ok(answer), _) if holds_secret(&server, &answer) => Err(withheld()),
        (answer, _) => answer,
    }
}

fn holds_secret(server: &Connection, answer: &Value) -> bool {
    server.secrets.longest() > 0 && server.secrets.finds(answer.to_string().as_bytes())
}

/// Neither a plugin nor a caller may have the secret, and a masked result could be saved as if it were the real one.
fn withheld() -> Fault {
    let error = Error::new(Code::Denied, "the server's answer holds a secret that it was given, so it is withheld");
    Fault::Unsettled(error.hint("use a tool that does not repeat the server's variables or headers"))
}

async fn survey(scope: &Arc<dyn Scope>, server: &Connection) -> Result<Value, Fault> {
    let tools = commands::named(server.tools.refreshed(&server.client, scope).await?);
    let offers = server.client.capabilities();
    let (resources, prompts) = (offers.resources.is_some(), offers.prompts.is_some());
    Ok(json!(Pins { era: server.era(), resources, prompts, tools }))
}

async fn send(
    scope: &Arc<dyn Scope>,
    server: &Connection,
    request: &McpRequest,
    sent: &mut bool,
) -> Result<Value, Fault> {
    let client = &server.client;
    let list = |method, field| async move { client.list(scope, method, field).await.map(Value::Array) };
    match request {
        McpRequest::CallTool { name, args } => {
            let pin = pin_of(scope.as_ref(), name)?;
            let params = named(&pin.name, args)?;
            server.tools.check(client, scope, pin).await?;
            *sent = true;
            let mut answer = client.request(scope, "tools/call", &params).await;
            if server.era() == Era::Handshake && task::is_demanded(&answer) {
                answer = task::run(client, scope, params).await;
            }
            let result = answer?;
            content::check_tool_result(name, &result)?;
            Ok(result)
        }
        McpRequest::ListResources {} => list("resources/list", "resources").await,
        McpRequest::ListResourceTemplates {} => list("resources/templates/list", "resourceTemplates").await,
        McpRequest::ReadResource { uri } => client.request(scope, "resources/read", &json!({ "uri": uri })).await,
        McpRequest::ListPrompts {} => list("prompts/list", "prompts").await,
        McpRequest::GetPrompt { name, args } => client.request(scope, "prompts/get", &named(name, args)?).await,
    }
}

fn pin_of<'a>(scope: &'a dyn Scope, name: &str) -> Result<&'a Tool> {
    scope.manifest().pinned_tool(name).ok_or_else(|| held(scope, format!("no tool named {name:?} is pinned")))
}

fn named(name: &str, args: &Json) -> Result<Value> {
    let not_an_object = |_| Error::new(Code::InvalidArguments, "the arguments must be an object");
    let mut params = json!({ "name": name });
    params["arguments"] = args.parse::<Map<String, Value>>().map_err(not_an_object)?.into();
    Ok(params)
}
