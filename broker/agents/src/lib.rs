//! Runs a coding agent's own CLI on one prompt, with the user's own login.
//!
//! Invariant: a prompt is never an argument and never meets a shell, and the agent's process group ends with its run.

mod agent;
mod run;

pub use agent::Agent;
pub use run::Task;
