//! A server as a person gives it, turned into a package and the secrets that must stay out of it.
//!
//! Any caller can read a manifest, so a credential goes to the secret store instead.

use std::{collections::BTreeMap, path::Path};

use serde_json::json;
use switchboard_caps::{Code, Error, Result, Secret, operator::Source};
use switchboard_manifests::{
    AddressClass, Capability, Endpoint, Name, Package, Template, is_key,
    mcp::{Login, Server},
};
use url::Url;

use super::credential::{has_password, is_credential, is_in_argument, is_loader};

#[derive(Clone)]
pub struct Declaration {
    pub name: Name,
    /// More entries for the manifest's `network` list.
    pub network: Vec<String>,
    /// To be stored once it is installed.
    pub secrets: BTreeMap<String, Secret>,
    server: Server,
}

impl Declaration {
    /// A server that will run in `cwd`, or else in the current folder, with the current PATH.
    pub fn local(name: Name, command: Vec<String>, cwd: Option<&Path>) -> Result<Self> {
        let folder = cwd.unwrap_or(Path::new("."));
        let cwd =
            folder.canonicalize().ok().filter(|path| path.is_dir()).and_then(|path| path.to_str().map(Into::into));
        let cwd =
            cwd.ok_or_else(|| usage(format!("the server cannot run in {}: it is no folder", folder.display())))?;
        let env = std::env::var("PATH").into_iter().map(|path| ("PATH".into(), path)).collect();
        let server = Server { command, cwd: Some(cwd), env, ..Server::default() };
        Ok(Self { name, network: Vec::new(), secrets: BTreeMap::new(), server })
    }

    /// `{key}` in the URL's path or query stands for a secret.
    pub fn remote(name: Name, text: &str) -> Result<Self> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let url = Url::parse(text).ok().filter(is_web);
        let Some((host, url)) = url.and_then(|url| Some((Endpoint::of(&url)?, url))) else {
            return Err(usage("the server's URL must begin with https:// or http:// and a host"));
        };
        if url.authority().contains('@') {
            return Err(usage("the URL holds a user name or password").hint("give them in an Authorization header"));
        }
        // A server on this machine usually has its login on another port, under any name for loopback.
        let entry = if host.class() == Some(AddressClass::Loopback) { "localhost".into() } else { host.to_string() };
        let mut declaration = Self { name, network: vec![entry], secrets: BTreeMap::new(), server: Server::default() };

        let path = url.path().split('/').map(|segment| declaration.url_part("url", segment)).collect::<Vec<_>>();
        let mut template = format!("{}://{}{}", url.scheme(), url.authority(), path.join("/"));
        for (index, pair) in url.query().into_iter().flat_map(|query| query.split('&')).enumerate() {
            template.push(if index == 0 { '?' } else { '&' });
            template += &match pair.split_once('=') {
                Some((key, value)) => format!("{key}={}", declaration.url_part(key, value)),
                None => declaration.url_part("url", pair),
            };
        }
        declaration.server.url = Some(template.parse().map_err(|why| usage(format!("the server's URL: {why}")))?);
        Ok(declaration)
    }

    pub fn variable(&mut self, name: &str, value: &str) -> Result<()> {
        if is_loader(name) && has_password(value) {
            return Err(usage(format!("{name} holds a password, and cannot be hidden: it says which code runs"))
                .hint(format!("if you trust its value, export it and use `mcp add --secret-env {name}`")));
        }
        if is_credential(name, value) && is_key(name) && !is_loader(name) {
            self.secret_variable(name, Some(value.into()));
        } else {
            self.server.env.insert(name.into(), value.into());
        }
        Ok(())
    }

    /// Without a value, the operator sets the secret of that name later.
    pub fn secret_variable(&mut self, name: &str, value: Option<String>) {
        self.server.env.remove(name);
        self.server.secret_env.retain(|other| other != name);
        self.server.secret_env.push(name.into());
        self.secrets.extend(value.filter(|value| !value.is_empty()).map(|value| (name.into(), Secret::new(value))));
    }

    /// `{key}` in the value stands for a secret, and a value that is a credential becomes one.
    pub fn header(&mut self, name: &str, value: &str) -> Result<()> {
        let value = value.trim();
        if value.is_empty() || value.contains(char::is_control) {
            return Err(usage(format!("the header {name} needs a value, on one line")));
        }
        let can_stay = |template: &Template| template.secrets().next().is_some() || !is_credential(name, value);
        // Other braces have no place in a template, so a value with them is stored too.
        let template = value.parse().ok().filter(can_stay).unwrap_or_else(|| {
            // On its own, the token is masked wherever a server repeats it.
            let scheme = ["Bearer ", "Basic "].into_iter().find(|scheme| value.starts_with(scheme)).unwrap_or("");
            let place = self.keep(name, value[scheme.len()..].trim());
            format!("{scheme}{place}").parse().expect("a scheme and a key make a template")
        });
        self.server.headers.insert(name.into(), template);
        Ok(())
    }

    pub fn login(&mut self, login: Login) {
        self.server.oauth = Some(login).filter(|login| *login != Login::default());
    }

    /// Whether `other` is the same server with the same secrets, whatever it is named.
    pub fn is_same(&self, other: &Self) -> bool {
        self.server == other.server && self.secrets == other.secrets
    }

    pub fn url_secrets(&self) -> impl Iterator<Item = &str> {
        self.server.url.iter().flat_map(Template::secrets)
    }

    /// The program, if it is nowhere on the PATH that the server will have.
    pub fn missing_program(&self) -> Option<&str> {
        let (program, cwd) = (self.server.command.first()?, Path::new(self.server.cwd.as_ref()?));
        let path = if program.contains('/') { "." } else { self.server.env.get("PATH")? };
        let is_found = std::env::split_paths(path).any(|folder| cwd.join(folder).join(program).is_file());
        (!is_found).then_some(program)
    }

    /// The position of the first argument that seems to hold a credential, counted from 1.
    pub fn exposed_argument(&self) -> Option<usize> {
        self.server.command.windows(2).position(|pair| is_in_argument(&pair[0], &pair[1])).map(|index| index + 1)
    }

    /// What makes a later server of this name the same one, which may keep its secrets and policy.
    pub fn source(&self) -> Source {
        let command = || shlex::try_join(self.server.command.iter().map(String::as_str)).unwrap_or_default();
        let place = self.server.url.as_ref().map_or_else(command, Template::to_string);
        // The same command is another program in another folder.
        let folder = self.server.cwd.as_ref().map(|cwd| format!(" in {cwd:?}")).unwrap_or_default();
        Source::Generated(format!("the MCP server `{place}`{folder}"))
    }

    pub fn package(&self) -> Package {
        let Self { name, network, server, .. } = self;
        let description = match (&server.url, &server.cwd) {
            (Some(url), _) => format!("The MCP server at {url}"),
            (None, folder) => format!("A local MCP server, which runs in {}", folder.as_deref().unwrap_or("~")),
        };
        let has_secrets = server.url.is_some() || server.secrets().next().is_some();
        let capabilities: Vec<_> =
            [Capability::Mcp].into_iter().chain(has_secrets.then_some(Capability::Secrets)).collect();
        let manifest = json!({
            "name": name,
            "version": "1.0.0",
            "description": description,
            "capabilities": capabilities,
            "network": network,
            "mcp": server,
        });
        Package { files: [(Package::MANIFEST_FILE.into(), manifest.to_string().into())].into() }
    }

    /// A segment of the path or a value of the query, as it will stand in the manifest.
    fn url_part(&mut self, name: &str, encoded: &str) -> String {
        let plain = percent_encoding::percent_decode_str(encoded).decode_utf8_lossy();
        match plain.strip_prefix('{').and_then(|inside| inside.strip_suffix('}')) {
            Some(key) if is_key(key) => plain.into_owned(),
            _ if is_credential(name, &plain) => self.keep(name, &plain),
            _ => encoded.replace('{', "%7B").replace('}', "%7D"),
        }
    }

    /// Sets a value aside for the secret store, and gives the `{key}` that stands for it.
    fn keep(&mut self, name: &str, value: &str) -> String {
        let stem: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).collect();
        let stem = Some(stem.to_lowercase()).filter(|stem| is_key(stem)).unwrap_or_else(|| "key".into());
        let mut keys = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let key = keys.find(|key| !self.secrets.contains_key(key)).expect("numbers do not run out");
        self.secrets.insert(key.clone(), Secret::new(value));
        format!("{{{key}}}")
    }
}

pub fn usage(message: impl Into<String>) -> Error {
    Error::new(Code::Usage, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_all_but_its_keys() {
        let split = |url: &str| {
            let declaration = Declaration::remote("s".parse().unwrap(), url).unwrap();
            (declaration.server.url.unwrap().to_string(), declaration.secrets.len())
        };
        assert_eq!(split("https://a.example/v1/mcp?x=%20&flag"), ("https://a.example/v1/mcp?x=%20&flag".into(), 0));
        assert_eq!(split("https://a.example/{id}?key={k}"), ("https://a.example/{id}?key={k}".into(), 0));
        let both = split("https://a.example/s/4f9a8b7c6d5e4f3a2b1c0d/mcp?apiKey=abcd");
        assert_eq!(both, ("https://a.example/s/{url}/mcp?apiKey={apikey}".into(), 2));
    }
}
