//! `batch`: a call for each line of standard input, over one connection, answered in order.

mod lines;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    future::ready,
    path::PathBuf,
    pin::pin,
    rc::Rc,
    time::Duration,
};

use clap::{Args, value_parser};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use switchboard_caps::{Code, Error, Json, Result, control::CallOptions, limits::MAX_CALLS_PER_INSTANCE};

use self::lines::Line;
use crate::{
    call::{Target, folder::Folder, input::Inputs, options::duration},
    daemon::Connection,
    output::{self, count, value},
};

/// Answers that are ready together leave in one write, up to this many.
const ANSWERS_PER_WRITE: usize = 64;
const LINE_FORM: &str =
    r#"write {"plugin":"echo","command":"say","args":{"text":"hi"}}, with "id" and "idempotencyKey" if wanted"#;

#[derive(Args)]
pub struct Command {
    /// Run up to this many calls at once. The answers stay in order
    #[arg(long, short, default_value_t = 1, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=MAX_CALLS_PER_INSTANCE as i64))]
    jobs: u16,
    /// Give up on each call sooner than usual
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Wait this long for each approval
    #[arg(long, value_name = "TIME", value_parser = duration)]
    wait: Option<Duration>,
    /// Run the reads, and print each call's first write instead of doing it
    #[arg(long)]
    dry_run: bool,
    /// Save the results' files here, and not in a new private folder
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

/// An unknown field is refused: a misspelt `idempotencyKey` must not turn into a second write.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    plugin: String,
    command: String,
    args: Option<&'a RawValue>,
    idempotency_key: Option<String>,
}

/// All that can be saved of a line that is not a [`Request`].
#[derive(Deserialize)]
struct Identified<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
}

struct Batch<'a> {
    connection: &'a Connection,
    inputs: Inputs<'a>,
    folder: Folder,
    options: CallOptions,
    targets: RefCell<HashMap<(String, String), Rc<Target>>>,
    failures: Cell<u64>,
}

pub async fn run(Command { jobs, timeout, wait, dry_run, output }: Command) -> Result<()> {
    let connection = &Connection::open().await?;
    let batch = Batch {
        connection,
        inputs: Inputs::new(connection).without_stdin(),
        folder: Folder::new(output.as_deref())?,
        options: CallOptions { timeout, wait, dry_run, ..CallOptions::default() },
        targets: RefCell::default(),
        failures: Cell::default(),
    };
    let first_not_run = Cell::new(None);
    let lines = lines::from_stdin(batch.inputs.limits().await?.json_size.clone()).take_while(|line| {
        first_not_run.set((!output::is_open()).then_some(line.number));
        ready(output::is_open())
    });
    let mut answers = pin!(lines.map(|line| batch.answer(line)).buffered(jobs.into()).ready_chunks(ANSWERS_PER_WRITE));
    let mut total = 0;
    while let Some(answers) = answers.next().await {
        total += answers.len() as u64;
        let text = answers.concat();
        output::write(if output::is_terminal() { value::lines_for_terminal(&text) } else { text });
    }
    match (first_not_run.get(), batch.failures.get()) {
        (Some(line), _) => Err(format!("the output was closed, so line {line} and those after it did not run")),
        (None, 0) => Ok(()),
        (None, failures) => Err(format!("{failures} of {} failed", count(total, "call"))),
    }
    .map_err(|message| Error::new(Code::Failed, message))
}

impl Batch<'_> {
    async fn answer(&self, Line { number, text }: Line) -> String {
        let (id, outcome) = match text.as_deref().map(|text| (text, serde_json::from_str::<Request>(text))) {
            Ok((_, Ok(request))) => (request.id, self.call(request).await),
            Ok((text, Err(problem))) => {
                let id = serde_json::from_str(text).ok().map(|Identified { id }| id);
                let problem = problem.to_string().replace(" at line 1 column ", " at column ");
                (id, Err(Error::new(Code::Usage, format!("line {number} is not a call: {problem}")).hint(LINE_FORM)))
            }
            Err(error) => (None, Err(error.clone())),
        };
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        match outcome {
            Ok(Json(result)) => format!("{{{id}\"ok\":true,\"result\":{result}}}\n"),
            Err(error) => {
                self.failures.update(|failures| failures + 1);
                format!("{{{id}\"ok\":false,\"error\":{},\"line\":{number}}}\n", error.to_json())
            }
        }
    }

    async fn call(&self, Request { plugin, command, args, idempotency_key, .. }: Request<'_>) -> Result<Json> {
        let target = self.target((plugin, command)).await?;
        let args = self.inputs.payload(&target, Json(args.map_or("{}", RawValue::get).into())).await?;
        let options = CallOptions { idempotency_key, ..self.options.clone() };
        let reply = target.call(self.connection, args, options).await.inspect_err(|error| {
            // Once the connection is gone, later writes fail at their look-up, and so are known not to have run.
            if matches!(error.code, Code::Unreachable | Code::OutcomeUnknown) {
                self.targets.borrow_mut().clear();
            }
        });
        self.folder.unpack(reply?.result)
    }

    async fn target(&self, names: (String, String)) -> Result<Rc<Target>> {
        if let Some(known) = self.targets.borrow().get(&names) {
            return Ok(Rc::clone(known));
        }
        let target = Rc::new(Target::find(self.connection, &names.0, &names.1).await?);
        self.targets.borrow_mut().insert(names, Rc::clone(&target));
        Ok(target)
    }
}
