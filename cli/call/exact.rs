//! Opens and edits JSON without rounding its numbers, as `serde_json::Value` would.

use std::rc::Rc;

use jaq_json::Val;
use switchboard_caps::{Code, Error, Json, Result};

pub fn parse(json: &str) -> Result<Val> {
    jaq_json::read::parse_single(json.as_bytes())
        .map_err(|error| Error::new(Code::Failed, format!("cannot read the JSON: {error}")))
}

/// Puts new values at JSON Pointers.
pub fn replace<'a>(json: &Json, changes: impl IntoIterator<Item = (&'a str, Json)>) -> Result<Json> {
    let mut whole = parse(json.as_str())?;
    for (pointer, value) in changes {
        let missing = || Error::new(Code::Failed, format!("a file belongs at {pointer:?}, and there is no such place"));
        *pointer.split('/').skip(1).try_fold(&mut whole, child).ok_or_else(missing)? = parse(value.as_str())?;
    }
    Ok(Json(whole.to_string()))
}

fn child<'a>(parent: &'a mut Val, token: &str) -> Option<&'a mut Val> {
    match parent {
        Val::Arr(items) => Rc::make_mut(items).get_mut(token.parse::<usize>().ok()?),
        Val::Obj(entries) => Rc::make_mut(entries).get_mut(&Val::from(token.replace("~1", "/").replace("~0", "~"))),
        _ => None,
    }
}
