//! The JavaScript engine, started from the snapshot that the build made.

mod prelude;

use deno_core::{JsRuntime, RuntimeOptions};
use switchboard_no_wasm as _;

static SNAPSHOT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot"));

/// An engine with the prelude's globals, and no jail around it. It needs a tokio runtime.
pub fn boot() -> JsRuntime {
    JsRuntime::new(RuntimeOptions {
        startup_snapshot: Some(SNAPSHOT),
        extensions: prelude::prelude(),
        ..Default::default()
    })
}
