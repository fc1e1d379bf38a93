//! Times as a person reads them.

use jiff::{Timestamp, tz::TimeZone};
use switchboard_caps::Result;

use crate::daemon::{Connection, ask, context};

/// The user's time zone.
pub struct LocalTime(pub TimeZone);

impl LocalTime {
    /// The `time-zone` setting, or else the system's zone.
    pub async fn of(connection: &Connection) -> Result<Self> {
        let chosen = ask(connection.caller().limits(context())).await?.time_zone;
        Ok(Self(chosen.and_then(|name| TimeZone::get(&name).ok()).unwrap_or_else(TimeZone::system)))
    }

    pub fn show(&self, time: Timestamp) -> String {
        self.0.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
    }
}

pub fn elapsed(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1000.0),
    }
}
