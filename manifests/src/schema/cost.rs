//! Refuses a schema whose references would make validation loop or explode, since the broker runs it.

use std::{collections::HashMap, ptr};

use serde_json::Value;

use super::walk;

/// How often one value may be checked against some part of the schema.
const MAX_CHECKS: u64 = 1_000_000;
/// Parts on one path through the schema and its references.
const MAX_DEPTH: usize = 400;

pub(super) fn check(root: &Value) -> Result<(), String> {
    Count { root, done: HashMap::new(), path: Vec::new() }.checks(root, 0).map(drop)
}

struct Count<'a> {
    root: &'a Value,
    done: HashMap<*const Value, u64>,
    /// The parts being counted, each with how deep in the value it applies.
    path: Vec<(&'a Value, usize)>,
}

impl<'a> Count<'a> {
    fn checks(&mut self, part: &'a Value, level: usize) -> Result<u64, String> {
        if let Some(checks) = self.done.get(&ptr::from_ref(part)) {
            return Ok(*checks);
        }
        match self.path.iter().find(|(open, _)| ptr::eq(*open, part)) {
            Some((_, open_level)) if *open_level == level => return Err("a `$ref` leads back to itself".into()),
            // A recursive type. The validator remembers its results along such a cycle.
            Some(_) => return Ok(1),
            None if self.path.len() >= MAX_DEPTH => return Err(format!("it nests more than {MAX_DEPTH} parts deep")),
            None => self.path.push((part, level)),
        }
        self.check_references(part)?;
        let mut checks = 1;
        for other in walk::alongside(self.root, part).chain(walk::under(part, &["not"])) {
            checks += self.checks(other, level)?;
        }
        // A member or item meets one listed property at most, but may meet all the other keywords.
        let mut costliest = 0;
        for (_, property) in walk::properties(part) {
            costliest = costliest.max(self.checks(property, level + 1)?);
        }
        let others = walk::under(part, &["additionalProperties", "unevaluatedProperties", "propertyNames"]);
        let others = others.chain(walk::named_under(part, &["patternProperties"]));
        for inner in others.chain(walk::under(part, walk::ITEM_KEYWORDS)) {
            checks += self.checks(inner, level + 1)?;
        }
        checks += costliest;
        if checks > MAX_CHECKS {
            return Err(format!("it could check one value more than {MAX_CHECKS} times: simplify its alternatives"));
        }
        self.path.pop();
        self.done.insert(part, checks);
        Ok(checks)
    }

    /// Allows only the references that [`walk::target`] follows as the validator does.
    fn check_references(&self, part: &Value) -> Result<(), String> {
        const LOCAL: &str = "must point into the same schema, as `#/$defs/name` does";
        if let Some(keyword) = ["$dynamicRef", "$recursiveRef"].into_iter().find(|keyword| part.get(keyword).is_some())
        {
            return Err(format!("`{keyword}` is not supported: use a `$ref`, which {LOCAL}"));
        }
        let Some(reference) = part.get("$ref") else { return Ok(()) };
        if walk::target(self.root, part).is_none() {
            return Err(format!("the `$ref` {reference} {LOCAL}"));
        }
        // Draft 4 spells it `id`.
        let has_id = |part: &Value| part["$id"].is_string() || part["id"].is_string();
        if self.path.iter().any(|(open, _)| !ptr::eq(*open, self.root) && has_id(open)) {
            return Err(format!("remove the inner `$id`, which changes what the `$ref` {reference} means"));
        }
        Ok(())
    }
}
