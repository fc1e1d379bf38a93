//! The one way in for every plugin: the platform check, the trust preview and the operator's consent.
//!
//! Invariant: the bytes that the daemon stores are those that the preview was made from.

use clap::Args;
use switchboard_caps::{
    Code, Error, Result,
    operator::{Install, Source},
};
use switchboard_manifests::Manifest;
use switchboard_registry_tools::Plugin;

use super::review::Review;
use crate::{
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
}

impl Offer {
    pub fn new(plugin: Plugin, source: Source) -> Self {
        Self { plugin, source, warnings: Vec::new() }
    }
}

/// Previews an offer, gets consent, installs it and reports the outcome.
pub async fn admit(connection: &Connection, offer: Offer, consent: Consent, when: Ask, json: bool) -> Result<()> {
    let (operator, manifest) = (connection.operator(), offer.plugin.manifest());
    let (name, version) = (&manifest.name, &manifest.version);
    manifest.check_platform().map_err(|problems| Error::new(Code::WrongPlatform, problems.to_string()))?;
    let installation = ask(operator.installation(context(), name.clone())).await?;
    let review = Review::new(&offer, installation.as_ref());

    if review.is_reinstall() && ask(operator.package(context(), name.clone(), review.digest.clone())).await.is_ok() {
        review.report(json, "unchanged", None, format!("{name} {version} is already installed."));
        return Ok(());
    }
    review.check_version_is_unchanged()?;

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
    };
    let enabled = ask(operator.install(context(), install)).await?;
    review.report(json, "installed", Some(enabled), format!("Installed {name} {version}."));
    if !json {
        next_steps(manifest, enabled, review.keeps_data(consent)).iter().for_each(output::line);
    }
    Ok(())
}

fn next_steps(manifest: &Manifest, enabled: bool, kept_data: bool) -> Vec<String> {
    let (name, mut steps) = (&manifest.name, Vec::new());
    if !kept_data {
        let hosts = manifest.network.iter().filter_map(|entry| entry.config_key());
        steps.extend(hosts.map(|key| format!("Set its host: switchboard config set {name} {key} <host>")));
        for key in manifest.known_secrets() {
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
