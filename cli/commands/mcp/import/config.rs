//! Where other programs keep their MCP servers, and the entries in such a file.

use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::Value;
use switchboard_broker::home::io_error;
use switchboard_caps::{Code, Error, Result};

use super::fields;
use crate::commands::{
    agent::{Agent, folder_from, user_home},
    mcp::declaration::usage,
};

/// Claude Code keeps its history in the same file, which can grow large.
const MAX_FILE_BYTES: u64 = 64 << 20;
const CLAUDE_DESKTOP: &str = "claude_desktop_config.json";
/// A project's configs, from its folder.
const IN_PROJECT: [&str; 4] = [".mcp.json", ".codex/config.toml", ".cursor/mcp.json", ".vscode/mcp.json"];
/// Where each program lists servers. VS Code once had them in `settings.json`, under `mcp`.
const LISTS: [&str; 4] = ["/mcpServers", "/mcp_servers", "/servers", "/mcp/servers"];

/// One server in a config.
pub struct Entry {
    pub name: String,
    pub value: Value,
    pub file: PathBuf,
    /// The project that it belongs to, or else the current folder.
    pub workspace: PathBuf,
    /// VS Code's definitions of `${input:…}`.
    pub inputs: Value,
    /// Claude Desktop and Codex pass `${…}` on as it is.
    pub has_placeholders: bool,
    is_switched_off: bool,
}

/// The configs that exist. A project's come first, so that its servers get the plain names.
pub fn known() -> Result<Vec<PathBuf>> {
    let (home, here) = (user_home()?, current_folder()?);
    let applications = match cfg!(target_os = "macos") {
        true => home.join("Library/Application Support"),
        false => folder_from("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")),
    };
    let mut paths = Vec::from(IN_PROJECT.map(|path| here.join(path)));
    paths.extend([
        Agent::Claude.folder_variable().and_then(folder_from).unwrap_or(home).join(".claude.json"),
        applications.join("Claude").join(CLAUDE_DESKTOP),
        Agent::Codex.folder()?.join("config.toml"),
        Agent::Cursor.folder()?.join("mcp.json"),
        Agent::Copilot.folder()?.join("mcp-config.json"),
    ]);
    for user in ["Code/User", "Code - Insiders/User"].map(|edition| applications.join(edition)) {
        let mut profiles: Vec<_> = user.join("profiles").read_dir().into_iter().flatten().flatten().collect();
        profiles.sort_by_key(|profile| profile.file_name());
        paths.extend([user.join("mcp.json"), user.join("settings.json")]);
        paths.extend(profiles.iter().map(|profile| profile.path().join("mcp.json")));
    }
    let mut seen = HashSet::new();
    paths.retain(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)));
    Ok(paths)
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let file = std::path::absolute(path).map_err(io_error("find", path))?;
    let is_toml = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let config = if is_toml { parse_toml(&file) } else { parse_json(&file) }?;
    let inputs = config.get("inputs").or_else(|| config.pointer("/mcp/inputs")).cloned().unwrap_or_default();
    let has_placeholders = !is_toml && !file.ends_with(CLAUDE_DESKTOP);
    let workspace = project_of(&file).map_or_else(current_folder, Ok)?;

    let mut lists: Vec<_> = LISTS.iter().filter_map(|pointer| config.pointer(pointer)).collect();
    // Claude Code's plugins, and many a README, have the servers with nothing around them.
    let is_server = |value: &Value| ["command", "url"].iter().any(|key| value[key].is_string());
    if lists.is_empty() && config.as_object().is_some_and(|all| all.values().all(is_server)) {
        lists.push(&config);
    }
    let mut scopes: Vec<_> = lists.into_iter().map(|list| (list, workspace.clone(), rejected(&file))).collect();
    for (folder, project) in config["projects"].as_object().into_iter().flatten() {
        scopes.push((&project["mcpServers"], folder.into(), vec![project["disabledMcpServers"].clone()]));
    }

    let mut entries = Vec::new();
    for (list, workspace, off) in scopes.into_iter().filter(|(list, ..)| !list.is_null()) {
        let not_a_list = || usage(format!("{}: the servers must be an object, with a name for each", file.display()));
        entries.extend(list.as_object().ok_or_else(not_a_list)?.iter().map(|(name, value)| Entry {
            name: name.clone(),
            value: value.clone(),
            file: file.clone(),
            workspace: workspace.clone(),
            inputs: inputs.clone(),
            has_placeholders,
            is_switched_off: off.iter().filter_map(Value::as_array).flatten().any(|listed| listed == name),
        }));
    }
    Ok(entries)
}

impl Entry {
    pub fn is_disabled(&self) -> bool {
        let says =
            |key: &str, flag: &str| fields::text(&self.value, &[key]).is_ok_and(|it| it.as_deref() == Some(flag));
        self.is_switched_off || says("disabled", "true") || says("enabled", "false")
    }

    pub fn is_switchboard(&self) -> bool {
        let args = self.value["args"].as_array().into_iter().flatten();
        let words: Vec<_> = [&self.value["command"]].into_iter().chain(args).filter_map(Value::as_str).collect();
        words.join(" ").contains("switchboard mcp serve")
    }
}

/// A file's text, without its byte order mark.
pub fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| usage(format!("cannot read {}: {error}", path.display())))? as u64 > MAX_FILE_BYTES {
        let message = format!("{} is past the limit of {} MiB", path.display(), MAX_FILE_BYTES >> 20);
        return Err(Error::new(Code::Limit, message));
    }
    let text = switchboard_manifests::json::text(&bytes);
    text.map(String::from).map_err(|problem| usage(format!("{}: {problem}", path.display())))
}

fn parse_json(path: &Path) -> Result<Value> {
    let parsed = jsonc_parser::parse_to_serde_value::<Option<Value>>(&text(path)?, &Default::default());
    parsed.map(Option::unwrap_or_default).map_err(|why| usage(format!("{} is not valid JSON: {why}", path.display())))
}

fn parse_toml(path: &Path) -> Result<Value> {
    let text = text(path)?;
    // The error's own display would quote the line, which may hold a token.
    toml::from_str(&text).map_err(|error: toml::de::Error| {
        let line = text.as_bytes()[..error.span().map_or(0, |span| span.start)].split(|byte| *byte == b'\n').count();
        usage(format!("{} is not valid TOML: {} on line {line}", path.display(), error.message().trim()))
    })
}

/// The folder of a project's config. Cursor's and Codex's own configs only look like the home folder's.
fn project_of(file: &Path) -> Option<PathBuf> {
    let relative = IN_PROJECT.iter().map(Path::new).find(|relative| file.ends_with(relative))?;
    let folder = file.ancestors().nth(relative.components().count())?;
    (user_home().ok()? != folder).then(|| folder.into())
}

/// The lists of servers in a `.mcp.json` that Claude Code's settings beside it turn down.
fn rejected(file: &Path) -> Vec<Value> {
    let settings = [".claude/settings.json", ".claude/settings.local.json"].map(|path| file.with_file_name(path));
    let readable = settings.iter().filter(|_| file.ends_with(".mcp.json")).filter_map(|path| parse_json(path).ok());
    readable.map(|settings| settings["disabledMcpjsonServers"].clone()).collect()
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(io_error("find", Path::new("the current folder")))
}
