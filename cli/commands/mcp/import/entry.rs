//! One entry as a declaration. The programs' field names do not clash, so one reader takes them all.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::Value;
use switchboard_caps::{Code, Error, Result, Secret, text::listed};
use switchboard_manifests::{Name, is_key, mcp::Login};

use super::{
    arguments,
    config::Entry,
    fields::{env_file, list, pairs, text},
    placeholders::{Piece, Placeholders, Text, is_blank, key_for},
};
use crate::commands::{
    agent::user_home,
    mcp::{
        credential::{is_credential, is_loader, names_one},
        declaration::{Declaration, usage},
    },
};

/// Limits and helpers of the other program's that the plugin will not have.
const NOT_CARRIED_OVER: [(&str, &str); 5] = [
    ("enabled_tools", "after `enable`, limit its tools with `switchboard policy only`"),
    ("disabled_tools", "after `enable`, refuse those tools with `switchboard policy disable`"),
    ("disabledTools", "after `enable`, refuse those tools with `switchboard policy disable`"),
    ("sandboxEnabled", "here the server runs in no sandbox"),
    ("headersHelper", "give the headers with `mcp add --header`, or use `switchboard login`"),
];

pub struct Imported {
    pub declaration: Declaration,
    /// For the preview.
    pub warnings: Vec<String>,
}

struct Reader<'a> {
    entry: &'a Entry,
    placeholders: Placeholders<'a>,
    warnings: Vec<String>,
}

pub fn declare(entry: &Entry, name: Name) -> Result<Imported> {
    let value = &entry.value;
    let kind = text(value, &["type"])?.unwrap_or_default().to_lowercase();
    if kind == "sse" || kind == "ws" {
        return Err(Error::new(Code::Unsupported, format!("Switchboard does not speak its `{kind}` transport"))
            .hint("if the server has a Streamable HTTP endpoint too, often at /mcp, give that to `mcp add --url`"));
    }
    let mut reader = Reader { entry, placeholders: Placeholders::new(entry), warnings: Vec::new() };
    let declaration = match (text(value, &["command"])?, text(value, &["url", "serverUrl", "httpUrl"])?) {
        (Some(_), Some(_)) if kind.is_empty() => return Err(usage("it has both a `command` and a `url`")),
        (Some(command), url) if url.is_none() || !kind.contains("http") => reader.local(name, command.trim())?,
        (_, Some(url)) => reader.remote(name, url.trim())?,
        (_, None) => return Err(usage("it has neither a `command` nor a `url`")),
    };
    let Reader { placeholders: Placeholders { taken, .. }, mut warnings, .. } = reader;
    if !taken.is_empty() {
        warnings.push(format!("It is given these variables of this shell's: {}", listed(taken)));
    }
    for (field, advice) in NOT_CARRIED_OVER.iter().filter(|(field, _)| value.get(field).is_some_and(|it| it != false)) {
        warnings.push(format!("Its `{field}` is not carried over: {advice}"));
    }
    Ok(Imported { declaration, warnings })
}

impl Reader<'_> {
    fn local(&mut self, name: Name, command: &str) -> Result<Declaration> {
        let value = &self.entry.value;
        let cwd = self.path("cwd")?.unwrap_or_else(|| self.entry.workspace.clone());
        let mut words = list(&value["args"], "args")?;
        // Cursor takes a whole command line here. A path with a space in it is not one.
        let is_line = command.contains(' ') && !cwd.join(self.program(command).unwrap_or_default()).is_file();
        let line = shlex::split(command).filter(|line| is_line && words.is_empty() && !line.is_empty());
        words.splice(0..0, line.unwrap_or_else(|| vec![command.into()]));
        let program = self.program(&words[0])?;
        let has_arguments = program.contains(" -") || (program.contains(' ') && !program.starts_with('/'));
        if program.contains('=') || (is_line && has_arguments) {
            return Err(usage("`command` must be the program alone").hint("put the rest in `args` and `env`"));
        }
        let given = words[1..].iter().map(|word| self.placeholders.expand_argument(word)).collect::<Result<_>>()?;
        let cleaned = arguments::clean(program, given)?;

        let mut declaration = Declaration::local(name, cleaned.command, Some(&cwd))?;
        for (name, value) in self.variables()? {
            let whole = value.whole();
            if is_loader(&name) || (value.secrets().next().is_none() && !is_credential(&name, &value.template())) {
                declaration.variable(&name, &value.known(&name)?)?;
                continue;
            }
            if !is_key(&name) {
                return Err(usage(format!(
                    "the variable {name:?} holds a credential, and no secret can have that name"
                )));
            }
            if whole.is_none() && value.0.len() > 1 {
                self.warnings
                    .push(format!("The secret {name} is the variable's whole value, not only its placeholder"));
            }
            declaration.secret_variable(&name, whole.filter(|whole| !is_blank(whole)));
        }
        cleaned.secrets.into_iter().for_each(|(name, value)| declaration.secret_variable(&name, value));
        Ok(declaration)
    }

    /// Later ones win.
    fn variables(&mut self) -> Result<IndexMap<String, Text>> {
        let (value, mut variables) = (&self.entry.value, IndexMap::new());
        for forwarded in value["env_vars"].as_array().into_iter().flatten() {
            let name = forwarded.as_str().or(forwarded["name"].as_str());
            let name = name.ok_or_else(|| usage("`env_vars` must list names"))?;
            // Codex passes on those that are set, so only a credential is missed.
            if std::env::var_os(name).is_some() || names_one(name) {
                variables.insert(name.into(), Text(vec![self.placeholders.variable(name)]));
            }
        }
        if let Some(path) = self.path("envFile")? {
            variables.extend(env_file(&path)?.into_iter().map(|(name, value)| (name, Text::plain(value))));
            self.warnings.push(format!("It is given the variables that {} has now", path.display()));
        }
        for (name, value) in pairs(value, "env")? {
            variables.insert(name, self.placeholders.expand_variable(&value)?);
        }
        Ok(variables)
    }

    fn remote(&mut self, name: Name, url: &str) -> Result<Declaration> {
        let mut url = self.placeholders.expand(url)?;
        // A variable that holds the start of the URL is taken apart like any other URL.
        if let Some(Piece::Secret { value: Some(start), .. }) = url.0.first() {
            url.0[0] = Piece::Plain(start.clone());
        }
        let template = url.template();
        let declared = Declaration::remote(name, &template);
        let has_place = |key: &str| declared.as_ref().is_ok_and(|it| it.url_secrets().any(|placed| placed == key));
        if url.secrets().any(|(key, _)| !has_place(key)) {
            url.known("url")?;
        }
        let mut declaration = declared?;
        for (key, value) in url.secrets() {
            declaration.secrets.extend(value.clone().map(|value| (key.clone(), Secret::new(value))));
        }
        if template.trim_end_matches('/').ends_with("/sse") {
            self.warnings
                .push("Its URL suggests the older HTTP+SSE transport, which Switchboard does not speak".into());
        }

        for (name, value) in self.headers()? {
            let is_protocols = ["accept", "content-type"].contains(&name.to_lowercase().as_str());
            match value.whole() {
                _ if is_protocols => {}
                Some(whole) if whole.trim().is_empty() => {}
                Some(whole) if is_blank(&whole) => {
                    let scheme = if whole.starts_with("Bearer ") { "Bearer " } else { "" };
                    declaration.header(&name, &format!("{scheme}{{{}}}", key_for(&name)))?;
                }
                Some(whole) => declaration.header(&name, &whole)?,
                None => {
                    declaration.header(&name, &value.template())?;
                    let known = value.secrets().filter_map(|(key, it)| Some((key.clone(), Secret::new(it.clone()?))));
                    declaration.secrets.extend(known);
                }
            }
        }
        self.login(&mut declaration)?;
        Ok(declaration)
    }

    fn headers(&mut self) -> Result<IndexMap<String, Text>> {
        let (value, mut headers) = (&self.entry.value, IndexMap::new());
        for (name, value) in [pairs(value, "headers")?, pairs(value, "http_headers")?].concat() {
            // Copying from a web page can leave a no-break space after `Bearer`.
            headers.insert(name, self.placeholders.expand(&value.replace('\u{a0}', " "))?);
        }
        for (name, variable) in pairs(value, "env_http_headers")? {
            headers.insert(name, Text(vec![self.forwarded(&variable)?]));
        }
        let named = text(value, &["bearer_token_env_var"])?.map(|variable| self.forwarded(&variable)).transpose()?;
        if let Some(token) = named.or(text(value, &["bearer_token"])?.map(Piece::Plain)) {
            headers.insert("Authorization".into(), Text(vec![Piece::Plain("Bearer ".into()), token]));
        }
        Ok(headers)
    }

    /// People paste the token itself where Codex wants its variable's name, and a name is shown.
    fn forwarded(&mut self, variable: &str) -> Result<Piece> {
        let is_name = variable.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        if !is_name && std::env::var_os(variable).is_none() {
            return Err(usage("`bearer_token_env_var` and `env_http_headers` take a variable's name, not its value"));
        }
        Ok(self.placeholders.variable(variable))
    }

    fn login(&mut self, declaration: &mut Declaration) -> Result<()> {
        let value = &self.entry.value;
        let mut field = |names| text(value, names)?.map(|text| self.placeholders.expand(&text)).transpose();
        let id = field(&["oauth.clientId", "oauth.client_id", "auth.CLIENT_ID"])?;
        let secret = field(&["oauth.clientSecret", "oauth.client_secret", "auth.CLIENT_SECRET"])?;
        let port = text(value, &["oauth.callbackPort", "oauth.callback_port"])?;
        let scopes = [&value["scopes"], &value["oauth"]["scopes"], &value["auth"]["scopes"]];
        let login = Login {
            // An id is public, however much it looks like a token.
            client_id: id.map(|id| id.whole().map_or_else(|| id.known("the client's id"), Ok)).transpose()?,
            client_secret: secret.is_some().then(|| "{client-secret}".parse().expect("a key makes a template")),
            redirect_port: port.map(|it| it.parse()).transpose().map_err(|_| usage("its callback port is no port"))?,
            scopes: match scopes.into_iter().find(|scopes| !scopes.is_null()) {
                Some(Value::String(spaced)) => spaced.split_whitespace().map(String::from).collect(),
                other => list(other.unwrap_or(&Value::Null), "scopes")?,
            },
            client_metadata_url: None,
        };
        if login.client_id.is_some() {
            self.warnings.push("Its OAuth client must allow the redirect URL http://127.0.0.1:PORT/callback".into());
        }
        let secret = secret.and_then(|secret| secret.whole()).filter(|secret| !is_blank(secret));
        declaration.secrets.extend(secret.map(|secret| ("client-secret".into(), Secret::new(secret))));
        declaration.login(login);
        Ok(())
    }

    fn program(&mut self, given: &str) -> Result<String> {
        with_home(self.placeholders.expand(given)?.known("command")?)
    }

    fn path(&mut self, field: &str) -> Result<Option<PathBuf>> {
        let Some(given) = text(&self.entry.value, &[field])? else { return Ok(None) };
        Ok(Some(self.entry.workspace.join(with_home(self.placeholders.expand(&given)?.known(field)?)?)))
    }
}

fn with_home(path: String) -> Result<String> {
    match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => Ok(format!("{}{rest}", user_home()?.display())),
        None => Ok(path),
    }
}
