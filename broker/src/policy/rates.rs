//! Counts calls against the rates that policy sets.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use parking_lot::Mutex;
use switchboard_caps::{
    Code, Error, Result,
    policy::{ALL_COMMANDS, Policy, Rate},
};
use switchboard_manifests::InstanceId;

/// When each counted call began. By the wall clock, since the other stops while a laptop sleeps.
#[derive(Default)]
pub struct Rates(Mutex<HashMap<(InstanceId, String), VecDeque<Timestamp>>>);

pub fn applying<'a>(policy: &'a Policy, command: &str) -> impl Iterator<Item = (&'a String, &'a Rate)> + Clone {
    [command, ALL_COMMANDS].map(|key| policy.limits.get_key_value(key)).into_iter().flatten()
}

impl Rates {
    /// Refuses a call that a rate has no room for.
    pub fn check(&self, instance: &InstanceId, policy: &Policy, command: &str, now: Timestamp) -> Result<()> {
        for (key, rate) in applying(policy, command) {
            let mut counted = self.0.lock();
            let times = counted.entry((instance.clone(), key.clone())).or_default();
            while times.pop_front_if(|time| *time + rate.window <= now).is_some() {}
            if let Some(oldest) = times.len().checked_sub(rate.calls as usize).map(|index| times[index]) {
                let what = if key == ALL_COMMANDS { instance.to_string() } else { format!("{instance} {key}") };
                return Err(Error::new(Code::RateLimited, format!("policy limits `{what}` to {rate}"))
                    .hint(format!("wait, or ask an operator to change it with `switchboard policy limit {what}`"))
                    .retry_after((oldest + rate.window).duration_since(now).unsigned_abs()));
            }
        }
        Ok(())
    }

    /// Counts a call against every rate, or against none if one refuses it.
    pub fn take(&self, instance: &InstanceId, policy: &Policy, command: &str, now: Timestamp) -> Result<()> {
        self.check(instance, policy, command, now)?;
        for (key, _) in applying(policy, command) {
            self.0.lock().entry((instance.clone(), key.clone())).or_default().push_back(now);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_allowed_again_exactly_when_the_oldest_leaves_the_window() {
        let policy = serde_json::from_str(r#"{ "limits": { "say": "2/minute" } }"#).unwrap();
        let (rates, instance) = (Rates::default(), "echo".parse().unwrap());
        let take = |command, second| rates.take(&instance, &policy, command, Timestamp::from_second(second).unwrap());
        take("say", 0).unwrap();
        take("say", 30).unwrap();
        assert_eq!(take("say", 59).unwrap_err().retry_after, Some(1));
        take("other", 59).unwrap();
        take("say", 60).unwrap();
        assert_eq!(take("say", 61).unwrap_err().retry_after, Some(29));
    }
}
