//! Four tools that stand for all commands, for clients that are short of context.

use rmcp::model::{CallToolResult, JsonObject, Tool};
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_caps::{
    Result,
    control::{CallOptions, CommandDetail, Standing},
    text::clip,
};
use switchboard_manifests::{Command, InstanceId};

use crate::{
    Offered, approval,
    call::Request,
    daemon::{Caller, answer, context},
    tool::{self, annotations, arguments, own},
};

const DEFAULT_HITS: usize = 10;
const MAX_HITS: usize = 100;
const MAX_SUMMARY_BYTES: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    query: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Describe {
    plugin: InstanceId,
    command: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Run {
    plugin: InstanceId,
    command: String,
    args: Option<JsonObject>,
    dry_run: Option<bool>,
    idempotency_key: Option<String>,
}

pub fn tools() -> Vec<Tool> {
    let text = json!({ "type": "string" });
    let args = json!({ "type": "object", "description": "As the command's input schema says" });
    let search = own(
        "search",
        "Find commands by a few words, best first. Without a query, list the plugins.",
        json!({ "query": text, "limit": { "type": "integer", "minimum": 1, "maximum": MAX_HITS } }),
        &[],
    );
    let describe = own(
        "describe",
        "Get a command's description and input schema. Without a command, list the plugin's commands.",
        json!({ "plugin": text, "command": text }),
        &["plugin"],
    );
    let read = own(
        "read",
        "Run a command that does not write. Or, given only `approval`, get the result of a call that was held.",
        json!({ "plugin": text, "command": text, "args": args, "approval": approval::property() }),
        &[],
    );
    let write = own(
        "write",
        "Run a command that writes.",
        json!({
            "plugin": text,
            "command": text,
            "args": args,
            "dryRun": { "type": "boolean", "description": "Show the first write, and do not make it" },
            "idempotencyKey": { "type": "string", "description": "A repeat with the same key does not run again" },
        }),
        &["plugin", "command"],
    );
    let read = read.with_annotations(annotations(false).open_world(true));
    vec![search, describe, read, write.with_annotations(annotations(true).open_world(true))]
}

/// `None` when there is no such tool.
pub async fn call(
    request: &Request<'_>,
    offered: &Offered,
    tool: &str,
    given: &Value,
) -> Result<Option<CallToolResult>> {
    let caller = &request.caller;
    Ok(Some(match tool {
        "search" => CallToolResult::structured(search(caller, offered, arguments(given)?).await?),
        "describe" => CallToolResult::structured(describe(caller, offered, arguments(given)?).await?),
        "read" if given.get("approval").is_some() => approval::wait(caller, offered, given).await?,
        "read" | "write" => {
            let Run { plugin, command, args, dry_run, idempotency_key } = arguments(given)?;
            offered.check(&plugin)?;
            let (reads_only, dry_run) = (tool == "read", dry_run.unwrap_or(false));
            let options = CallOptions { reads_only, dry_run, idempotency_key, ..CallOptions::default() };
            request.call(&plugin, &command, &args.unwrap_or_default().into(), options).await?
        }
        _ => return Ok(None),
    }))
}

async fn search(caller: &Caller, offered: &Offered, Search { query, limit }: Search) -> Result<Value> {
    let instances = offered.instances(caller).await?;
    let words: Vec<_> = query.unwrap_or_default().split_whitespace().map(String::from).collect();
    if words.is_empty() {
        let plugins = instances.iter().map(|it| json!({ "plugin": it.instance, "description": it.description }));
        return Ok(json!({ "plugins": plugins.collect::<Value>() }));
    }
    let limit = limit.unwrap_or(DEFAULT_HITS).clamp(1, MAX_HITS);
    // The daemon ranks every plugin's default instance, offered or not, so the first hits may be too few.
    let mut found = Vec::new();
    for depth in [2 * limit as u32, u32::MAX] {
        let hits = answer(caller.search(context(), words.clone(), depth).await)?;
        found.clear();
        for hit in &hits {
            for summary in instances.iter().filter(|it| it.instance.plugin() == hit.instance.plugin()) {
                let detail = match summary.instance.is_default() {
                    true => hit.clone(),
                    false => answer(caller.command(context(), summary.instance.to_string(), hit.name.clone()).await)?,
                };
                found.extend(entry(&detail)?);
                if found.len() == limit {
                    return Ok(json!({ "commands": found }));
                }
            }
        }
        if hits.len() < depth as usize {
            break;
        }
    }
    Ok(json!({ "commands": found }))
}

async fn describe(caller: &Caller, offered: &Offered, Describe { plugin, command }: Describe) -> Result<Value> {
    offered.check(&plugin)?;
    let Some(name) = command else {
        let all = answer(caller.plugin(context(), plugin.to_string(), Vec::new(), MAX_HITS as u32).await)?;
        let commands = all.commands.iter().filter_map(|it| entry(it).transpose()).collect::<Result<Value>>()?;
        let left_out = all.matching as usize - all.commands.len();
        return Ok(json!({ "description": all.summary.description, "commands": commands, "leftOut": left_out }));
    };
    let detail = answer(caller.command(context(), plugin.to_string(), name).await)?;
    let command: Command = detail.definition.parse()?;
    Ok(json!({
        "description": command.description,
        "write": command.write,
        "standing": detail.standing,
        "input": tool::input_schema(&command),
        "output": command.output,
    }))
}

/// A command in a list. `None` for one that the gate would refuse.
fn entry(detail: &CommandDetail) -> Result<Option<Value>> {
    if detail.standing == Standing::Disabled {
        return Ok(None);
    }
    let Command { description, write, .. } = detail.definition.parse()?;
    let summary = clip(description.lines().next().unwrap_or_default(), MAX_SUMMARY_BYTES);
    Ok(Some(json!({ "plugin": detail.instance, "command": detail.name, "write": write, "description": summary })))
}
