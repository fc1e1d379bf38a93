//! The checks of a manifest's `mcp` field.

use url::Url;

use super::Server;
use crate::{
    Capability, Endpoint, HostPattern, Manifest, Problems, Template, check, credential::is_attachable_header,
    secret::is_key,
};

/// Headers that the protocol sets itself, beside all that begin with `mcp-`.
const PROTOCOL_HEADERS: [&str; 3] = ["accept", "content-type", "last-event-id"];

pub(crate) fn manifest(manifest: &Manifest, problems: &mut Problems) {
    let declares = |capability| manifest.capabilities.contains(&capability);
    let Some(server) = &manifest.mcp else {
        if declares(Capability::Mcp) {
            problems.add("mcp", "the `mcp` capability needs this field, to say which server it reaches");
        }
        return;
    };
    if !declares(Capability::Mcp) {
        problems.add("capabilities", "add `mcp`, which the `mcp` field needs");
    }
    if (server.url.is_some() || server.secrets().next().is_some()) && !declares(Capability::Secrets) {
        problems.add("capabilities", "add `secrets`, which a remote server or a server's secrets need");
    }
    for key in server.templates().flat_map(Template::config_keys) {
        check::setting_exists(manifest, "mcp", key, problems);
    }
    check_local(server, problems);
    check_remote(manifest, server, problems);
    if manifest.entry_file().is_none() {
        check_commands(manifest, problems);
    }
}

fn check_local(server: &Server, problems: &mut Problems) {
    if server.command.first().is_some_and(String::is_empty) {
        problems.add("mcp.command", "it must begin with a program");
    }
    if server.cwd.as_ref().is_some_and(|cwd| !cwd.starts_with('/')) {
        problems.add("mcp.cwd", "expected an absolute path");
    }
    if server.command.iter().chain(&server.cwd).chain(server.env.values()).any(|text| text.contains('\0')) {
        problems.add("mcp", "a command, folder or variable cannot hold a NUL character");
    }
    for name in server.env.keys().filter(|name| name.is_empty() || name.contains(['=', '\0'])) {
        problems.add("mcp.env", format!("{name:?} cannot be the name of a variable"));
    }
    for name in server.secret_env.iter().filter(|name| !is_key(name) || server.env.contains_key(*name)) {
        problems.add("mcp.secretEnv", format!("{name:?} must be a name such as API_TOKEN, and not also in `env`"));
    }
}

fn check_remote(manifest: &Manifest, server: &Server, problems: &mut Problems) {
    for name in server.headers.keys() {
        let lower = name.to_ascii_lowercase();
        if !is_attachable_header(name) || lower.starts_with("mcp-") || PROTOCOL_HEADERS.contains(&lower.as_str()) {
            problems.add("mcp.headers", format!("{name:?} is no header's name, or one that the protocol sets itself"));
        }
    }
    if server.oauth.as_ref().is_some_and(|login| login.client_secret.is_some() && login.client_id.is_none()) {
        problems.add("mcp.oauth", "a `clientSecret` needs its `clientId`");
    }
    if server.url.is_some() && manifest.oauth2().is_some() {
        problems.add("credentials", "a plugin has one login, and this one's is its remote server's");
    }
    // A URL with a setting in it is checked when it is used.
    let Some(Ok(text)) = server.url.as_ref().map(|url| url.render(&Default::default(), |_| Some("secret"))) else {
        return;
    };
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
    match Url::parse(&text).ok().filter(is_plain).as_ref().and_then(Endpoint::of) {
        Some(host) => check::reachable(manifest, "mcp.url", &HostPattern::Fixed(host), problems),
        None => problems.add("mcp.url", "expected an http or https URL with no user name or password"),
    }
}

/// Without JavaScript, a command can only be what is pinned.
fn check_commands(manifest: &Manifest, problems: &mut Problems) {
    for (name, command) in &manifest.commands {
        let is_extra = || manifest.pins().is_some_and(|pins| pins.extras().any(|(extra, _)| extra == *name));
        let problem = match manifest.pinned_tool(name) {
            Some(tool) if !command.write && !tool.is_read_only() => "only a tool with `readOnlyHint: true` is a read",
            None if !is_extra() => "the server's tools become the commands: leave it out, or name JavaScript in `main`",
            _ => continue,
        };
        problems.add(format!("commands.{name}"), problem);
    }
}
