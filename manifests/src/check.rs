//! The checks that a manifest must pass beyond the shape of each field.

use serde_json::json;

use crate::{
    Capability, Command, Credential, HostPattern, Manifest, Package, Problems, Schema, Template, secret::is_key,
    suggest::unknown,
};

/// Entries in each list that the operator has to read in the trust preview.
const MAX_ENTRIES: usize = 256;
const MAX_VERSION_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;

pub(crate) fn manifest(manifest: &Manifest, problems: &mut Problems) {
    if !within_limits(manifest, problems) {
        return;
    }
    if manifest.version.len() > MAX_VERSION_BYTES || semver::Version::parse(&manifest.version).is_err() {
        problems.add("version", "expected a semantic version with three numbers, such as 1.0.0 or 2.1.0-beta.1");
    }
    if manifest.entry_file().is_some_and(|file| !Package::is_safe_path(file) || file == Package::MANIFEST_FILE) {
        problems.add("main", "expected the path of a JavaScript file inside the plugin, such as dist/plugin.js");
    }
    if let Some(config) = &manifest.config {
        object_schema("config", config, problems);
    }
    network(manifest, problems);
    credentials(manifest, problems);
    crate::mcp::check::manifest(manifest, problems);
    for (name, command) in &manifest.commands {
        self::command(name, command, problems);
    }
}

fn within_limits(manifest: &Manifest, problems: &mut Problems) -> bool {
    let credential_hosts = manifest.credentials.iter().map(|credential| credential.hosts.len()).sum();
    let credential_secrets = manifest.credentials.iter().flat_map(Credential::secrets).count();
    let sizes = [
        ("description", manifest.description.len(), MAX_DESCRIPTION_BYTES, "bytes"),
        ("commands", manifest.commands.len(), Manifest::MAX_COMMANDS, "commands"),
        ("network", manifest.network.len(), MAX_ENTRIES, "entries"),
        ("readRequests", manifest.read_requests.len(), MAX_ENTRIES, "entries"),
        ("credentials", credential_hosts, MAX_ENTRIES, "hosts"),
        ("credentials", credential_secrets, MAX_ENTRIES, "secrets"),
        ("secrets", manifest.secrets.len(), MAX_ENTRIES, "entries"),
    ];
    let exceeded = sizes.into_iter().filter(|(_, size, most, _)| size > most);
    exceeded.map(|(field, size, most, unit)| problems.add(field, format!("{size} {unit}; the limit is {most}"))).count()
        == 0
}

fn command(name: &str, command: &Command, problems: &mut Problems) {
    let field = format!("commands.{name}");
    if !Command::is_valid_name(name) {
        problems.add(&field, "a command's name has up to 128 letters, digits, `_`, `-` and `.`, and no `-` first");
    }
    if command.description.len() > MAX_DESCRIPTION_BYTES {
        problems.add(format!("{field}.description"), format!("the limit is {MAX_DESCRIPTION_BYTES} bytes"));
    }
    object_schema(&format!("{field}.input"), &command.input, problems);
    if let Some(Err(inner)) = command.output.as_ref().map(Schema::check) {
        problems.add_under(&format!("{field}.output"), inner);
    }
}

fn object_schema(field: &str, schema: &Schema, problems: &mut Problems) {
    if let Err(inner) = schema.check() {
        problems.add_under(field, inner);
    } else if !schema.describes_an_object() {
        problems.add(field, r#"expected the schema of an object: {"type": "object", "properties": {…}}"#);
    }
}

fn network(manifest: &Manifest, problems: &mut Problems) {
    let mut defaults = json!({});
    manifest.config.iter().for_each(|schema| schema.fill_defaults(&mut defaults));
    for entry in &manifest.network {
        match entry {
            HostPattern::Fixed(endpoint) if endpoint.is_public_suffix() => {
                let why = "is a public suffix, which would cover everybody's sites: name the service's own host";
                problems.add("network", format!("`{}` {why}", endpoint.host));
            }
            HostPattern::Fixed(_) => {}
            HostPattern::Config(key) if defaults.get(key).is_some() => problems.add(
                format!("config.properties.{key}.default"),
                "only the operator may choose this host: remove the default, and list it in `network` instead",
            ),
            HostPattern::Config(key) => setting_exists(manifest, "network", key, problems),
        }
    }
    for request in &manifest.read_requests {
        reachable(manifest, "readRequests", &request.url.host, problems);
    }
}

fn credentials(manifest: &Manifest, problems: &mut Problems) {
    if !manifest.credentials.is_empty() && !manifest.capabilities.contains(&Capability::Secrets) {
        problems.add("capabilities", "add `secrets`, which `credentials` need");
    }
    if manifest.credentials.iter().filter_map(Credential::oauth2).count() > 1 {
        problems.add("credentials", "a plugin has one login: list all of its hosts in one `oauth2` credential");
    }
    for credential in &manifest.credentials {
        let oauth2 = credential.oauth2();
        for host in credential.hosts.iter().chain(oauth2.map(|oauth2| &oauth2.token_url.host)) {
            reachable(manifest, "credentials", host, problems);
        }
        let login_page = oauth2.and_then(|oauth2| oauth2.authorization_url.as_ref()?.host.config_key());
        for key in credential.templates().into_iter().flat_map(Template::config_keys).chain(login_page) {
            setting_exists(manifest, "credentials", key, problems);
        }
    }
    for key in manifest.secrets.keys().filter(|key| !is_key(key)) {
        problems.add(format!("secrets.{key}"), "a secret's key has up to 128 letters, digits, `_` and `-`");
    }
}

/// Reports a host that no `network` entry lets a request reach.
pub(crate) fn reachable(manifest: &Manifest, field: &str, host: &HostPattern, problems: &mut Problems) {
    let covered = manifest.network.iter().any(|entry| match (entry, host) {
        (HostPattern::Fixed(entry), HostPattern::Fixed(host)) => {
            entry.covers_host(host) && (host.port.is_none() || entry.covers_port(host))
        }
        _ => entry == host,
    });
    if !covered {
        problems.add(field, format!("no `network` entry covers `{host}`: add it there"));
    }
}

pub(crate) fn setting_exists(manifest: &Manifest, field: &str, key: &str, problems: &mut Problems) {
    let settings = manifest.config.as_ref().map(Schema::property_names).unwrap_or_default();
    if !settings.contains(&key) {
        problems.add(field, unknown("property of `config`", key, settings));
    }
}
