//! End-to-end tests, which drive the real executable.
#![allow(clippy::unwrap_used)]

mod harness;
