//! The host calls that one call has made, kept to a bounded size for its record.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use switchboard_caps::{
    Code, Error,
    audit::{Outcome, Step},
};
use switchboard_manifests::Capability;

use crate::audit::outcome_of;

/// How many steps of each class are listed. Each class has its own share, so that no flood of one hides another.
const MAX_INSIDE_STEPS: usize = 50;
const MAX_READ_STEPS: usize = 100;
const MAX_WRITE_STEPS: usize = 500;
/// Past its share, a class is counted by host; and past this many of those, by request alone.
const MAX_HOST_COUNTS: usize = 100;
const MANY: &str = "…";

/// Is shown each host call as it ends, masked as for its record, with the code of its failure.
pub type Trace = Arc<dyn Fn(&Step, Option<Code>) + Send + Sync>;

#[derive(Default)]
pub struct Trail {
    trace: Option<Trace>,
    /// By class, each with its place among those begun.
    ended: [Vec<(usize, Step)>; 3],
    running: BTreeMap<usize, Step>,
    begun: usize,
    pub writes_done: u32,
    pub writes_unknown: u32,
    /// The codes with which the broker has failed a request.
    codes: Vec<Code>,
}

impl Trail {
    pub fn new(trace: Option<Trace>) -> Self {
        Self { trace, ..Self::default() }
    }

    pub fn begin(&mut self, step: Step) -> usize {
        self.begun += 1;
        self.running.insert(self.begun, step);
        self.begun
    }

    pub fn end(&mut self, index: usize, failure: Option<&Error>) {
        if let Some(step) = self.running.remove(&index) {
            self.keep(index, step, failure);
        }
    }

    /// Ends a step that was dropped before its answer.
    pub fn abandon(&mut self, index: usize) {
        if let Some(step) = self.running.remove(&index) {
            let code = if step.write { Code::OutcomeUnknown } else { Code::Cancelled };
            self.keep(index, step, Some(&Error::new(code, "it was cut off")));
        }
    }

    pub fn refuse(&mut self, step: Step, refusal: &Error) {
        let index = self.begin(step);
        self.end(index, Some(refusal));
    }

    fn keep(&mut self, index: usize, mut step: Step, failure: Option<&Error>) {
        step.outcome = outcome_of(failure);
        step.reason = failure.map(|error| error.message.clone());
        self.note(failure);
        self.trace.iter().for_each(|trace| trace(&step, failure.map(|error| error.code)));
        self.writes_done += u32::from(step.write && step.outcome == Outcome::Ok);
        self.writes_unknown += u32::from(step.write && step.outcome == Outcome::Unknown);
        self.list(index, step);
    }

    fn list(&mut self, index: usize, mut step: Step) {
        let capability = step.request.split('.').next().and_then(Capability::named);
        let is_outside = capability.is_some_and(|it| it.is_host() || it == Capability::Fetch);
        let (steps, share) = match (is_outside, step.write && step.outcome != Outcome::Denied) {
            (false, _) => (&mut self.ended[0], MAX_INSIDE_STEPS),
            (true, false) => (&mut self.ended[1], MAX_READ_STEPS),
            (true, true) => (&mut self.ended[2], MAX_WRITE_STEPS),
        };
        if steps.len() >= share {
            let has_room = is_outside && steps.len() < share + MAX_HOST_COUNTS;
            let host = step.target.split_once('/').filter(|_| has_room).map(|(host, _)| format!("{host}/{MANY}"));
            (step.target, step.reason) = (host.unwrap_or_else(|| MANY.into()), None);
        }
        let from = if steps.len() >= share { share } else { steps.len().saturating_sub(1) };
        let is_equal = |(_, it): &&mut (usize, Step)| {
            (&it.request, &it.target, it.write, it.outcome) == (&step.request, &step.target, step.write, step.outcome)
        };
        match steps[from..].iter_mut().find(is_equal) {
            Some((_, equal)) => *equal.count.get_or_insert(1) += 1,
            None => steps.push((index, step)),
        }
    }

    pub fn skip(&mut self, step: Step, why: &str) {
        let step = Step { outcome: Outcome::Skipped, reason: Some(why.to_owned()), ..step };
        self.trace.iter().for_each(|trace| trace(&step, None));
        self.list(self.begun + 1, step);
    }

    pub fn note(&mut self, failure: Option<&Error>) {
        self.codes.extend(failure.map(|error| error.code).filter(|code| !self.has_failed_with(*code)));
    }

    pub fn has_failed_with(&self, code: Code) -> bool {
        self.codes.contains(&code)
    }

    /// Ends what is still running, and says whether that included a write.
    pub fn close(&mut self) -> bool {
        let was_writing = self.running.values().any(|step| step.write);
        while let Some(index) = self.running.keys().next().copied() {
            self.abandon(index);
        }
        was_writing
    }

    /// In the order in which they began.
    pub fn take_steps(&mut self) -> Vec<Step> {
        let steps = std::mem::take(&mut self.ended).into_iter().flatten();
        steps.sorted_by_key(|(index, _)| *index).map(|(_, step)| step).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flood_of_other_steps_hides_a_write_or_a_host() {
        let mut trail = Trail::default();
        let mut step = |request: &str, target: String, write| {
            let step =
                Step { request: request.into(), target, write, outcome: Outcome::Unknown, reason: None, count: None };
            let index = trail.begin(step);
            trail.end(index, None);
        };
        for n in 0..1000 {
            step("storage.get", format!("key/{n}"), false);
            step("fetch.read", format!("GET api.example/{n}"), false);
        }
        step("fetch.read", "GET other.example/1".into(), false);
        step("fetch.write", "POST api.example/delete".into(), true);

        let steps = trail.take_steps();
        let last: Vec<_> = steps[steps.len() - 3..].iter().map(|it| (it.target.as_str(), it.count)).collect();
        assert_eq!(
            last,
            [("GET api.example/…", Some(900)), ("GET other.example/…", None), ("POST api.example/delete", None)]
        );
        assert!(steps.len() < 160);
    }
}
