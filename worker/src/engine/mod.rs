//! The JavaScript engine, started from the snapshot that the build made.
//!
//! The prelude in `js/` drives: it pulls [`jobs`], has the plugin [`compile`]d, and calls the [`host`].
//! The other modules hide defects of the engine.

mod compile;
mod folds;
mod host;
mod jobs;
mod module;
mod stack;

use std::{future::poll_fn, rc::Rc};

use anyhow::anyhow;
use deno_core::{JsRuntime, PollEventLoopOptions, RuntimeOptions, v8};
use nix::sys::resource::{Resource, getrlimit};
use switchboard_caps::settings::Settings;
use switchboard_no_wasm as _;

pub use self::jobs::Jobs;
use crate::memory;

static SNAPSHOT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot"));

/// The usual size of a main thread's stack. JavaScript gets three quarters, and native code the rest.
const STACK_BYTES: u64 = 8 << 20;

deno_core::extension!(
    worker,
    ops = [
        compile::op_prepare_plugin,
        host::op_abort_request,
        host::op_milliseconds,
        host::op_request,
        jobs::op_answer,
        jobs::op_check_code,
        jobs::op_next_job,
        jobs::op_out_of_memory,
    ],
);

pub struct Engine(JsRuntime);

impl Engine {
    pub fn start(settings: &Settings, broker: host::Broker) -> anyhow::Result<(Self, Jobs)> {
        let stack_bytes = getrlimit(Resource::RLIMIT_STACK)?.0.min(STACK_BYTES) / 4 * 3;
        deno_core::v8_set_flags(vec![String::new(), format!("--stack-size={}", stack_bytes >> 10)]);
        let mut runtime =
            boot_with(v8::CreateParams::default().heap_limits(0, settings.worker_memory.value() as usize));
        runtime.v8_isolate().set_prepare_stack_trace_callback(stack::prepare);
        memory::watch(runtime.v8_isolate().thread_safe_handle())?;

        let state = runtime.op_state();
        state.borrow_mut().put(settings.clone());
        state.borrow_mut().put(broker);
        state.borrow_mut().put(host::Requests::default());
        let jobs = Jobs::attach(&mut state.borrow_mut());
        runtime.execute_script("ext:worker/start", "startWorker()")?;
        Ok((Self(runtime), jobs))
    }

    /// Runs JavaScript. The prelude catches what a plugin throws, so this ends only if the engine breaks.
    pub async fn run(&mut self) -> anyhow::Error {
        let ending = poll_fn(|context| {
            let poll = self.0.poll_event_loop(context, PollEventLoopOptions::default());
            memory::exit_if_exhausted();
            poll
        });
        ending.await.map_or_else(Into::into, |()| anyhow!("the prelude stopped taking jobs"))
    }
}

/// An engine with the prelude's globals and no jail around it, for tests. It needs a tokio runtime.
pub fn boot() -> JsRuntime {
    boot_with(v8::CreateParams::default())
}

fn boot_with(limits: v8::CreateParams) -> JsRuntime {
    JsRuntime::new(RuntimeOptions {
        startup_snapshot: Some(SNAPSHOT),
        extensions: vec![switchboard_web_globals::web::init(), worker::init()],
        module_loader: Some(Rc::new(compile::NoImports)),
        create_params: Some(limits),
        ..RuntimeOptions::default()
    })
}

/// The bytes that a message takes in a frame, with more than enough for what tarpc puts around it.
fn frame_bytes(message: &impl serde::Serialize) -> usize {
    use bincode::Options;
    const WRAPPING_BYTES: usize = 64;
    bincode::DefaultOptions::new().serialized_size(message).map_or(usize::MAX, |bytes| bytes as usize + WRAPPING_BYTES)
}
