//! The jail and the JavaScript runtime in which a plugin runs.

mod engine;

pub use engine::boot;
