//! `plugin new`: the files of a working plugin, and writing them without harm to what is there.

use std::{collections::BTreeMap, path::Path};

use switchboard_caps::{Code, Error, Result};
use switchboard_manifests::{Manifest, Name};

use crate::{saving, types};

/// Texts, by their paths inside a plugin's folder.
pub type Files = BTreeMap<&'static str, String>;

/// In a template, these stand for the plugin's name and the folder of its code.
const NAME: &str = "plugin-name";
const SOURCES: &str = "plugin-sources";

#[derive(Clone, Copy)]
pub enum Language {
    JavaScript,
    TypeScript,
}

macro_rules! templates {
    ($($path:literal from $file:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../templates/", $file)))),*]
    };
}

type Templates = &'static [(&'static str, &'static str)];

const STARTER: Templates = templates![
    "manifest.json" from "manifest.json",
    "plugin.test.js" from "plugin.test.js",
    "README.md" from "README.md",
];
const JAVASCRIPT: Templates = templates!["dist/plugin.js" from "plugin.js", "jsconfig.json" from "tsconfig.json"];
const TYPESCRIPT: Templates = templates![
    "src/plugin.ts" from "plugin.ts",
    "tsconfig.json" from "tsconfig.json",
    "package.json" from "package.json",
    ".gitignore" from "gitignore",
];

/// A plugin with two commands, their tests, and its types.
pub fn starter(name: &Name, language: Language) -> Files {
    let (own, sources) = match language {
        Language::JavaScript => (JAVASCRIPT, "dist"),
        Language::TypeScript => (TYPESCRIPT, "src"),
    };
    let fill = |text: &str| text.replace(SOURCES, sources).replace(NAME, name.as_str());
    let mut files: Files = STARTER.iter().chain(own).map(|(path, text)| (*path, fill(text))).collect();
    let manifest = Manifest::parse_installed(files["manifest.json"].as_bytes()).expect("the template is valid");
    files.extend(types::files(&manifest));
    files
}

/// The name that a plugin in this folder would have.
pub fn name_for(dir: &Path) -> Result<Name> {
    let whole = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    name.to_lowercase().replace([' ', '.'], "-").parse().map_err(|why| {
        Error::new(Code::Usage, format!("the folder's name will not do for the plugin: {why}"))
            .hint("give one with --name")
    })
}

/// The folder may be there already, but none of the files.
pub fn create(dir: &Path, files: &Files) -> Result<()> {
    if let Some(taken) = files.keys().map(|path| dir.join(path)).find(|path| path.symlink_metadata().is_ok()) {
        let error = Error::new(Code::Usage, format!("{} is already there", taken.display()));
        return Err(error.hint("choose a new or empty folder; nothing was written"));
    }
    write(dir, files)
}

/// Writes none of the files if a link is in the way of one.
pub(crate) fn write(dir: &Path, files: &Files) -> Result<()> {
    files.keys().try_for_each(|path| saving::refuse_links(dir, &dir.join(path)))?;
    files.iter().try_for_each(|(path, text)| saving::write(dir, &dir.join(path), text))
}
