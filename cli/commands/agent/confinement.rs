//! The settings that let each agent reach the socket and keep it out of the state directory, as far as it has any.

use serde::Serialize;
use serde_json::{Map, Value, json};
use switchboard_broker::home::Home;
use switchboard_caps::Result;

use super::{Agent, folder_from};
use crate::{daemon, output};

const IS_MACOS: bool = cfg!(target_os = "macos");

#[derive(Serialize)]
pub struct Advice {
    pub file: String,
    pub text: String,
    /// Whether the agent has a setting that keeps it out of the state directory.
    pub confines: bool,
    pub notes: Vec<String>,
}

/// What the settings are made of.
struct Places {
    state: String,
    socket: String,
    program: String,
    variables: Map<String, Value>,
}

impl Advice {
    pub fn new(agent: Agent, home: &Home) -> Result<Self> {
        let (state, socket) = (home.dir().display().to_string(), home.socket().display().to_string());
        let mut variables = Map::from_iter([("SWITCHBOARD_CALLER".into(), output::word(&agent).into())]);
        // An agent that is started from the desktop has none of this shell's variables.
        if ["SWITCHBOARD_HOME", "SWITCHBOARD_SOCKET", "XDG_STATE_HOME"].into_iter().any(|it| folder_from(it).is_some())
        {
            variables.insert("SWITCHBOARD_HOME".into(), state.as_str().into());
            variables.insert("SWITCHBOARD_SOCKET".into(), socket.as_str().into());
        }
        let places = Places { state, socket, program: daemon::program()?.display().to_string(), variables };
        let (file, (text, mut notes)) = match agent {
            Agent::Claude => ("settings.json", claude(&places)),
            Agent::Codex => ("config.toml", codex(&places)),
            Agent::Copilot => ("mcp-config.json", unconfined(agent, &places)),
            Agent::Cursor => ("mcp.json", unconfined(agent, &places)),
            Agent::Gemini => ("settings.json", unconfined(agent, &places)),
        };
        let confines = matches!(agent, Agent::Claude | Agent::Codex);
        notes.push(
            "These settings have not been tried against the live agent. Run `switchboard daemon start`, which a \
             confined agent cannot, and have the agent run `switchboard whoami`: it must not say operator."
                .into(),
        );
        Ok(Self { file: agent.folder()?.join(file).display().to_string(), text, confines, notes })
    }
}

fn claude(Places { state, socket, variables, .. }: &Places) -> (String, Vec<String>) {
    // A rule is a gitignore pattern, and two slashes make it absolute.
    let escape = |c: char| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c]);
    let pattern: String = state.chars().flat_map(escape).collect();
    let settings = json!({
        "env": variables,
        "permissions": { "deny": [format!("Read(/{pattern}/**)"), format!("Edit(/{pattern}/**)")] },
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "filesystem": { "denyRead": [state], "denyWrite": [state] },
            "network": if IS_MACOS { json!({ "allowUnixSockets": [socket] }) } else { json!({ "allowAllUnixSockets": true }) },
        },
    });
    let mut notes = vec![
        "The sandbox covers shell commands, and the two rules cover the file tools. Hooks, MCP servers and \
         `excludedCommands` run outside both."
            .to_owned(),
    ];
    if !IS_MACOS {
        notes.push(
            "On Linux this sandbox cannot allow one socket alone, and others, such as Docker's or the session bus, \
             lead out of it. If you have those, leave out `network` and use MCP instead: \
             `claude mcp add --scope user switchboard -- switchboard mcp serve`."
                .into(),
        );
    }
    (format!("{settings:#}"), notes)
}

fn codex(Places { state, socket, program, variables }: &Places) -> (String, Vec<String>) {
    // A JSON string is a TOML string too.
    let [state, socket, program] = [state, socket, program].map(|text| json!(text));
    let variables: Vec<_> = variables.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let variables = variables.join("\n");
    let mut tables = vec![
        "default_permissions = \"switchboard\"".to_owned(),
        "[permissions.switchboard]\nextends = \":workspace\"".to_owned(),
        format!("[permissions.switchboard.filesystem]\n{state} = \"deny\""),
        format!("[shell_environment_policy.set]\n{variables}"),
        format!("[mcp_servers.switchboard]\ncommand = {program}\nargs = [\"mcp\", \"serve\", \"--compact\"]"),
        format!("[mcp_servers.switchboard.env]\n{variables}"),
    ];
    let reach = if IS_MACOS {
        tables.push("[features]\nnetwork_proxy = true".into());
        tables.push("[permissions.switchboard.network]\nenabled = true".into());
        tables.push(format!("[permissions.switchboard.network.unix_sockets]\n{socket} = \"allow\""));
        "Keep `network_proxy` on: without it, `enabled = true` opens the whole network. Some versions are reported to \
         ignore `unix_sockets`; the MCP server runs outside the sandbox, and works without it."
    } else {
        "On Linux this sandbox blocks every unix socket unless the whole network is open, so the CLI will exit 6 \
         there. The MCP server runs outside the sandbox, and gives Codex the same commands."
    };
    let profile = "`default_permissions` goes above every table. Remove any `sandbox_mode`, which overrides it. A command \
                   that you let run outside the sandbox has your rights.";
    (tables.join("\n\n"), vec![reach.into(), profile.into()])
}

fn unconfined(agent: Agent, Places { state, socket, program, variables }: &Places) -> (String, Vec<String>) {
    let server = json!({ "command": program, "args": ["mcp", "serve", "--compact"], "env": variables });
    let notes = vec![
        format!(
            "This does not confine it. Switchboard knows no setting of this agent's that denies {state} and allows \
             {socket}, and an agent that can write that folder is an operator. Run it in a container or sandbox that \
             has the socket alone, or give it no shell and no file tools."
        ),
        format!("To label its calls from a shell, start it with SWITCHBOARD_CALLER={}.", output::word(&agent)),
    ];
    (format!("{:#}", json!({ "mcpServers": { "switchboard": server } })), notes)
}
