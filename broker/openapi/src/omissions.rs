//! What a description says and its plugin does not.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use switchboard_manifests::text::harmless_line;

const PLACES_SHOWN: usize = 3;

/// Grouped by reason, so that the list stays short for a large API.
#[derive(Default)]
pub struct Omissions(IndexMap<String, IndexSet<String>>);

#[derive(Serialize)]
pub struct Omission<'a> {
    pub reason: &'a str,
    /// The commands, operations or other parts that it is true of.
    pub places: &'a IndexSet<String>,
}

impl Omissions {
    pub(crate) fn add(&mut self, reason: impl AsRef<str>, place: impl fmt::Display) {
        let places = self.0.entry(harmless_line(reason.as_ref()).into()).or_default();
        places.insert(harmless_line(&place.to_string()).into());
    }

    pub fn iter(&self) -> impl Iterator<Item = Omission<'_>> {
        self.0.iter().map(|(reason, places)| Omission { reason, places })
    }
}

/// One line, with the first few places.
impl fmt::Display for Omission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.places.iter().take(PLACES_SHOWN).map(String::as_str).collect();
        write!(f, "{}: {}", self.reason, shown.join(", "))?;
        match self.places.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
