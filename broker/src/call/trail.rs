//! The host calls that one call has made, kept to a bounded size for its record.

use std::{collections::BTreeMap, sync::Arc};

use switchboard_caps::{
    Code, Error,
    audit::{Outcome, Step},
};

use crate::audit::outcome_of;

/// Past this many, steps are counted by request and outcome, without their targets.
const MAX_STEPS: usize = 100;
const MANY_TARGETS: &str = "…";

/// Is shown each host call as it ends, masked as for its record, with the code of its failure.
pub type Trace = Arc<dyn Fn(&Step, Option<Code>) + Send + Sync>;

#[derive(Default)]
pub struct Trail {
    trace: Option<Trace>,
    ended: Vec<Step>,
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
            self.push(step, failure);
        }
    }

    /// Ends a step that was dropped before its answer.
    pub fn abandon(&mut self, index: usize) {
        if let Some(step) = self.running.remove(&index) {
            let code = if step.write { Code::OutcomeUnknown } else { Code::Cancelled };
            self.push(step, Some(&Error::new(code, "it was cut off")));
        }
    }

    pub fn push(&mut self, mut step: Step, failure: Option<&Error>) {
        step.outcome = outcome_of(failure);
        step.reason = failure.map(|error| error.message.clone());
        self.note(failure);
        self.trace.iter().for_each(|trace| trace(&step, failure.map(|error| error.code)));
        self.writes_done += u32::from(step.write && step.outcome == Outcome::Ok);
        self.writes_unknown += u32::from(step.write && step.outcome == Outcome::Unknown);

        let is_full = self.ended.len() >= MAX_STEPS;
        if is_full {
            (step.target, step.reason) = (MANY_TARGETS.into(), None);
        }
        let from = if is_full { MAX_STEPS } else { self.ended.len().saturating_sub(1) };
        let is_equal = |it: &&mut Step| {
            (&it.request, &it.target, it.write, it.outcome) == (&step.request, &step.target, step.write, step.outcome)
        };
        match self.ended[from..].iter_mut().find(is_equal) {
            Some(equal) => *equal.count.get_or_insert(1) += 1,
            None => self.ended.push(step),
        }
    }

    pub fn skip(&mut self, step: Step, why: &str) {
        let step = Step { outcome: Outcome::Skipped, reason: Some(why.to_owned()), ..step };
        self.trace.iter().for_each(|trace| trace(&step, None));
        self.ended.push(step);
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

    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.ended)
    }
}
