//! A description's operations, each with its command's name.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use heck::ToKebabCase;
use indexmap::IndexSet;
use serde_json::Value;
use switchboard_manifests::{Manifest, nearest, text::clip};

use crate::{
    NARROW, Omissions, Result,
    document::{Document, items, members, text},
};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
/// Leaves room in a command's name for the number that tells two apart.
const MAX_NAME_BYTES: usize = 120;
const MAX_TAG_LIST_BYTES: usize = 2000;

pub(crate) struct Operation<'a> {
    pub name: String,
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    pub object: &'a Value,
    /// Holds the parameters and servers that all of a path's operations share.
    pub path_item: &'a Value,
}

impl Operation<'_> {
    /// As the broker has it.
    pub fn is_read(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        items(&self.object["tags"]).iter().map(text)
    }
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

/// All are named before any is left out, so that a command's name does not depend on the tags.
pub(crate) fn select<'a>(
    document: &'a Document,
    tags: &[String],
    omissions: &mut Omissions,
) -> Result<Vec<Operation<'a>>> {
    let mut operations = all(document, omissions);
    let known: IndexSet<_> = operations.iter().flat_map(Operation::tags).collect();
    if let Some(tag) = tags.iter().find(|tag| !known.iter().any(|known| known.eq_ignore_ascii_case(tag))) {
        let all = Vec::from_iter(known.iter().copied()).join(", ");
        return Err(match nearest(tag, known.iter().copied()) {
            Some(near) => format!("no operation has the tag `{tag}`: did you mean `{near}`?"),
            None if known.is_empty() => "its operations have no tags: leave out --tag".into(),
            None => format!("no operation has the tag `{tag}`: the tags are {}", clip(&all, MAX_TAG_LIST_BYTES)),
        });
    }
    if tags.is_empty() {
        for (name, _) in members(&document.root["webhooks"]).chain(members(&document.root["x-webhooks"])) {
            omissions.add("a plugin receives no webhooks", name);
        }
    } else {
        operations.retain(|operation| operation.tags().any(|own| tags.iter().any(|tag| tag.eq_ignore_ascii_case(own))));
    }
    match operations.len() {
        count if count <= Manifest::MAX_COMMANDS => Ok(operations),
        count => Err(format!("it has {count} operations, and the limit is {}: {NARROW}", Manifest::MAX_COMMANDS)),
    }
}

fn all<'a>(document: &'a Document, omissions: &mut Omissions) -> Vec<Operation<'a>> {
    let (mut operations, mut names) = (Vec::new(), Names::default());
    for (path, path_item) in members(&document.root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let path_item = document.resolve(path_item);
        let Ok(path_item) = path_item.map_err(|why| omissions.add(format!("no command, because {why}"), path)) else {
            continue;
        };
        for (method, object) in members(path_item).filter(|(key, _)| METHODS.contains(key)) {
            let id = Some(slug(text(&object["operationId"]))).filter(|id| !id.is_empty());
            let name = names.claim(id.unwrap_or_else(|| name_from_route(method, path)));
            operations.push(Operation { name, method: method.to_uppercase(), path, object, path_item });
        }
    }
    operations
}

/// `get /pets/{id}/toys` is `get-pets-toys`, and `get /pets/{id}` is `get-pets-by-id`.
fn name_from_route(method: &str, path: &str) -> String {
    let segments = || path.split('/').filter(|segment| !segment.is_empty());
    let words = segments().filter(|segment| !segment.starts_with('{'));
    let key = segments().next_back().filter(|last| last.starts_with('{')).map(|last| ["by", last]);
    slug(&[method].into_iter().chain(words).chain(key.into_iter().flatten()).collect::<Vec<_>>().join(" "))
}

fn slug(text: &str) -> String {
    let ascii: String = text.chars().filter(char::is_ascii).take(MAX_NAME_BYTES).collect();
    let mut slug = ascii.to_kebab_case();
    slug.truncate(MAX_NAME_BYTES);
    slug
}

/// Gives out each name once. Those who come later get a number after it.
#[derive(Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    last_number: HashMap<String, usize>,
}

impl Names {
    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    pub fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while !self.taken.insert(name.clone()) {
            let number = self.last_number.entry(wanted.clone()).or_insert(1);
            *number += 1;
            name = format!("{wanted}-{number}");
        }
        name
    }
}
