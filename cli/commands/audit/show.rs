//! `audit show`: one tree from the caller to each host call, and on to all that the call caused.

use std::collections::BTreeMap;

use switchboard_caps::{
    Result,
    audit::{Record, Step},
};

use super::{describe_caller, effect, subject};
use crate::{
    daemon::{Connection, ask, context},
    output::{self, LocalTime, elapsed, wrap},
};

struct Tree {
    /// By the record that caused them.
    effects: BTreeMap<u64, Vec<Record>>,
    asked_for: u64,
    local: LocalTime,
    text: String,
}

pub async fn run(connection: &Connection, id: u64, json: bool) -> Result<()> {
    let records = ask(connection.operator().audit_tree(context(), id)).await?;
    if json {
        output::json_lines(records);
        return Ok(());
    }
    let mut records: Vec<Record> = records.iter().map(|record| record.parse()).collect::<Result<_>>()?;
    records.sort_by_key(|record| record.id);
    let ids: Vec<_> = records.iter().map(|record| record.id).collect();
    let (mut roots, mut effects) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for record in records {
        match record.cause.filter(|cause| ids.binary_search(cause).is_ok()) {
            Some(cause) => effects.entry(cause).or_default().push(record),
            None => roots.push(record),
        }
    }
    let mut tree = Tree { effects, asked_for: id, local: LocalTime::of(connection).await?, text: String::new() };
    for root in roots {
        tree.line("", "│  ", &describe_caller(&root.caller));
        tree.record(&root, "", true, None);
    }
    output::write(tree.text);
    Ok(())
}

impl Tree {
    fn record(&mut self, record: &Record, indent: &str, is_last: bool, cause: Option<&Record>) {
        let effects = self.effects.remove(&record.id).unwrap_or_default();
        let inner = self.branch(indent, is_last, &self.heading(record));
        let margin = format!("{inner}{}", if record.steps.is_empty() && effects.is_empty() { "   " } else { "│  " });
        let details = [
            ("by", cause.filter(|cause| cause.caller != record.caller).map(|_| describe_caller(&record.caller))),
            ("caused by", record.cause.filter(|_| cause.is_none()).map(|id| format!("#{id}"))),
            ("reason", record.reason.clone()),
            ("arguments", record.args.as_ref().map(ToString::to_string)),
            ("receipt", record.receipt.as_ref().map(ToString::to_string)),
            ("rule", record.rule.clone()),
            ("digest", record.digest.clone()),
        ];
        for (label, value) in details {
            value.inspect(|value| self.line(&margin, &format!("{margin}    "), &format!("{label}: {value}")));
        }
        for (index, step) in record.steps.iter().enumerate() {
            self.branch(&inner, effects.is_empty() && index + 1 == record.steps.len(), &describe_step(step));
        }
        for (index, effect) in effects.iter().enumerate() {
            self.record(effect, &inner, index + 1 == effects.len(), Some(record));
        }
    }

    fn heading(&self, record: &Record) -> String {
        let parts = [
            format!("#{}", record.id),
            output::word(&record.outcome),
            subject(record),
            effect(record).into(),
            self.local.show(record.time),
            record.duration_ms.map(elapsed).unwrap_or_default(),
            if record.id == self.asked_for { "◀" } else { "" }.into(),
        ];
        spaced(parts)
    }

    /// Draws a branch, and gives the indent of what hangs from it.
    fn branch(&mut self, indent: &str, is_last: bool, text: &str) -> String {
        let (fork, below) = if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let inner = format!("{indent}{below}");
        self.line(&format!("{indent}{fork}"), &format!("{inner}    "), text);
        inner
    }

    fn line(&mut self, first: &str, later: &str, text: &str) {
        self.text += &wrap(first, later, text);
    }
}

fn describe_step(Step { request, target, write, outcome, reason, count }: &Step) -> String {
    spaced([
        output::word(outcome),
        request.clone(),
        target.clone(),
        if *write { "write" } else { "" }.into(),
        count.map(|count| format!("×{count}")).unwrap_or_default(),
        reason.clone().unwrap_or_default(),
    ])
}

fn spaced(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}
