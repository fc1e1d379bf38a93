//! `mcp add`: a server's command or URL becomes a plugin.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use switchboard_caps::Result;
use switchboard_manifests::{Name, mcp::Login};
use switchboard_registry_tools::Plugin;

use super::declaration::{Declaration, usage};
use crate::{
    commands::install::{
        self,
        barrier::{self, Ask, Consent, Offer},
    },
    daemon::Connection,
};

const LOCAL: &str = "A local server";
const REMOTE: &str = "A remote server";
const LOGIN: &str = "Its login, where discovery is not enough";

#[derive(Args)]
#[command(group = ArgGroup::new("server").args(["command", "url"]).required(true))]
#[command(override_usage = "switchboard mcp add <NAME> [OPTIONS] -- <COMMAND>...
       switchboard mcp add <NAME> [OPTIONS] --url <URL>")]
pub struct Command {
    /// The plugin's name
    name: Name,
    #[command(flatten)]
    consent: Consent,

    /// The program that serves over stdio, and its arguments
    #[arg(last = true, help_heading = LOCAL)]
    command: Vec<String>,
    /// Run it in this folder, and not the current one
    #[arg(long, value_name = "DIR", conflicts_with = "url", help_heading = LOCAL)]
    cwd: Option<PathBuf>,
    /// Give it a variable. One that looks like a credential is kept as a secret
    #[arg(long, value_name = "NAME=VALUE", conflicts_with = "url", help_heading = LOCAL)]
    env: Vec<String>,
    /// Give it a secret as a variable: the value in this shell, or one from `secrets set`
    #[arg(long, value_name = "NAME", conflicts_with = "url", help_heading = LOCAL)]
    secret_env: Vec<String>,

    /// Its Streamable HTTP endpoint
    #[arg(long, help_heading = REMOTE)]
    url: Option<String>,
    /// Send a header. A credential is kept as a secret, or named: 'Authorization: Bearer {token}'
    #[arg(long, value_name = "NAME: VALUE", conflicts_with = "command", help_heading = REMOTE)]
    header: Vec<String>,
    /// Allow a private address that its name, or its authorization server's, leads to
    #[arg(long, value_name = "ADDRESS", conflicts_with = "command", help_heading = REMOTE)]
    network: Vec<String>,

    /// Log in as this client, which you registered with the service
    #[arg(long, value_name = "ID", conflicts_with = "command", help_heading = LOGIN)]
    client_id: Option<String>,
    /// That client has a secret, to be set as `client-secret`
    #[arg(long, requires = "client_id", help_heading = LOGIN)]
    client_secret: bool,
    /// Log in as the client that this document describes
    #[arg(long, value_name = "URL", conflicts_with = "command", help_heading = LOGIN)]
    client_metadata_url: Option<String>,
    /// Ask for this scope, and not for those that the server suggests
    #[arg(long, conflicts_with = "command", help_heading = LOGIN)]
    scope: Vec<String>,
    /// The port in the client's registered redirect URL
    #[arg(long, value_name = "PORT", conflicts_with = "command", help_heading = LOGIN)]
    redirect_port: Option<u16>,
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    let consent = command.consent;
    let declaration = command.declaration()?;
    add(&install::operator().await?, declaration, Vec::new(), consent, json).await
}

/// Passes a server through the trust preview, installs it and stores its secrets. Nothing is started.
pub async fn add(
    connection: &Connection,
    declaration: Declaration,
    warnings: Vec<String>,
    consent: Consent,
    json: bool,
) -> Result<()> {
    let mut offer = Offer::new(Plugin::new(declaration.package())?, declaration.source());
    offer.warnings = warnings;
    offer.warnings.extend(declaration.missing_program().map(|program| format!("`{program}` is not on the PATH")));
    offer.warnings.extend(declaration.exposed_argument().map(|position| {
        format!(
            "Its argument {position} looks like a token. Any caller can read it, and so can your other processes: \
             give it to the server with --secret-env if you can"
        )
    }));
    offer.secrets = declaration.secrets;
    barrier::admit(connection, offer, consent, Ask::Always, json).await
}

impl Command {
    fn declaration(self) -> Result<Declaration> {
        let mut declaration = match &self.url {
            Some(url) => Declaration::remote(self.name, url)?,
            None => Declaration::local(self.name, self.command, self.cwd.as_deref())?,
        };
        for pair in &self.env {
            let (name, value) = pair.split_once('=').ok_or_else(|| usage("--env takes NAME=VALUE"))?;
            declaration.variable(name, value)?;
        }
        for name in &self.secret_env {
            if name.contains('=') {
                let hint = "export the variable first, or use `switchboard secrets set` afterwards";
                return Err(usage("--secret-env takes only the variable's name").hint(hint));
            }
            declaration.secret_variable(name, std::env::var(name).ok());
        }
        for header in &self.header {
            let parts = header.split_once([':', '=']).ok_or_else(|| usage("--header takes 'Name: value'"))?;
            declaration.header(parts.0.trim(), parts.1)?;
        }
        declaration.network.extend(self.network);
        declaration.login(Login {
            client_id: self.client_id,
            client_secret: self.client_secret.then(|| "{client-secret}".parse().expect("a key makes a template")),
            client_metadata_url: self.client_metadata_url,
            scopes: self.scope,
            redirect_port: self.redirect_port,
        });
        Ok(declaration)
    }
}
