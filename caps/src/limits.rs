//! The limits that are fixed. Those that the operator can change are in [`crate::settings`].

use std::time::Duration;

/// Room in a frame for what surrounds its JSON and files.
pub const ENVELOPE_BYTES: u64 = 1 << 20;
/// Files in one call's arguments, or in its result.
pub const MAX_FILES: usize = 1000;
/// Requests that one CLI or service may have in flight.
pub const MAX_CONTROL_REQUESTS: usize = 1024;
/// Open connections to the daemon's socket.
pub const MAX_CONNECTIONS: usize = 2048;
/// Calls running in one instance. More wait their turn, within their own time.
pub const MAX_CALLS_PER_INSTANCE: usize = 256;
/// The longest that one long poll waits before it answers with nothing.
pub const LONG_POLL: Duration = Duration::from_secs(50);

/// A name or a label from a caller, as a record or an error repeats it. The rest is cut.
pub const MAX_NAME_BYTES: usize = 200;
/// A storage key, or the name of an event, a timer or a secret, or an idempotency key.
pub const MAX_KEY_BYTES: usize = 512;
/// An event's payload, or a timer's arguments.
pub const MAX_EVENT_BYTES: usize = 256 << 10;
/// Timers that one instance may have set.
pub const MAX_TIMERS: usize = 1000;
/// The shortest interval of a repeating timer.
pub const MIN_TIMER_INTERVAL: Duration = Duration::from_secs(1);
/// The longest delay of a timer.
pub const MAX_TIMER_DELAY: Duration = Duration::from_secs(366 * 24 * 3600);
/// A secret's value.
pub const MAX_SECRET_BYTES: usize = 64 << 10;
/// An error message, a hint or a progress note from a plugin. The rest is cut.
pub const MAX_MESSAGE_BYTES: usize = 4 << 10;
