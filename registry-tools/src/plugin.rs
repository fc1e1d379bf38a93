//! A package whose manifest has passed its checks, read from a folder or a package file.

use std::{collections::BTreeMap, path::Path};

use bytes::Bytes;
use semver::Version;
use switchboard_caps::{Code, Error, Result, settings::Limit};
use switchboard_manifests::{Manifest, Package, Problems};

use crate::{
    archive,
    files::{self, cannot, read_at_most},
};

/// Kept if they are there. Nothing else is: a plugin's folder may hold `.env` or `node_modules`.
const COMPANIONS: [&str; 4] = ["README.md", "CHANGELOG.md", "LICENSE", "LICENSE.md"];

#[derive(Clone, Debug)]
pub struct Plugin {
    package: Package,
    manifest: Manifest,
}

impl Plugin {
    pub fn new(package: Package) -> Result<Self> {
        Ok(Self { manifest: package.manifest().map_err(invalid)?, package })
    }

    /// Reads a plugin's folder or a package file. `limit` bounds its unpacked size.
    pub fn read(path: &Path, limit: &Limit) -> Result<Self> {
        let path = path.canonicalize().map_err(cannot("read", path))?;
        if path.is_dir() {
            return Self::read_folder(&path, limit);
        }
        if path.ends_with(Package::MANIFEST_FILE) {
            return Err(Error::new(Code::Usage, "a manifest alone is not a plugin").hint("give the path of its folder"));
        }
        let packed = read_at_most(&path, archive::max_packed_bytes(limit))?.unwrap_or_default();
        Self::unpack(&packed, limit)
    }

    pub fn unpack(packed: &[u8], limit: &Limit) -> Result<Self> {
        let files = archive::unpack(packed, limit)?;
        Self::gather(|path| Ok(files.get(path).cloned()))
    }

    /// Writes the package file.
    pub fn pack_to(&self, path: &Path) -> Result<Vec<u8>> {
        let packed = archive::pack(&self.package);
        files::replace(path, &packed).map(|()| packed)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn version(&self) -> Version {
        self.manifest.version.parse().expect("the manifest was checked")
    }

    pub fn package(&self) -> &Package {
        &self.package
    }

    fn read_folder(folder: &Path, limit: &Limit) -> Result<Self> {
        let mut size = 0;
        Self::gather(|relative| {
            let Ok(path) = folder.join(relative).canonicalize() else { return Ok(None) };
            if !path.starts_with(folder) {
                let message = format!("{relative} is a link to a file outside {}", folder.display());
                return Err(Error::new(Code::InvalidManifest, message).hint("replace the link with a copy"));
            }
            let bytes = read_at_most(&path, limit.value() - size)?;
            size += bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
            limit.check("the plugin", size)?;
            Ok(bytes.map(Bytes::from))
        })
    }

    /// Takes the manifest and the files that it names, so that a folder and its package file have one digest.
    fn gather(mut read: impl FnMut(&str) -> Result<Option<Bytes>>) -> Result<Self> {
        let text = read(Package::MANIFEST_FILE)?.ok_or_else(|| {
            Error::new(Code::InvalidManifest, format!("this is not a plugin: it has no {}", Package::MANIFEST_FILE))
                .hint("a plugin is a folder with manifest.json beside dist/plugin.js")
        })?;
        let manifest = Manifest::parse(&text).map_err(invalid)?;
        let mut files = BTreeMap::from([(Package::MANIFEST_FILE.to_owned(), text)]);
        for path in manifest.files() {
            files.extend(read(path)?.map(|bytes| (path.to_owned(), bytes)));
        }
        let source_map = manifest.entry_file().map(|entry| format!("{entry}.map"));
        for path in COMPANIONS.into_iter().chain(source_map.as_deref()).filter(|path| Package::is_safe_path(path)) {
            match read(path) {
                Err(error) if error.code == Code::Limit => return Err(error),
                read => files.extend(read.ok().flatten().map(|bytes| (path.to_owned(), bytes))),
            }
        }
        let package = Package { files };
        package.check_files(&manifest).map_err(invalid)?;
        Ok(Self { package, manifest })
    }
}

fn invalid(problems: Problems) -> Error {
    let lines: String = problems.0.iter().map(|problem| format!("\n  {problem}")).collect();
    Error::new(Code::InvalidManifest, format!("{} is not valid:{lines}", Package::MANIFEST_FILE))
}
