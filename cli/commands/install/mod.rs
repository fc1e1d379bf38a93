//! `install`, `update` and `uninstall`.

pub mod barrier;
mod find;
mod review;
pub mod uninstall;
pub mod update;

use barrier::{Ask, Consent};
use clap::Args;
use switchboard_caps::{Code, Error, Json, Result};
use switchboard_manifests::Digest;
use switchboard_registry_tools::Version;

use crate::{
    daemon::{Connection, ask, context, not_operator},
    output,
};

#[derive(Args)]
pub struct Command {
    /// A plugin's name, or the path of its folder or package file
    #[arg(value_name = "NAME|PATH")]
    target: String,
    /// This version, and not the newest
    #[arg(long, value_name = "V")]
    version: Option<Version>,
    /// Look only in this registry. `bundled` is the catalogue in the executable
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
    /// Refuse anything but the files with this digest, as a preview showed it
    #[arg(long, value_name = "SHA256", value_parser = |text: &str| Digest::try_from(text.to_owned()))]
    digest: Option<Digest>,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(command: Command, json: bool) -> Result<()> {
    let Command { target, version, registry, digest, consent } = command;
    let connection = operator().await?;
    let limit = ask(connection.caller().limits(context())).await?.package_size;
    let wanted = find::Wanted { version: version.as_ref(), registry: registry.as_deref(), limit: &limit };
    let offer = find::offer(&connection, &target, wanted).await?;
    let manifest = offer.plugin.manifest();
    if let Some(version) = version.filter(|version| *version != offer.plugin.version()) {
        let message = format!("{} has {} {}, and not {version}", offer.source, manifest.name, manifest.version);
        return Err(Error::new(Code::UnknownPlugin, message).hint("leave out --version"));
    }
    if let Some(digest) = digest.filter(|digest| *digest != offer.plugin.package().digest()) {
        let message = format!("the files of {} no longer have the digest {digest}", manifest.name);
        return Err(Error::new(Code::Unverified, message).hint("leave out --digest and --yes to preview them again"));
    }
    barrier::admit(&connection, offer, consent, Ask::Always, json).await
}

/// A connection for a command that reads the state directory itself, which a mere caller must not get to.
pub(super) async fn operator() -> Result<Connection> {
    let connection = Connection::as_operator().await?;
    if connection.prove_operator()? {
        return Ok(connection);
    }
    // The daemon refuses this too, and so the attempt is on the record.
    let refusal = ask(connection.operator().note(context(), "install or registry".into(), Json::null())).await;
    refusal.and(Err(not_operator()))
}

/// Ends a command that went on past its failures: all are shown, and the last gives the exit status.
pub(super) fn conclude(mut failures: Vec<Error>, json: bool) -> Result<()> {
    let last = failures.pop();
    for failure in &failures {
        output::fail(failure, json);
    }
    last.map_or(Ok(()), Err)
}
