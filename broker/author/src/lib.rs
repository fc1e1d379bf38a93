//! What a plugin's author needs: a new plugin, and runs, tests and checks of one that is not installed.
//!
//! The plugin runs in the real worker behind the real gate, on a kernel that lives in this process. The
//! functions here need a single-threaded runtime, as the kernel does.
//!
//! Invariant: nothing here reaches the daemon or its state directory.

pub mod check;
mod exchange;
mod folder;
mod positions;
pub mod run;
mod sandbox;
mod saving;
pub mod scaffold;
mod stage;
pub mod test;
pub mod types;

pub use folder::Folder;
pub use saving::write;
