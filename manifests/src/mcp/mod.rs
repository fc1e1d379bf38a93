//! The MCP server that a plugin declares, and the pins that say which of its tools the operator accepted.

pub(crate) mod check;
pub(crate) mod preview;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Manifest, Schema, Template, fields::Fields};

/// A local server has a `command` and a remote one a `url`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Server {
    /// The program and its arguments. Here and in `env`, `{config.key}` stands for a setting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The user's home folder if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Variables that each hold the secret of the same name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_env: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Template>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Template>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth: Option<Login>,
    /// `None` until the plugin is first enabled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pins: Option<Pins>,
}

/// What a login needs when discovery and dynamic registration are not enough.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Login {
    /// A client that was registered by hand.
    pub client_id: Option<String>,
    pub client_secret: Option<Template>,
    /// A client metadata document, used where the authorization server supports them.
    pub client_metadata_url: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pins {
    /// Saves probing for it again.
    pub era: Era,
    pub resources: bool,
    pub prompts: bool,
    /// By the name of each one's command, which is the tool's own name wherever that is valid.
    pub tools: IndexMap<String, Tool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// Revision 2026-07-28.
    #[default]
    Stateless,
    /// The revisions that begin with `initialize`.
    Handshake,
}

/// The parts of a tool's definition that steer an agent or the gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default)]
    pub input_schema: Schema,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Schema>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub annotations: Value,
}

/// The commands that a server's resources and prompts add beside its tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    ListResources,
    ListResourceTemplates,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

impl Server {
    pub(crate) fn read(fields: &mut Fields) -> Option<Self> {
        let is_local = fields.has("command");
        if is_local == fields.has("url") {
            fields.problem("", "give either `command`, for a local server, or `url`, for a remote one");
        } else if is_local {
            fields.require("command");
        }
        let (others, kind) =
            if is_local { (&["headers", "oauth"][..], "url") } else { (&["cwd", "env", "secretEnv"][..], "command") };
        for key in others {
            if fields.has(key) {
                fields.problem(key, format!("this is only for a server with a `{kind}`"));
            }
        }
        Some(Self {
            command: fields.list("command"),
            cwd: fields.or_default("cwd"),
            env: fields.or_default("env"),
            secret_env: fields.list("secretEnv"),
            url: fields.optional("url"),
            headers: fields.or_default("headers"),
            oauth: fields.or_default("oauth"),
            pins: fields.or_default("pins"),
        })
    }

    /// The keys of the secrets that the operator sets for it.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secret_env.iter().map(String::as_str).chain(self.templates().flat_map(Template::secrets))
    }

    /// Whether `other` declares the same server, whatever is pinned.
    pub fn is_same(&self, other: &Self) -> bool {
        let Self { command, cwd, env, secret_env, url, headers, oauth, pins: _ } = self;
        (command, cwd, env, secret_env) == (&other.command, &other.cwd, &other.env, &other.secret_env)
            && (url, headers, oauth) == (&other.url, &other.headers, &other.oauth)
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        let client_secret = self.oauth.iter().flat_map(|login| &login.client_secret);
        self.url.iter().chain(self.headers.values()).chain(client_secret)
    }
}

impl Login {
    /// The secret that holds the client's registration. No template can name it.
    pub const CLIENT_SECRET: &str = "oauth2.client";
}

impl Pins {
    /// Each extra command with its name, which gives way to a tool's.
    pub fn extras(&self) -> impl Iterator<Item = (String, Extra)> {
        let all = [
            (self.resources, "list-resources", Extra::ListResources),
            (self.resources, "list-resource-templates", Extra::ListResourceTemplates),
            (self.resources, "read-resource", Extra::ReadResource),
            (self.prompts, "list-prompts", Extra::ListPrompts),
            (self.prompts, "get-prompt", Extra::GetPrompt),
        ];
        all.into_iter().filter(|(offered, ..)| *offered).map(|(_, name, extra)| {
            let mut name = name.to_owned();
            while self.tools.contains_key(&name) {
                name.insert_str(0, "mcp-");
            }
            (name, extra)
        })
    }
}

impl Tool {
    pub fn is_read_only(&self) -> bool {
        self.annotations["readOnlyHint"] == true
    }

    /// The parts in which `other` differs, in words.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let parts = [
            ("name", self.name == other.name),
            ("title", self.title == other.title),
            ("description", self.description == other.description),
            ("input schema", self.input_schema == other.input_schema),
            ("output schema", self.output_schema == other.output_schema),
            ("annotations", self.annotations == other.annotations),
        ];
        parts.into_iter().filter(|(_, same)| !same).map(|(part, _)| part).collect()
    }
}

impl Manifest {
    pub fn pins(&self) -> Option<&Pins> {
        self.mcp.as_ref()?.pins.as_ref()
    }

    pub fn pinned_tool(&self, command: &str) -> Option<&Tool> {
        self.pins()?.tools.get(command)
    }
}
