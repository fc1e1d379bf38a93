//! `plugin from-openapi`: a whole plugin from an API's description.

use std::path::PathBuf;

use serde_json::json;
use switchboard_author::scaffold;
use switchboard_caps::{Code, Error, Result};
use switchboard_manifests::Name;
use switchboard_openapi::{Generated, MAX_BYTES, Options};
use switchboard_registry_tools::read_at_most;

use crate::output::{self, count};

/// The README has the rest.
const OMISSIONS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Command {
    /// The description's file: OpenAPI 3.0 or 3.1, as JSON or YAML
    spec: PathBuf,
    /// The folder to make the plugin in
    dir: PathBuf,
    /// Take only the operations with this tag. Repeat it for more
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// The API's base URL, in the place of the description's servers
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// How to sign in: one of the description's security schemes, `bearer` or `none`
    #[arg(long, value_name = "SCHEME")]
    auth: Option<String>,
    /// The plugin's name, if not the folder's
    #[arg(long)]
    name: Option<Name>,
}

pub fn run(Command { spec, dir, tags, server, auth, name }: Command, json: bool) -> Result<()> {
    let name = name.map_or_else(|| scaffold::name_for(&dir), Ok)?;
    let Some(description) = read_at_most(&spec, MAX_BYTES as u64)? else {
        let error = Error::new(Code::Usage, format!("there is no file {}", spec.display()));
        return Err(error.hint("give the path of a description; download it first if it is on the web"));
    };
    let Generated { manifest, files, omissions } =
        switchboard_openapi::generate(&description, &Options { name, tags, server, auth })
            .map_err(|why| Error::new(Code::Usage, format!("{}: {why}", spec.display())))?;
    scaffold::create(&dir, &files.into_iter().collect())?;

    let (name, commands, omissions) = (&manifest.name, manifest.commands.len(), Vec::from_iter(omissions.iter()));
    if json {
        output::json(&json!({ "name": name, "commands": commands, "omissions": omissions }));
        return Ok(());
    }
    let readme = dir.join("README.md");
    output::notice(format_args!("Made the plugin {name}, with {}.", count(commands as u64, "command")));
    if !omissions.is_empty() {
        output::notice("Left out:");
        omissions.iter().take(OMISSIONS_SHOWN).for_each(|omission| output::notice(format_args!("  {omission}")));
    }
    let listed = if omissions.is_empty() { "" } else { ", and lists all that is left out" };
    output::notice(format_args!("{} says how to install it{listed}.", readme.display()));
    Ok(())
}
