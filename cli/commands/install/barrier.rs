//! The one way in for every plugin: the platform check, the trust preview and the operator's consent.
//!
//! Invariant: the bytes that the daemon stores are those that the preview was made from.

use std::collections::BTreeMap;

use clap::Args;
use switchboard_caps::{
    Code, Error, Result, Secret,
    operator::{Install, Source},
};
use switchboard_registry_tools::Plugin;

use super::review::Review;
use crate::{
    commands::mcp::pins,
    daemon::{Connection, ask, context},
    output::{self, prompt},
};

const WRAPPED_MARGIN: &str = "      ";

/// A plugin that has been read into memory, and is not trusted yet.
pub struct Offer {
    pub plugin: Plugin,
    pub source: Source,
    /// What its source knows against it. Any of these makes the barrier ask.
    pub warnings: Vec<String>,
    /// What the operator gave along with it, to be stored once it is in.
    pub secrets: BTreeMap<String, Secret>,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Consent {
    /// Accept the preview without being asked
    #[arg(short, long)]
    pub yes: bool,
    /// Keep the policy, secrets, storage and settings of a plugin of this name from another source
    #[arg(long)]
    pub inherit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    /// Shows all that the plugin can do.
    Always,
    /// Shows what changes, and asks only if something widens.
    IfWider,
    /// The same, for the installed version with new pins of its MCP server's tools.
    Repin,
}

impl Offer {
    pub fn new(plugin: Plugin, source: Source) -> Self {
        Self { plugin, source, warnings: Vec::new(), secrets: BTreeMap::new() }
    }

    async fn store_secrets(&self, connection: &Connection) -> Result<()> {
        let (operator, name) = (connection.operator(), &self.plugin.manifest().name);
        for (key, value) in &self.secrets {
            ask(operator.set_secret(context(), name.to_string(), key.clone(), Some(value.clone()))).await?;
            output::notice(format_args!("Stored the secret `{key}`."));
        }
        Ok(())
    }
}

/// Previews an offer, gets consent, installs it and reports the outcome.
pub async fn admit(connection: &Connection, offer: Offer, consent: Consent, when: Ask, json: bool) -> Result<()> {
    let operator = connection.operator();
    let installation = ask(operator.installation(context(), offer.plugin.manifest().name.clone())).await?;
    let offer = pins::carry_over(offer, installation.as_ref())?;
    let manifest = offer.plugin.manifest();
    let (name, version) = (&manifest.name, &manifest.version);
    manifest.check_platform().map_err(|problems| Error::new(Code::WrongPlatform, problems.to_string()))?;
    let review = Review::new(&offer, installation.as_ref());

    if review.is_reinstall() && ask(operator.package(context(), name.clone(), review.digest.clone())).await.is_ok() {
        let state = if when == Ask::Always { "already installed" } else { "up to date" };
        review.report(json, "unchanged", None, format!("{name} {version} is {state}."));
        return offer.store_secrets(connection).await;
    }
    if when != Ask::Repin {
        review.check_version_is_unchanged()?;
    }

    let mut preview = review.preview(when, consent);
    if when == Ask::IfWider && !review.is_reinstall() {
        review.changed_files(connection).await.into_iter().for_each(|files| preview.changed(files));
    }
    let must_ask = !consent.yes && (when == Ask::Always || review.widens() || !preview.warnings().is_empty());
    let can_ask = prompt::is_attended();
    let text: String = preview.lines().map(|(margin, line)| output::wrap(margin, WRAPPED_MARGIN, line)).collect();
    if json || (must_ask && can_ask) {
        output::to_stderr(&text);
    } else {
        output::write(text);
    }
    if must_ask && !can_ask {
        if json {
            review.report(json, "previewed", None, String::new());
        }
        return Err(Error::new(Code::NeedsConfirmation, format!("installing {name} {version} needs confirmation"))
            .hint("a person who accepts the preview can repeat the command with --yes"));
    }
    if must_ask && !prompt::confirm(&format!("Install {name} {version}?")) {
        return Err(Error::new(Code::Cancelled, "nothing was installed"));
    }

    let install = Install {
        package: offer.plugin.package().clone(),
        source: offer.source.clone(),
        replaces: review.current_digest().cloned(),
        inherit: consent.inherit,
        repin: when == Ask::Repin,
    };
    let enabled = ask(operator.install(context(), install)).await?;
    offer.store_secrets(connection).await?;
    review.report(json, "installed", Some(enabled), format!("Installed {name} {version}."));
    if !json {
        next_steps(&offer, enabled, review.keeps_data(consent)).iter().for_each(output::line);
    }
    Ok(())
}

fn next_steps(offer: &Offer, enabled: bool, kept_data: bool) -> Vec<String> {
    let manifest = offer.plugin.manifest();
    let (name, mut steps) = (&manifest.name, Vec::new());
    if !kept_data {
        let hosts = manifest.network.iter().filter_map(|entry| entry.config_key());
        steps.extend(hosts.map(|key| format!("Set its host: switchboard config set {name} {key} <host>")));
        for key in manifest.known_secrets().into_iter().filter(|key| !offer.secrets.contains_key(key)) {
            let help = manifest.secret_help(&key).map(|help| format!("  ({help})")).unwrap_or_default();
            steps.push(format!("Set a secret: switchboard secrets set {name} {key}{help}"));
        }
        steps.extend(manifest.oauth2().map(|_| format!("Log in: switchboard login {name}")));
    }
    if !enabled {
        steps.push(format!("It is disabled until you run: switchboard enable {name}"));
    }
    steps
}
