//! What is wrong with a manifest or with a value, and where.

use std::fmt;

use crate::text::{clip, harmless_line};

/// Beyond these, a longer list helps nobody.
const MAX_PROBLEMS: usize = 50;
const MAX_FIELD_BYTES: usize = 300;
const MAX_MESSAGE_BYTES: usize = 1000;

/// One fault: the field that has it, and a message that includes the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A dotted path such as `commands.find.write`. Empty for the whole document.
    pub field: String,
    pub message: String,
}

/// Every fault found in one pass, a line each when shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn one(field: impl Into<String>, message: impl Into<String>) -> Self {
        let mut problems = Self::default();
        problems.add(field, message);
        problems
    }

    /// Both texts may quote a stranger's file, so they are kept short and harmless.
    pub fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        if !self.is_full() {
            let tame = |text: String, max_bytes| harmless_line(&clip(&text, max_bytes)).into_owned();
            let (field, message) = (tame(field.into(), MAX_FIELD_BYTES), tame(message.into(), MAX_MESSAGE_BYTES));
            self.0.push(Problem { field, message });
        }
    }

    /// Adds the problems of a part that lies at `field`.
    pub(crate) fn add_under(&mut self, field: &str, inner: Self) {
        for problem in inner.0 {
            let dot = if problem.field.is_empty() { "" } else { "." };
            self.add(format!("{field}{dot}{}", problem.field), problem.message);
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.len() >= MAX_PROBLEMS
    }

    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}
