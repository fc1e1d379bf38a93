//! The daemon's settings, most of them limits.

use std::{ops::RangeInclusive, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result, limits::ENVELOPE_BYTES};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const DAY: u64 = 24 * 60 * MINUTE;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub call_timeout: Limit,
    pub worker_memory: Limit,
    pub json_size: Limit,
    pub file_size: Limit,
    pub json_depth: Limit,
    pub storage_size: Limit,
    pub package_size: Limit,
    pub host_calls: Limit,
    pub redirects: Limit,
    pub worker_idle: Limit,
    pub audit_size: Limit,
    pub audit_age: Limit,
    pub approval_expiry: Limit,
    pub idempotency_expiry: Limit,
    /// Treats 198.18.0.0/15 as public, for proxies whose DNS answers from that range.
    pub fake_ip_dns: bool,
    /// Replaces the system's time zone.
    pub time_zone: Option<String>,
}

/// A number that knows its own name, so that every refusal can give it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    key: String,
    unit: Unit,
    value: u64,
    allowed: RangeInclusive<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Unit {
    Bytes,
    Millis,
    Count,
}

const FAKE_IP_DNS: &str = "fake-ip-dns";
const TIME_ZONE: &str = "time-zone";

impl Default for Settings {
    fn default() -> Self {
        use Unit::*;
        let limit = |key: &str, unit, value, allowed| Limit { key: key.into(), unit, value, allowed };
        Self {
            call_timeout: limit("call-timeout", Millis, MINUTE, 10..=DAY),
            worker_memory: limit("worker-memory", Bytes, 256 * MIB, 32 * MIB..=16 * GIB),
            // A frame's length has 32 bits, and holds JSON and files together.
            json_size: limit("json-size", Bytes, 16 * MIB, KIB..=GIB),
            file_size: limit("file-size", Bytes, 64 * MIB, KIB..=2 * GIB),
            // serde_json stops at 128 levels, and records wrap a value in a few more.
            json_depth: limit("json-depth", Count, 100, 4..=120),
            storage_size: limit("storage-size", Bytes, 256 * MIB, KIB..=1024 * GIB),
            package_size: limit("package-size", Bytes, 64 * MIB, KIB..=GIB),
            host_calls: limit("host-calls", Count, 64, 1..=1024),
            redirects: limit("redirects", Count, 10, 0..=100),
            worker_idle: limit("worker-idle", Millis, 5 * MINUTE, 10..=7 * DAY),
            audit_size: limit("audit-size", Bytes, GIB, 64 * KIB..=1024 * GIB),
            audit_age: limit("audit-age", Millis, 366 * DAY, SECOND..=36_600 * DAY),
            approval_expiry: limit("approval-expiry", Millis, DAY, SECOND..=30 * DAY),
            idempotency_expiry: limit("idempotency-expiry", Millis, DAY, SECOND..=366 * DAY),
            fake_ip_dns: false,
            time_zone: None,
        }
    }
}

impl Settings {
    fn limits(&mut self) -> [&mut Limit; 14] {
        [
            &mut self.call_timeout,
            &mut self.worker_memory,
            &mut self.json_size,
            &mut self.file_size,
            &mut self.json_depth,
            &mut self.storage_size,
            &mut self.package_size,
            &mut self.host_calls,
            &mut self.redirects,
            &mut self.worker_idle,
            &mut self.audit_size,
            &mut self.audit_age,
            &mut self.approval_expiry,
            &mut self.idempotency_expiry,
        ]
    }

    /// Every key with its value, written as [`Settings::set`] reads it.
    pub fn entries(&self) -> Vec<(String, String)> {
        let mut entries: Vec<_> =
            self.clone().limits().into_iter().map(|limit| (limit.key.clone(), limit.to_string())).collect();
        entries.push((FAKE_IP_DNS.into(), self.fake_ip_dns.to_string()));
        entries.push((TIME_ZONE.into(), self.time_zone.clone().unwrap_or_else(|| "system".into())));
        entries
    }

    pub fn get(&self, key: &str) -> Result<String> {
        let entries = self.entries();
        let found = entries.iter().find(|(known, _)| known == key);
        found.map(|(_, value)| value.clone()).ok_or_else(|| {
            let known = entries.iter().map(|(known, _)| known.as_str());
            let error = Error::new(Code::Usage, format!("there is no setting named {key:?}"));
            error.suggest(key, known, "`switchboard settings get` lists them")
        })
    }

    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        self.get(key)?;
        let text = text.trim();
        let invalid = |expected: &str| Error::new(Code::Usage, format!("{key} must be {expected}, not {text:?}"));
        match key {
            FAKE_IP_DNS => self.fake_ip_dns = text.parse().map_err(|_| invalid("true or false"))?,
            TIME_ZONE if text == "system" => self.time_zone = None,
            TIME_ZONE => {
                let zone = jiff::tz::TimeZone::get(text).map_err(|_| invalid("a zone such as Europe/Paris"))?;
                self.time_zone = zone.iana_name().map(String::from);
            }
            _ => {
                for limit in self.limits().into_iter().filter(|limit| limit.key == key) {
                    let value = limit.unit.parse(text).filter(|value| limit.allowed.contains(value));
                    limit.value = value.ok_or_else(|| invalid(&limit.describe_allowed()))?;
                }
            }
        }
        Ok(())
    }

    /// The largest frame that carries a call's arguments or result, or a package.
    pub fn call_frame_bytes(&self) -> usize {
        let call = self.json_size.value + self.file_size.value;
        (call.max(self.package_size.value) + ENVELOPE_BYTES) as usize
    }

    /// The largest frame that carries a host call or its answer.
    pub fn host_frame_bytes(&self) -> usize {
        (self.json_size.value + ENVELOPE_BYTES) as usize
    }
}

impl Limit {
    pub fn value(&self) -> u64 {
        self.value
    }

    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.value)
    }

    /// Refuses an `actual` that is past the limit. `what` is the subject of the refusal.
    pub fn check(&self, what: &str, actual: u64) -> Result<()> {
        if actual > self.value { Err(self.exceeded(what)) } else { Ok(()) }
    }

    pub fn exceeded(&self, what: &str) -> Error {
        let key = &self.key;
        Error::new(Code::Limit, format!("{what} went past the {key} limit of {self}"))
            .hint(format!("an operator can raise it with `switchboard settings set {key} <value>`"))
    }

    fn describe_allowed(&self) -> String {
        format!("from {} to {}", self.unit.show(*self.allowed.start()), self.unit.show(*self.allowed.end()))
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.unit.show(self.value))
    }
}

impl Unit {
    fn parse(self, text: &str) -> Option<u64> {
        match self {
            Self::Bytes => parse_size::parse_size(text).ok(),
            Self::Millis => humantime::parse_duration(text).ok()?.as_millis().try_into().ok(),
            Self::Count => text.parse().ok(),
        }
    }

    fn show(self, value: u64) -> String {
        match self {
            Self::Bytes => [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")]
                .into_iter()
                .find(|(size, _)| value.is_multiple_of(*size))
                .map_or(format!("{value} B"), |(size, name)| format!("{} {name}", value / size)),
            Self::Millis if value.is_multiple_of(DAY) => format!("{}d", value / DAY),
            Self::Millis => humantime::format_duration(Duration::from_millis(value)).to_string(),
            Self::Count => value.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_reads_back_as_shown() {
        let mut settings = Settings::default();
        for (key, value) in settings.entries() {
            settings.set(&key, &value).unwrap();
        }
        assert_eq!(settings, Settings::default());
    }

    #[test]
    fn a_value_is_accepted_only_within_its_range() {
        let mut settings = Settings::default();
        settings.set("worker-memory", "32MiB").unwrap();
        let refusal = settings.set("worker-memory", "31MiB").unwrap_err();
        assert_eq!(refusal.message, "worker-memory must be from 32 MiB to 16 GiB, not \"31MiB\"");
        assert_eq!(settings.worker_memory.value(), 32 * MIB);
    }
}
