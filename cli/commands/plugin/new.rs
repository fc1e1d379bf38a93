//! `plugin new` and `plugin types`: the files that a plugin starts with, and those made from its manifest.

use std::path::PathBuf;

use serde_json::json;
use switchboard_author::{
    Folder,
    scaffold::{self, Language},
    types,
};
use switchboard_caps::Result;
use switchboard_manifests::Name;

use crate::{commands::is_built_in, output};

#[derive(clap::Args)]
pub struct New {
    /// The folder to make it in
    dir: PathBuf,
    /// Make an npm project in TypeScript, which esbuild bundles
    #[arg(long)]
    typescript: bool,
    /// The plugin's name, if not the folder's
    #[arg(long)]
    name: Option<Name>,
}

#[derive(clap::Args)]
pub struct Types {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Also add the types of `host` and of tests, and the manifest's schema, to a folder that lacks them
    #[arg(long)]
    all: bool,
}

pub fn new(New { dir, typescript, name }: New, json: bool) -> Result<()> {
    let name = name.map_or_else(|| scaffold::name_for(&dir), Ok)?;
    let files = scaffold::starter(&name, if typescript { Language::TypeScript } else { Language::JavaScript });
    scaffold::create(&dir, &files)?;
    if json {
        output::json(&json!({ "name": name, "files": files.keys().collect::<Vec<_>>() }));
        return Ok(());
    }
    let dir = dir.to_string_lossy();
    let dir = shlex::try_quote(&dir).expect("arguments hold no NUL");
    let build = if typescript { format!("  (cd {dir} && npm install && npm run build)\n") } else { String::new() };
    let tries = format!("  switchboard plugin run {dir} add 'buy milk'\n  switchboard plugin test {dir}");
    output::notice(format_args!("Made the plugin {name}. Next:\n{build}{tries}"));
    if is_built_in(name.as_str()) {
        output::notice(format_args!("warning: `{name}` is a built-in command, so callers will need `call {name}`"));
    }
    Ok(())
}

pub fn types(Types { dir, all }: Types) -> Result<()> {
    let manifest = Folder::read_manifest(&dir)?;
    let written = if all { types::write_all(&dir, &manifest) } else { types::renew(&dir, &manifest) }?;
    output::notice(format_args!("Wrote {}.", written.join(", ")));
    Ok(())
}
