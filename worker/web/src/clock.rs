//! The monotonic clock behind `performance.now()`.

use std::time::Instant;

use deno_core::{OpState, op2};

/// When this worker's engine started.
pub struct Origin(Instant);

impl Origin {
    pub fn now() -> Self {
        Self(Instant::now())
    }
}

#[op2(fast)]
pub fn op_web_now(state: &mut OpState) -> f64 {
    state.borrow::<Origin>().0.elapsed().as_secs_f64() * 1000.0
}
