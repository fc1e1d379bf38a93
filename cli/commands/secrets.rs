//! `secrets`: values go in on standard input, and only their names ever come out.

use std::io::{self, IsTerminal, Read};

use clap::Subcommand;
use switchboard_caps::{Code, Error, Result, Secret, limits::MAX_SECRET_BYTES, text::harmless_line};
use switchboard_manifests::nearest;

use super::info::manifest;
use crate::{
    daemon::{Connection, ask, context},
    output::{self, Blocking, Table, prompt},
};

/// Room for a byte order mark and a line ending, which are not part of the value.
const MAX_INPUT_BYTES: usize = MAX_SECRET_BYTES + 5;

#[derive(Subcommand)]
pub enum Command {
    /// Store a secret. The value is read from standard input, and hidden at a terminal
    Set {
        plugin: String,
        key: String,
        /// Taken only to be refused without being repeated in the error.
        #[arg(hide = true, allow_hyphen_values = true)]
        misplaced: Option<String>,
    },
    /// List the names of the secrets that are set or wanted
    List { plugin: Option<String> },
    /// Delete a secret
    Delete { plugin: String, key: String },
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    match command {
        Command::Set { plugin, key, misplaced: None } => set(plugin, key).await,
        Command::Set { .. } => Err(Error::new(Code::Usage, "a secret on the command line is seen by other programs")
            .hint("leave it out and type it when asked, or pipe it in")),
        Command::List { plugin } => list(plugin, json).await,
        Command::Delete { plugin, key } => {
            let connection = Connection::as_operator().await?;
            ask(connection.operator().set_secret(context(), plugin.clone(), key.clone(), None)).await?;
            output::notice(format_args!("{plugin}: {key} is deleted."));
            Ok(())
        }
    }
}

async fn set(plugin: String, key: String) -> Result<()> {
    let connection = Connection::as_operator().await?;
    // Nobody should type a secret only to hear that the plugin is unknown, or that they may not set it.
    ask(connection.operator().secrets(context(), Some(plugin.clone()))).await?;
    let manifest = manifest(&connection, &plugin).await?;
    let known = manifest.known_secrets();
    if let Some(meant) = nearest(&key, known.iter().map(String::as_str)).filter(|_| !known.contains(&key)) {
        output::notice(format_args!("warning: {plugin} names no secret `{key}`; did you mean `{meant}`?"));
    }
    if io::stdin().is_terminal() {
        manifest.secret_help(&key).inspect(|help| output::notice(help));
    }
    let value = read_value(&format!("{key} for {plugin}"))?;
    ask(connection.operator().set_secret(context(), plugin.clone(), key.clone(), Some(value))).await?;
    let place = match ask(connection.caller().status(context())).await?.secrets_backend {
        backend if backend.starts_with("file") => "in a file that only you can read. It is not encrypted".into(),
        backend => format!("in the {backend}"),
    };
    output::notice(format_args!("{plugin}: {key} is stored {place}."));
    Ok(())
}

/// All of standard input, less one final line ending. `what` names the value in the prompt at a terminal.
pub fn read_value(what: &str) -> Result<Secret> {
    let bytes = if io::stdin().is_terminal() {
        prompt::hidden(&format!("Enter {} (it stays hidden): ", harmless_line(what)), MAX_INPUT_BYTES)
    } else {
        read_bytes(Blocking(io::stdin())).map(Some)
    };
    let bytes = bytes.map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    from_bytes(&bytes.ok_or_else(|| Error::new(Code::Cancelled, "cancelled: nothing was stored"))?)
}

/// Stops a little past the longest secret.
pub fn read_bytes(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn from_bytes(bytes: &[u8]) -> Result<Secret> {
    let value = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let value = value.strip_suffix(b"\r\n").or(value.strip_suffix(b"\n")).unwrap_or(value);
    if value.len() > MAX_SECRET_BYTES {
        let message = format!("the secret is longer than the limit of {} KiB", MAX_SECRET_BYTES >> 10);
        return Err(Error::new(Code::Limit, message));
    }
    match str::from_utf8(value) {
        Ok("") => Err(refuse("is empty; give it on standard input")),
        Ok(value) => Ok(Secret::new(value)),
        Err(_) => Err(refuse("is not UTF-8 text")),
    }
}

fn refuse(why: &str) -> Error {
    Error::new(Code::Usage, format!("the secret {why}")).hint("nothing was stored")
}

async fn list(plugin: Option<String>, json: bool) -> Result<()> {
    let secrets = ask(Connection::as_operator().await?.operator().secrets(context(), plugin)).await?;
    if json {
        secrets.iter().for_each(output::json);
        return Ok(());
    }
    let mut table = Table::new(&["PLUGIN", "KEY", "STATE", "USE"]);
    for secret in secrets {
        let state = if secret.set { "set" } else { "missing" };
        let used = if secret.attached { "attached by the broker" } else { "readable by the plugin" };
        table.row([&secret.instance.to_string(), &secret.key, state, used]);
    }
    table.print();
    Ok(())
}
