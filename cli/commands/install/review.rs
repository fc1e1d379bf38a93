//! What installing an offer would change, and how that is shown.

use std::collections::BTreeSet;

use serde_json::json;
use switchboard_caps::{
    Code, Error, Result,
    operator::{Installation, Source},
    text::listed,
};
use switchboard_manifests::{Change, Digest, Manifest, Package, Preview, Rights};

use super::barrier::{Ask, Consent, Offer};
use crate::{
    commands,
    daemon::{Connection, ask, context},
    output,
};

/// An offer beside what is installed under its name.
pub struct Review<'a> {
    offer: &'a Offer,
    pub digest: Digest,
    installation: Option<&'a Installation>,
    /// The installed version, and how the offer differs from it.
    installed: Option<(Manifest, Change)>,
}

impl<'a> Review<'a> {
    pub fn new(offer: &'a Offer, installation: Option<&'a Installation>) -> Self {
        let current = installation.and_then(|installation| installation.current.as_ref());
        let installed = current.and_then(|current| Manifest::parse_installed(current.manifest.as_bytes()).ok());
        let installed = installed.map(|old| {
            let change = Change::between(&old, offer.plugin.manifest());
            (old, change)
        });
        Self { offer, digest: offer.plugin.package().digest(), installation, installed }
    }

    pub fn current_digest(&self) -> Option<&Digest> {
        Some(&self.installation?.current.as_ref()?.digest)
    }

    /// The source that owns the data under this name, if it is not the offer's.
    fn other_source(&self) -> Option<&Source> {
        self.installation.map(|installation| &installation.source).filter(|source| **source != self.offer.source)
    }

    pub fn keeps_data(&self, consent: Consent) -> bool {
        self.installation.is_some() && (consent.inherit || self.other_source().is_none())
    }

    pub fn is_reinstall(&self) -> bool {
        self.other_source().is_none() && self.current_digest() == Some(&self.digest)
    }

    pub fn widens(&self) -> bool {
        self.other_source().is_some() || self.installed.as_ref().is_none_or(|(_, change)| change.widens())
    }

    /// A folder may change under one version number. A registry may not.
    pub fn check_version_is_unchanged(&self) -> Result<()> {
        let (Offer { plugin, source, .. }, Some((old, _))) = (self.offer, &self.installed) else { return Ok(()) };
        let is_published = matches!(source, Source::Registry { .. }) && self.other_source().is_none();
        if is_published && old.version == plugin.manifest().version && !self.is_reinstall() {
            let message = format!("{source} now has other files for {} {}", old.name, old.version);
            return Err(
                Error::new(Code::Unverified, message).hint("a published version never changes: tell its publisher")
            );
        }
        Ok(())
    }

    pub fn preview(&self, when: Ask, consent: Consent) -> Preview {
        let Offer { plugin, source, warnings, .. } = self.offer;
        let (manifest, name) = (plugin.manifest(), &plugin.manifest().name);
        let mut preview = match (&self.installed, self.other_source()) {
            (Some((old, change)), None) if when != Ask::Always => Preview::of_change(old, manifest, change),
            (Some((old, change)), _) => {
                let mut preview = Preview::of(manifest);
                preview.replaces(old, change);
                preview
            }
            (None, _) => Preview::of(manifest),
        };
        preview.source(match source {
            Source::Bundled => "The catalogue bundled with Switchboard".into(),
            Source::Registry { name, location } => {
                format!("The registry {name} ({location}), signed by its pinned key")
            }
            Source::Path(path) => format!("{path}, unsigned"),
            Source::Generated(origin) => origin.clone(),
        });
        preview.source(format_args!("Digest {}", self.digest));
        match self.other_source() {
            Some(other) if consent.inherit => preview.warn(format_args!(
                "It inherits the policy, secrets, storage and settings of the {name} from another source: {other}"
            )),
            Some(other) => preview.warn(format_args!(
                "It sets aside the policy, secrets, storage and settings of the {name} from another source: {other}. \
                 Add --inherit to give them to this one"
            )),
            None if self.installation.is_some() => preview.note("It keeps its policy, secrets, storage and settings"),
            None => {}
        }
        let kept = self.installed.as_ref().filter(|_| self.keeps_data(consent));
        let is_new = |capability| kept.is_none_or(|(old, _)| !old.capabilities.contains(capability));
        if manifest.capabilities.iter().any(|capability| capability.is_host() && is_new(capability)) {
            preview.note(format_args!("It will be disabled until you run `switchboard enable {name}`"));
        }
        if commands::is_built_in(name.as_str()) && (when == Ask::Always || self.installed.is_none()) {
            let reach = format!("switchboard call {name} <command>");
            preview.warn(format_args!("`{name}` is a built-in command, so only `{reach}` reaches this plugin"));
        }
        warnings.iter().for_each(|warning| preview.warn(warning));
        preview
    }

    /// `None` if the installed files cannot be read, which an update may well be meant to repair.
    pub async fn changed_files(&self, connection: &Connection) -> Option<String> {
        let (name, new) = (self.offer.plugin.manifest().name.clone(), &self.offer.plugin.package().files);
        let operator = connection.operator();
        let Package { files: old } =
            ask(operator.package(context(), name, self.current_digest()?.clone())).await.ok()?;
        let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changed: Vec<_> = paths.into_iter().filter(|path| old.get(*path) != new.get(*path)).collect();
        (!changed.is_empty()).then(|| format!("Files: {}", listed(changed)))
    }

    pub fn report(&self, json: bool, status: &str, enabled: Option<bool>, sentence: String) {
        if !json {
            return output::line(sentence);
        }
        let manifest = self.offer.plugin.manifest();
        let report = json!({
            "plugin": manifest.name,
            "version": manifest.version,
            "status": status,
            "enabled": enabled,
            "replaces": self.installed.as_ref().map(|(old, _)| &old.version),
            "widens": self.widens(),
            "source": self.offer.source,
            "digest": self.digest,
            "rights": Rights::of(manifest).lines(),
        });
        output::json(&report);
    }
}
