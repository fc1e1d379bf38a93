//! What is wrong with a manifest or with a value, and where.

use std::fmt;

/// One fault: the field that has it, and a message that includes the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A dotted path such as `commands.find.write`. Empty for the whole document.
    pub field: String,
    pub message: String,
}

/// Every fault found in one pass, a line each when shown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn one(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self(vec![Problem { field: field.into(), message: message.into() }])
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
