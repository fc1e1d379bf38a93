//! The first-party catalogue. It is embedded in the executable, and trusted as the executable is.

use bytes::Bytes;
use switchboard_manifests::Package;

/// The plugin that a new state directory starts with.
pub const REFERENCE: &str = "echo";

const ENTRY_FILE: &str = "dist/plugin.js";

struct Bundled {
    name: &'static str,
    manifest: &'static [u8],
    program: &'static [u8],
}

macro_rules! catalogue {
    ($($name:literal),* $(,)?) => {
        &[$(Bundled {
            name: $name,
            manifest: include_bytes!(concat!($name, "/manifest.json")),
            program: include_bytes!(concat!($name, "/dist/plugin.js")),
        }),*]
    };
}

const CATALOGUE: &[Bundled] = catalogue!["echo"];

pub fn names() -> impl Iterator<Item = &'static str> {
    CATALOGUE.iter().map(|plugin| plugin.name)
}

pub fn package(name: &str) -> Option<Package> {
    let plugin = CATALOGUE.iter().find(|plugin| plugin.name == name)?;
    let files = [(Package::MANIFEST_FILE, plugin.manifest), (ENTRY_FILE, plugin.program)];
    Some(Package { files: files.map(|(path, bytes)| (path.to_owned(), Bytes::from_static(bytes))).into() })
}
