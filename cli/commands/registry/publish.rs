//! The publisher's side of `registry`. It needs no daemon, and never touches the state directory.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use switchboard_caps::{Code, Error, Result, settings::Settings};
use switchboard_manifests::{Digest, Name};
use switchboard_registry_tools::{Index, Plugin, Publisher, SecretKey, Version, archive};

use super::report;

#[derive(Subcommand)]
pub enum Command {
    /// Make a signing key: FILE, to keep secret, and FILE.pub, to hand out
    Keygen { file: PathBuf },
    /// Make a package file. The same plugin always gives the same bytes
    Pack {
        #[arg(value_name = "PLUGIN-DIR")]
        plugin: PathBuf,
        /// Default: <name>-<version>.tgz
        #[arg(value_name = "FILE")]
        file: Option<PathBuf>,
    },
    /// Add a plugin's version to a registry directory, and sign its index
    Publish {
        /// A plugin's folder or package file
        #[arg(value_name = "PLUGIN-DIR")]
        plugin: PathBuf,
        #[command(flatten)]
        signing: Signing,
    },
    /// Mark a version as one that must no longer be installed
    Withdraw {
        plugin: Name,
        version: Version,
        #[command(flatten)]
        signing: Signing,
        /// Shown to those who have it installed
        #[arg(long, default_value = "no reason was given")]
        reason: String,
    },
    /// Hand a registry over to a new key. Its users follow without doing anything
    Rotate {
        #[command(flatten)]
        signing: Signing,
        /// The new secret key
        #[arg(long, value_name = "FILE")]
        new_key: PathBuf,
    },
    /// Sign a registry's index again, to put off its expiry
    Renew(Signing),
}

#[derive(Args)]
pub struct Signing {
    #[arg(value_name = "REGISTRY-DIR")]
    registry: PathBuf,
    /// The registry's secret key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// How long the new index is accepted
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = humantime::parse_duration)]
    expires_in: Duration,
}

pub fn run(command: Command, json: bool) -> Result<()> {
    let limit = Settings::default().package_size;
    match command {
        Command::Keygen { file } => {
            let key = SecretKey::generate();
            key.write(&file)?;
            let (key, file) = (key.public(), file.display());
            let sentence = format!("Wrote the key {key}. Keep {file} secret, and hand out {file}.pub.");
            report(json, json!({ "key": key }), sentence);
            Ok(())
        }
        Command::Pack { plugin, file } => {
            let plugin = Plugin::read(&plugin, &limit)?;
            let name = format!("{}-{}.{}", plugin.manifest().name, plugin.version(), archive::EXTENSION);
            let file =
                file.map_or_else(|| name.clone().into(), |file| if file.is_dir() { file.join(&name) } else { file });
            let sha256 = Digest::of(&plugin.pack_to(&file)?);
            let file = file.to_string_lossy();
            report(json, json!({ "path": file, "sha256": sha256 }), format!("Wrote {file} (SHA-256 {sha256})."));
            Ok(())
        }
        Command::Publish { plugin, signing } => {
            let plugin = Plugin::read(&plugin, &limit)?;
            let mut publisher = Publisher::open(&signing.registry, signing.read_key(&signing.key)?)?;
            let entry = publisher.publish(&plugin, &limit)?;
            let value = json!({ "plugin": entry.name, "version": entry.version, "sha256": entry.sha256 });
            let withdrawn = if entry.withdrawn.is_some() { ", which stays withdrawn" } else { "" };
            signing.commit(publisher, json, value, &format!("Published {} {}{withdrawn}", entry.name, entry.version))
        }
        Command::Withdraw { plugin, version, signing, reason } => {
            let mut publisher = signing.open_existing()?;
            publisher.withdraw(&plugin, &version, &reason)?;
            let value = json!({ "plugin": plugin, "version": version });
            signing.commit(publisher, json, value, &format!("Withdrew {plugin} {version}"))
        }
        Command::Rotate { signing, new_key } => {
            let (mut publisher, new_key) = (signing.open_existing()?, signing.read_key(&new_key)?);
            let key = new_key.public();
            publisher.rotate(new_key)?;
            signing.commit(publisher, json, json!({ "key": key }), &format!("Handed over to the key {key}"))
        }
        Command::Renew(signing) => signing.commit(signing.open_existing()?, json, json!({}), "Renewed"),
    }
}

impl Signing {
    fn open_existing(&self) -> Result<Publisher> {
        if !self.registry.join(Index::FILE).exists() {
            return Err(Error::new(Code::Usage, format!("{} has no {}", self.registry.display(), Index::FILE))
                .hint("`switchboard registry publish` starts a registry"));
        }
        Publisher::open(&self.registry, self.read_key(&self.key)?)
    }

    fn read_key(&self, file: &Path) -> Result<SecretKey> {
        if let (Ok(key), Ok(registry)) = (file.canonicalize(), self.registry.canonicalize())
            && key.starts_with(registry)
        {
            let message = format!("{} is inside the registry, and would be served with it", file.display());
            return Err(Error::new(Code::Usage, message).hint("move the secret key somewhere private"));
        }
        SecretKey::read(file)
    }

    fn commit(&self, publisher: Publisher, json: bool, mut value: Value, done: &str) -> Result<()> {
        let index = publisher.commit(self.expires_in)?;
        let (serial, expires) = (index.serial(), index.expires());
        (value["serial"], value["expires"]) = (json!(serial), json!(expires));
        report(json, value, format!("{done}. Index {serial} expires at {expires}."));
        Ok(())
    }
}
