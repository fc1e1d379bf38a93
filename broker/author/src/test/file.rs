//! Runs the tests of one file.

use std::{
    path::Path,
    sync::{Arc, Weak},
    time::Instant,
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_caps::{
    Code, Error, Json, Result,
    host::{
        HostRequest, HostResponse,
        mcp::{McpRequest, McpResponse},
    },
};

use super::{Case, Failure, Options, Usage, Verdict, link::Linked, world::World};
use crate::{Folder, sandbox::Sandbox};

/// The name under which a file that does not load fails.
const LOADING: &str = "(loading the file)";
const SUFFIX: &str = ".test.js";

#[derive(Deserialize)]
struct Listed {
    name: String,
    skip: bool,
}

struct TestFile<'a> {
    folder: &'a Folder,
    options: &'a Options,
    linked: Linked,
    /// The world of the test that is running.
    world: Arc<Mutex<Weak<World>>>,
    /// `None` after a test that broke it.
    sandbox: Option<Sandbox>,
}

pub async fn run(
    folder: &Folder,
    path: &Path,
    options: &Options,
    usage: &mut Usage,
    ended: &mut impl FnMut(Case),
) -> Result<()> {
    let case = |name: &str| Case { file: path.display().to_string(), name: name.into(), ..Case::default() };
    let unfit = |failure| Case { verdict: Verdict::Failed, failures: vec![failure], ..case(LOADING) };
    if !path.to_string_lossy().ends_with(SUFFIX) {
        ended(unfit(Failure::of(format!("it cannot run: a test file is JavaScript, and its name ends in {SUFFIX}"))));
        return Ok(());
    }
    // First, so that the plugin's worker starts while the file's does.
    let mut spare = Some(World::open(folder).await?);
    let opened = match Linked::new(folder.path(), path) {
        Ok(linked) => TestFile { folder, options, linked, world: Arc::default(), sandbox: None }.list().await,
        Err(error) => Err(Failure::of(error.message)),
    };
    match opened {
        Err(failure) => ended(unfit(failure)),
        Ok((mut file, tests)) => {
            let filter = options.filter.as_deref().unwrap_or_default().to_lowercase();
            for (index, test) in tests.iter().enumerate() {
                let mut case = case(&test.name);
                if !format!("{} {}", case.file, case.name).to_lowercase().contains(&filter) {
                    continue;
                }
                if !test.skip {
                    let world = match spare.take() {
                        Some(world) => world,
                        None => World::open(folder).await?,
                    };
                    file.test(index, world.into(), &mut case, usage).await?;
                }
                ended(case);
            }
        }
    }
    if let Some(world) = spare {
        world.close().await?;
    }
    Ok(())
}

impl TestFile<'_> {
    async fn list(mut self) -> Result<(Self, Vec<Listed>), Failure> {
        let listed = self.invoke("list", json!({})).await?;
        let tests: Vec<Listed> = listed.parse().map_err(|error| Failure::of(error.message))?;
        if tests.is_empty() {
            return Err(Failure::of("it declares no test: call `test` from \"switchboard/test\"".into()));
        }
        Ok((self, tests))
    }

    async fn test(&mut self, index: usize, world: Arc<World>, case: &mut Case, usage: &mut Usage) -> Result<()> {
        let started = Instant::now();
        *self.world.lock() = Arc::downgrade(&world);
        let failures = self.invoke("run", json!({ "index": index })).await;
        *self.world.lock() = Weak::new();
        world.close().await?;

        let mistakes = std::mem::take(&mut *world.fakes.mistakes.lock());
        case.failures = mistakes.into_iter().map(Failure::of).collect();
        match failures {
            Ok(failures) => case.failures.extend(failures.parse::<Vec<Failure>>()?),
            Err(failure) => case.failures.push(failure),
        }
        case.failures.iter_mut().for_each(|failure| failure.stack = self.linked.locate(&failure.stack));
        case.verdict = if case.failures.is_empty() { Verdict::Passed } else { Verdict::Failed };
        case.exchanges = std::mem::take(&mut *world.fakes.exchanges.lock());
        case.plugin_log = world.stage.log().await?;
        if let Some(sandbox) = &self.sandbox {
            case.test_log = self.linked.locate(&sandbox.take_log().await).lines().map(String::from).collect();
        }
        usage.add(&world, case).await?;
        case.seconds = started.elapsed().as_secs_f64();
        Ok(())
    }

    /// The harness catches what a test throws, so after an error here the worker is not to be trusted.
    async fn invoke(&mut self, command: &str, args: Value) -> Result<Json, Failure> {
        let is_loaded = self.sandbox.is_some();
        let sandbox = self.sandbox.take().map_or_else(|| self.start(), Ok).map_err(|it| Failure::of(it.message))?;
        let answer = async {
            if !is_loaded {
                sandbox.load(self.linked.program()).await?;
            }
            sandbox.invoke(command, Json::of(&args)).await
        };
        match answer.await {
            Ok(answer) => {
                self.sandbox = Some(sandbox);
                Ok(answer)
            }
            Err(error) => {
                let stack = self.linked.locate(&sandbox.stop().await);
                Err(Failure { stack, ..Failure::of(self.folder.locate(&self.linked.locate(&error.message))) })
            }
        }
    }

    /// The harness's orders travel as `host.mcp.callTool`, which carries a name and any JSON.
    fn start(&self) -> Result<Sandbox> {
        let current = Arc::clone(&self.world);
        Sandbox::start(self.options.timeout, move |request| {
            let world = current.lock().upgrade();
            Box::pin(async move {
                let (HostRequest::Mcp(McpRequest::CallTool { name, args }), Some(world)) = (request, world) else {
                    return Err(Error::new(Code::Denied, "no test is running"));
                };
                let order = serde_json::from_value(json!({ &name: args.parse::<Value>()? }));
                let order = order.map_err(|why| Error::new(Code::Usage, format!("invalid {name}: {why}")))?;
                Ok(HostResponse::Mcp(McpResponse::CallTool(world.obey(order).await.map(|value| Json::of(&value)))))
            })
        })
    }
}
