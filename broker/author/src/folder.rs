//! A plugin's folder, as its author keeps it.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use switchboard_caps::{Code, Error, Result, settings::Settings, worker::Program};
use switchboard_manifests::{Manifest, Package};
use switchboard_registry_tools::{Plugin, read_at_most};
use walkdir::{DirEntry, WalkDir};

use crate::positions::SourceMap;

/// Other test runners would take a file with one of these marks and extensions for a test.
const TEST_MARKS: [&str; 2] = ["test", "spec"];
const SCRIPT_EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

/// It was read as `install` would read it.
#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    plugin: Arc<Plugin>,
    /// Read at the first error.
    source_map: Arc<OnceLock<Option<SourceMap>>>,
}

impl Folder {
    pub fn read(path: &Path) -> Result<Self> {
        if path.is_file() {
            return Err(Error::new(Code::Usage, format!("{} is not a folder", path.display()))
                .hint("give the folder that holds manifest.json"));
        }
        let plugin = Plugin::read(path, &Settings::default().package_size)?.into();
        Ok(Self { path: path.to_owned(), plugin, source_map: Arc::default() })
    }

    /// The manifest alone, of a plugin that may not be built yet.
    pub fn read_manifest(path: &Path) -> Result<Manifest> {
        let file = path.join(Package::MANIFEST_FILE);
        let bytes = read_at_most(&file, Manifest::MAX_BYTES as u64)?;
        let bytes = bytes.ok_or_else(|| Error::new(Code::Usage, format!("there is no file {}", file.display())))?;
        Manifest::parse(&bytes).map_err(|why| Error::new(Code::InvalidManifest, format!("{}: {why}", file.display())))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn manifest(&self) -> &Manifest {
        self.plugin.manifest()
    }

    pub(crate) fn package(&self) -> &Package {
        self.plugin.package()
    }

    /// `None` for a plugin that has no JavaScript.
    pub(crate) fn program(&self) -> Option<Program> {
        let file = self.manifest().entry_file()?;
        Some(Program { file: file.into(), source: String::from_utf8_lossy(self.package().files.get(file)?).into() })
    }

    /// Gives the author's own file, line and column for each place in the entry file that a text names.
    pub fn locate(&self, text: &str) -> String {
        if !self.manifest().entry_file().is_some_and(|file| text.contains(file)) {
            return text.to_owned();
        }
        let map = self.source_map.get_or_init(|| SourceMap::of(self.program()?, self.package()));
        map.as_ref().map_or_else(|| text.to_owned(), |map| map.locate(text))
    }

    /// Each file that is named like a test, by its path inside the folder.
    pub(crate) fn test_files(&self) -> Vec<PathBuf> {
        let ends = |path: &Path, ends: &[&str]| path.extension().is_some_and(|end| ends.iter().any(|it| end == *it));
        let is_test = |path: &PathBuf| ends(path, &SCRIPT_EXTENSIONS) && ends(&path.with_extension(""), &TEST_MARKS);
        let tests = Self::files(&self.path).filter(is_test);
        tests.filter_map(|path| Some(path.strip_prefix(&self.path).ok()?.to_owned())).collect()
    }

    /// The files of a folder in order, without hidden ones and npm's.
    pub fn files(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let is_own = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        };
        let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_own).flatten();
        entries.filter(|entry| !entry.file_type().is_dir()).map(DirEntry::into_path)
    }
}

/// For `map_err`: "cannot `verb` `path`", and why.
pub(crate) fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| Error { code: Code::Failed, ..switchboard_broker::home::io_error(verb, path)(error) }
}
