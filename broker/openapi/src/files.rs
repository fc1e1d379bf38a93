//! The text of each file of the plugin.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};
use switchboard_manifests::{
    Manifest, Name,
    text::{clip, harmless_line},
};

use crate::{
    Omissions,
    command::Command,
    document::{Document, text},
    security::Security,
    server::SETTING,
};

const RUNTIME: &str = include_str!("../js/runtime.js");
const MAX_TITLE_BYTES: usize = 200;

pub(crate) fn manifest(document: &Document, name: &Name, commands: &[Command], security: &Security) -> String {
    let hosts = commands.iter().map(|command| command.server.host());
    let mut manifest = json!({
        "name": name,
        "version": "0.1.0",
        "description": harmless_line(&clip(text(&document.root["info"]["title"]), MAX_TITLE_BYTES)),
        "capabilities": ["fetch"],
        "network": hosts.chain(security.login_host.clone()).collect::<IndexSet<_>>(),
    });
    if !security.credentials.is_empty() {
        manifest["capabilities"] = json!(["fetch", "secrets"]);
        (manifest["credentials"], manifest["secrets"]) = (json!(security.credentials), json!(security.secrets));
    }
    if commands.iter().any(|command| command.server.origin.is_none()) {
        let setting = json!({ "type": "string", "description": "The service's URL, such as https://api.example.com" });
        manifest["config"] = json!({ "type": "object", "properties": { SETTING: setting } });
    }
    manifest["commands"] = commands.iter().map(|it| (it.operation.name.clone(), it.declaration())).collect();
    format!("{manifest:#}\n")
}

/// The runtime, and then a line for each operation.
pub(crate) fn program(name: &Name, commands: &[Command], security: &Security) -> String {
    let mut servers = IndexSet::new();
    let mut rows = String::new();
    for command in commands {
        let (server, _) = servers.insert_full(&command.server);
        rows += &format!("    {}: {},\n", json!(command.operation.name), command.row(server));
    }
    let sign_in = match security.secrets.keys().next_back() {
        _ if security.login_host.is_some() => {
            json!({ "code": "needs_login", "hint": format!("switchboard login {name}") })
        }
        Some(key) => json!({ "code": "needs_secret", "hint": format!("switchboard secrets set {name} {key}") }),
        None => json!({ "code": "failed", "hint": "add `credentials` to the plugin's manifest" }),
    };
    let (name, servers) = (json!(name), json!(servers));
    format!(
        "{RUNTIME}\nexport default pluginOf({{\n  name: {name},\n  servers: {servers},\n  signIn: {sign_in},\n  \
         operations: {{\n{rows}  }},\n}});\n"
    )
}

pub(crate) fn readme(manifest: &Manifest, omissions: &Omissions) -> String {
    let name = &manifest.name;
    let mut steps = vec!["install .".to_owned()];
    steps.extend(manifest.config.iter().map(|_| format!("config set {name} {SETTING} <url>")));
    steps.extend(manifest.secrets.keys().map(|key| format!("secrets set {name} {key}")));
    steps.extend(manifest.oauth2().map(|_| format!("login {name}")));
    steps.push(format!("{name} --help"));
    let steps: String = steps.iter().flat_map(|step| ["switchboard ", step, "\n"]).collect();
    let mut readme = format!("# {name}\n\nMade by `switchboard plugin from-openapi`.\n\n```sh\n{steps}```\n");
    // Indented as code, so that the description's text is never read as Markdown.
    for (index, omission) in omissions.iter().enumerate() {
        readme += if index == 0 { "\n## What it leaves out of the description\n\n" } else { "\n" };
        readme += &format!("    {}:\n", omission.reason);
        readme.extend(omission.places.iter().flat_map(|place| ["      ", place, "\n"]));
    }
    readme
}

/// A first test for the author to copy, of a command whose arguments can be made up.
pub(crate) fn test(manifest: &Manifest, commands: &[Command]) -> Option<String> {
    let mut candidates = commands.iter().filter(|it| it.operation.method != "HEAD" && !it.server.is_exposed());
    let (command, args) = candidates.find_map(|command| {
        let arguments = &command.arguments;
        let sample = |name: &String| Some((name.clone(), sample(&arguments.properties[name])?));
        let args = Value::from(arguments.required.iter().map(sample).collect::<Option<Map<_, _>>>()?);
        let is_plain = !command.path().contains(|c: char| !c.is_ascii_graphic() || "?*%".contains(c));
        (is_plain && manifest.commands[&command.operation.name].input.validate(&args).is_ok())
            .then_some((command, args))
    })?;
    let segments = command.path().split('/').map(|segment| if segment.contains('{') { "*" } else { segment });
    let route = format!("{} {}{}", command.operation.method, command.server.path, Vec::from_iter(segments).join("/"));
    let (name, route) = (&command.operation.name, json!(route));
    let set_up =
        manifest.config.as_ref().map(|_| format!("  await t.config(\"{SETTING}\", \"https://api.example.com\");\n"));
    let set_up = set_up.unwrap_or_default();
    Some(format!(
        r#"import {{ expect, test }} from "switchboard/test";

test("{name} gives the service's answer, or its error", async (t) => {{
{set_up}  t.fetch({route}, {{ json: {{ id: 1 }} }}, {{ status: 404 }});
  expect(await t.call("{name}", {args})).toEqual({{ id: 1 }});
  await t.fails("{name}", {args}, "not_found");
}});
"#
    ))
}

fn sample(schema: &Value) -> Option<Value> {
    let kind = schema["type"].get(0).unwrap_or(&schema["type"]);
    match text(kind) {
        _ if schema["format"] == "binary" => None,
        "string" => Some(schema["enum"].get(0).cloned().unwrap_or("example".into())),
        "integer" | "number" => Some(1.into()),
        "boolean" => Some(true.into()),
        _ => None,
    }
}
