//! One operation as a command: its entry in the manifest, and its row in the plugin's table.

use serde_json::{Value, json};
use switchboard_manifests::text::clip;

use crate::{
    Result,
    arguments::Arguments,
    body::{Body, is_json},
    document::{Document, members, text},
    operation::Operation,
    schema::Translator,
    server::Server,
};

/// The levels of objects and arrays that are described. Each is tried in turn until the schemas fit their room.
const DEPTHS: [usize; 5] = [10, 5, 3, 2, 1];
/// At the least depth there is nothing left to drop, so a command may take this many times its room.
const LAST_RESORT: usize = 8;
const MAX_DESCRIPTION_BYTES: usize = 1500;

pub(crate) struct Command<'a> {
    pub operation: &'a Operation<'a>,
    pub server: Server,
    pub arguments: Arguments,
    body: Option<Body>,
    /// The media types of its successful responses, each with what it holds.
    responses: Vec<(&'a str, &'a Value)>,
}

impl<'a> Command<'a> {
    /// The error ends a sentence that starts with "because".
    pub fn of(
        translator: &mut Translator<'a>,
        operation: &'a Operation<'a>,
        main: &Server,
        room: usize,
    ) -> Result<Self> {
        if operation.method == "TRACE" {
            return Err("`fetch` cannot send TRACE".into());
        }
        if !operation.path.starts_with('/') {
            return Err("its path does not start with `/`".into());
        }
        let server = main.for_operation(operation)?;
        for depth in DEPTHS {
            translator.start(if depth == 1 { room * LAST_RESORT } else { room }, depth);
            let mut arguments = Arguments::of(translator, operation)?;
            let body = Body::of(translator, operation, &mut arguments)?;
            if translator.is_out_of_room() {
                continue;
            }
            if operation.object.get("callbacks").is_some() {
                translator.lose("a plugin receives no callbacks");
            }
            return Ok(Self {
                operation,
                server,
                arguments,
                body,
                responses: responses(translator.document, operation),
            });
        }
        Err("its arguments are too large for the manifest".into())
    }

    pub fn declaration(&self) -> Value {
        let is_write = !self.operation.is_read();
        let mut command =
            json!({ "description": self.description(), "write": is_write, "input": self.arguments.input() });
        let positional = self.arguments.positional();
        if !positional.is_empty() {
            command["positional"] = json!(positional);
        }
        if is_write && self.responses.iter().any(|(_, schema)| schema["properties"].get("id").is_some()) {
            command["receipt"] = json!(["id"]);
        }
        command
    }

    /// The path without a fragment, which some descriptions add to list one route twice.
    pub fn path(&self) -> &str {
        self.operation.path.split('#').next().unwrap_or_default()
    }

    /// `Operation` in runtime.js. `server` is its place in the plugin's list.
    pub fn row(&self, server: usize) -> Value {
        let mut row = json!({ "method": self.operation.method, "path": self.path() });
        let types = || self.responses.iter().map(|(media_type, _)| *media_type);
        let accept = types().find(|it| *it == "application/json").or_else(|| types().find(|it| is_json(it)));
        let accept = accept.or_else(|| types().next()).unwrap_or("*/*");
        let parameters = &self.arguments.parameters;
        let optional = [
            ("server", (server > 0).then(|| json!(server))),
            ("accept", (accept != "application/json").then(|| json!(accept))),
            ("parameters", (!parameters.is_empty()).then(|| json!(parameters))),
            ("body", self.body.as_ref().map(|body| json!(body))),
        ];
        for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            row[key] = value;
        }
        row
    }

    /// It ends with the route and the tags, so that help can be narrowed by either.
    fn description(&self) -> String {
        let object = self.operation.object;
        let (summary, details) = (text(&object["summary"]), text(&object["description"]));
        let tags: String = self.operation.tags().flat_map(|tag| [", ", tag]).collect();
        let route = format!("{}{tags}", self.operation);
        let paragraphs = [summary, if details == summary { "" } else { details }, &route];
        let paragraphs = paragraphs.iter().filter(|it| !it.is_empty()).map(|it| clip(it, MAX_DESCRIPTION_BYTES));
        let warning = if object["deprecated"] == true { "Deprecated: " } else { "" };
        format!("{warning}{}", paragraphs.collect::<Vec<_>>().join("\n\n"))
    }
}

fn responses<'a>(document: &'a Document, operation: &Operation<'a>) -> Vec<(&'a str, &'a Value)> {
    let successes = members(&operation.object["responses"]).filter(|(status, _)| status.starts_with('2'));
    let contents =
        successes.flat_map(|(_, response)| document.resolve(response)).flat_map(|it| members(&it["content"]));
    contents.map(|(media_type, media)| (media_type, document.resolve(&media["schema"]).unwrap_or(media))).collect()
}
