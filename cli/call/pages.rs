//! `--all`: one call for each page of a paged command.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use switchboard_caps::{Code, Error, Json, Result};

use super::{Invocation, arguments::Arguments, flags::Flags, print::Printer};
use crate::output::{self, value};

const CURSOR: &str = "cursor";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
    next_cursor: Option<Box<RawValue>>,
}

/// Refuses `--all` where it cannot work.
pub fn check(invocation: &Invocation, flags: &Flags) -> Result<()> {
    let name = &invocation.target.name;
    let problem = if !flags.all.iter().any(|flag| flag.property == CURSOR) {
        format!("--all is for paged commands, and `{name}` takes no cursor")
    } else if invocation.options.call.idempotency_key.is_some() {
        "--all makes a call for each page, and an idempotency key stands for one call".into()
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Usage, problem).hint("leave out --all"))
}

pub async fn print_all(invocation: &Invocation<'_>, mut arguments: Arguments, mut printer: Printer) -> Result<()> {
    let printed = follow(invocation, &mut arguments, &mut printer).await.map_err(|error| {
        let Some(cursor) = arguments.get(CURSOR) else { return error };
        let cursor = value::plain(cursor.get());
        let resume = format!("to go on from this page, add --cursor={}", shlex::try_quote(&cursor).unwrap_or_default());
        let hint = error.hint.as_ref().map_or(resume.clone(), |hint| format!("{hint}; {resume}"));
        error.hint(hint)
    });
    printer.finish().and(printed)
}

/// Leaves in `arguments` the cursor of the page that it was at.
async fn follow(invocation: &Invocation<'_>, arguments: &mut Arguments, printer: &mut Printer) -> Result<()> {
    let mut seen: HashSet<String> = arguments.get(CURSOR).map(|cursor| cursor.get().into()).into_iter().collect();
    let mut args = invocation.inputs.payload(invocation.target, Json::of(arguments)).await?;
    while output::is_open() {
        let result = printer.unpack(invocation.send(args.clone()).await?.result)?;
        let Ok(page) = serde_json::from_str::<Page>(result.as_str()) else {
            printer.items([result.as_str()])?;
            return Err(Error::new(Code::Failed, r#"the result is not a page: --all needs {"items","nextCursor"}"#));
        };
        printer.items(page.items.iter().map(|item| item.get()))?;
        let Some(cursor) = page.next_cursor.filter(|cursor| cursor.get() != r#""""#) else { break };
        if !seen.insert(cursor.get().into()) {
            arguments.shift_remove(CURSOR);
            return Err(Error::new(
                Code::Failed,
                format!("the pages go round in a circle: cursor {cursor} came twice"),
            ));
        }
        // The files have been read, so their names, and not their paths, go with the next page.
        let mut next: Arguments = args.json.parse()?;
        next.insert(CURSOR.into(), cursor.clone());
        args.json = Json::of(&next);
        arguments.insert(CURSOR.into(), cursor);
    }
    Ok(())
}
