//! A description's security schemes as the manifest's `credentials`.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use switchboard_manifests::{UrlPattern, text::clip};

use crate::{
    Omissions, Options, Result,
    command::Command,
    document::{Document, items, members, text},
    operation::Names,
};

/// The schemes that one request carries together.
type Way<'a> = Vec<&'a str>;

/// The one way in which the plugin signs in, since a credential goes with every request to its hosts.
#[derive(Default)]
pub(crate) struct Security {
    pub credentials: Vec<Value>,
    pub secrets: Map<String, Value>,
    /// The host of the token endpoint.
    pub login_host: Option<String>,
    /// Each location and name that a credential fills.
    filled: Vec<(String, String)>,
    keys: Names,
}

impl Security {
    pub fn choose(
        document: &Document,
        commands: &[Command],
        options: &Options,
        omissions: &mut Omissions,
    ) -> Result<Self> {
        let schemes = &document.root["components"]["securitySchemes"];
        let (way, mut security) = match options.auth.as_deref() {
            Some(name) if schemes.get(name).is_some() => {
                let way = ways(document, commands).into_iter().find(|way| way.contains(&name)).unwrap_or(vec![name]);
                let security = Self::of(document, commands, &way);
                (way, security.map_err(|why| format!("--auth {name} cannot be used, because {why}"))?)
            }
            Some("none") => return Ok(Self::default()),
            Some("bearer") => {
                let mut security = Self::default();
                security.add(&json!({ "type": "http", "scheme": "bearer" }), IndexSet::new())?;
                (Way::new(), security)
            }
            Some(other) => {
                let known: String = members(schemes).flat_map(|(name, _)| [name, ", "]).collect();
                return Err(format!("there is no security scheme `{other}`: --auth takes {known}bearer or none"));
            }
            None => Self::best(document, commands, omissions),
        };

        let (mut hosts, mut optional) = (IndexSet::new(), false);
        for command in commands {
            let is_open = accepts(document, command, &[]);
            optional |= is_open;
            if !is_open && !accepts(document, command, &way) && options.auth.as_deref() != Some("bearer") {
                omissions.add("it needs other credentials than the plugin sends", &command.operation.name);
            }
            // An operation on a server of its own, which asks for none of these credentials, gets none.
            let asks = requirements(document, command).iter().any(|it| way.iter().any(|name| it.get(name).is_some()));
            if asks || way.is_empty() {
                hosts.insert(command.server.host());
            }
            if command.server.is_exposed() && !security.credentials.is_empty() {
                let why = "credentials never travel over plain HTTP, so give --server an https URL";
                omissions.add(why, command.server.host());
            }
        }
        if hosts.is_empty() {
            hosts.extend(commands.first().map(|command| command.server.host()));
        }
        for credential in &mut security.credentials {
            (credential["hosts"], credential["optional"]) = (json!(hosts), optional.into());
        }
        Ok(security)
    }

    pub fn attaches(&self, location: &str, name: &str) -> bool {
        let is_same = |own: &str| own == name || (location == "header" && own.eq_ignore_ascii_case(name));
        self.filled.iter().any(|(own_location, own)| own_location == location && is_same(own))
    }

    /// The usable way that most operations accept. A token wins a tie, since OAuth needs a registered client.
    fn best<'a>(document: &'a Document, commands: &[Command<'a>], omissions: &mut Omissions) -> (Way<'a>, Self) {
        let ways = ways(document, commands);
        if ways.is_empty() {
            omissions.add("it has no security scheme, and --auth bearer adds a token", "no credentials are sent");
        }
        let mut usable = Vec::new();
        for way in ways {
            match Self::of(document, commands, &way) {
                Ok(security) => usable.push((way, security)),
                Err(why) => omissions.add(format!("a security scheme cannot be used, because {why}"), way.join(" + ")),
            }
        }
        usable.sort_by_cached_key(|(way, security)| {
            let served = commands.iter().filter(|command| accepts(document, command, way)).count();
            (Reverse(served), security.login_host.is_some())
        });
        for (way, _) in usable.iter().skip(1) {
            omissions.add("this security scheme is not used, unless --auth names it", way.join(" + "));
        }
        usable.into_iter().next().unwrap_or_default()
    }

    fn of(document: &Document, commands: &[Command], way: &[&str]) -> Result<Self> {
        let mut security = Self::default();
        for name in way {
            let scheme = document.resolve(&document.root["components"]["securitySchemes"][name])?;
            let asked = commands.iter().flat_map(|command| requirements(document, command));
            security.add(scheme, asked.flat_map(|requirement| items(&requirement[name])).map(text).collect())?;
        }
        Ok(security)
    }

    fn add(&mut self, scheme: &Value, scopes: IndexSet<&str>) -> Result<()> {
        let (kind, name) = (text(&scheme["type"]), text(&scheme["name"]));
        let detail = text(&scheme[if kind == "http" { "scheme" } else { "in" }]).to_lowercase();
        let mut secret = |key: &str, what: &str| {
            let key = self.keys.claim(key.into());
            let description = format!("{what}. {}", clip(text(&scheme["description"]), 300));
            self.secrets.insert(key.clone(), json!({ "description": description.trim_end_matches(['.', ' ']) }));
            format!("{{{key}}}")
        };
        let credential = match (kind, detail.as_str()) {
            ("http", "bearer") => {
                json!({ "header": "Authorization", "value": format!("Bearer {}", secret("token", "A bearer token")) })
            }
            ("http", "basic") => json!({
                "basic": {
                    "username": secret("username", "The user name"),
                    "password": secret("password", "The password"),
                },
            }),
            ("apiKey", "header") => {
                json!({ "header": name, "value": secret("token", &format!("The whole value of the {name} header")) })
            }
            ("apiKey", "query") => json!({ "query": name, "value": secret("token", "An API key") }),
            ("apiKey", "cookie") => {
                json!({ "header": "Cookie", "value": format!("{name}={}", secret("token", "The cookie's value")) })
            }
            ("oauth2", _) => {
                let flows = ["authorizationCode", "clientCredentials"].into_iter();
                let mut flows = flows.filter_map(|name| Some((name, scheme["flows"].get(name)?)));
                let (name, flow) = flows.next().ok_or("OAuth's implicit and password flows are not supported")?;
                let url =
                    |key| text(&flow[key]).parse::<UrlPattern>().map_err(|_| format!("its {key} is not a full URL"));
                let mut oauth2 = json!({
                    "flow": name,
                    "tokenUrl": url("tokenUrl")?,
                    "clientId": secret("client-id", "The OAuth client's id"),
                    "clientSecret": secret("client-secret", "The OAuth client's secret"),
                    "scopes": scopes,
                });
                if name == "authorizationCode" {
                    oauth2["authorizationUrl"] = json!(url("authorizationUrl")?);
                }
                self.login_host = Some(url("tokenUrl")?.host.to_string());
                json!({ "oauth2": oauth2 })
            }
            ("", _) => return Err("it is not defined".into()),
            _ => return Err(format!("`{}` is not supported", format!("{kind} {detail}").trim_end())),
        };
        let (location, name) = match credential["query"].as_str() {
            Some(name) => ("query", name),
            None => ("header", credential["header"].as_str().unwrap_or("Authorization")),
        };
        if self.attaches(location, name) {
            return Err(format!("two credentials would both set {name}"));
        }
        self.filled.push((location.into(), name.into()));
        self.filled.extend((detail == "cookie").then(|| (detail, text(&scheme["name"]).into())));
        self.credentials.push(credential);
        Ok(())
    }
}

/// An operation accepts any one of these. None at all means that it is open.
fn requirements<'a>(document: &'a Document, command: &Command<'a>) -> &'a [Value] {
    items(command.operation.object.get("security").unwrap_or(&document.root["security"]))
}

fn accepts(document: &Document, command: &Command, way: &[&str]) -> bool {
    let requirements = requirements(document, command);
    requirements.is_empty() || requirements.iter().any(|it| members(it).all(|(name, _)| way.contains(&name)))
}

/// The ways that operations ask for, the commonest first. Where none asks, each scheme alone.
fn ways<'a>(document: &'a Document, commands: &[Command<'a>]) -> Vec<Way<'a>> {
    /// Each is held against every operation.
    const MAX_WAYS: usize = 32;
    let mut counts: IndexMap<Way, usize> = IndexMap::new();
    for requirement in commands.iter().flat_map(|command| requirements(document, command)) {
        *counts.entry(members(requirement).map(|(name, _)| name).collect()).or_default() += 1;
    }
    counts.shift_remove(&Way::new());
    if counts.is_empty() {
        counts.extend(members(&document.root["components"]["securitySchemes"]).map(|(name, _)| (vec![name], 0)));
    }
    counts.sorted_by(|_, first, _, second| second.cmp(first)).map(|(way, _)| way).take(MAX_WAYS).collect()
}
