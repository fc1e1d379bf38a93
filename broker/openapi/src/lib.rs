//! Makes a plugin from an OpenAPI 3.0 or 3.1 description: a manifest, a table of operations and one runtime.
//!
//! Invariant: nothing here does I/O, and a description's text reaches the plugin's code only as JSON.

mod arguments;
mod body;
mod command;
mod document;
mod files;
mod omissions;
mod operation;
mod schema;
mod security;
mod server;
mod yaml;

use switchboard_manifests::{Manifest, Name};

use crate::{command::Command, document::Document, operation::Operation, security::Security, server::Server};
pub use crate::{
    document::MAX_BYTES,
    omissions::{Omission, Omissions},
};

/// The room for one command's schemas, in bytes. Each is tried in turn until the manifest fits its limit.
const ROOMS: [usize; 4] = [128 << 10, 32 << 10, 8 << 10, 2 << 10];
const NARROW: &str = "choose a part of the API with --tag";

/// The error is a message for the author, with its fix.
type Result<T, E = String> = std::result::Result<T, E>;

pub struct Options {
    pub name: Name,
    /// Only operations with one of these tags. Empty means all.
    pub tags: Vec<String>,
    /// The base URL, in the place of every server in the description.
    pub server: Option<String>,
    /// A security scheme's name, `bearer` or `none`.
    pub auth: Option<String>,
}

pub struct Generated {
    pub manifest: Manifest,
    /// Each file's path inside the plugin's folder, and its text.
    pub files: Vec<(&'static str, String)>,
    pub omissions: Omissions,
}

pub fn generate(description: &[u8], options: &Options) -> Result<Generated> {
    let document = Document::read(description)?;
    let server = Server::main(&document, options.server.as_deref())?;
    for room in ROOMS {
        let mut omissions = Omissions::default();
        let operations = operation::select(&document, &options.tags, &mut omissions)?;
        let Some(mut commands) = commands(&document, &operations, &server, room, &mut omissions) else { continue };
        if commands.is_empty() {
            let reasons = omissions.iter().map(|omission| format!("\n{omission}"));
            return Err(format!("it has no operation that can become a command{}", reasons.collect::<String>()));
        }
        server.list_unused(&document, &commands, &mut omissions);
        let security = Security::choose(&document, &commands, options, &mut omissions)?;
        commands.iter_mut().for_each(|command| command.arguments.remove_credentials(&security));

        let text = files::manifest(&document, &options.name, &commands, &security);
        if text.len() > Manifest::MAX_BYTES {
            continue;
        }
        let manifest =
            Manifest::parse(text.as_bytes()).map_err(|why| format!("its plugin would be invalid:\n{why}"))?;
        let mut files = vec![
            ("manifest.json", text),
            ("dist/plugin.js", files::program(&options.name, &commands, &security)),
            ("README.md", files::readme(&manifest, &omissions)),
        ];
        files.extend(files::test(&manifest, &commands).map(|test| ("plugin.test.js", test)));
        return Ok(Generated { manifest, files, omissions });
    }
    Err(format!("its manifest would pass the limit of {} MiB: {NARROW}", Manifest::MAX_BYTES >> 20))
}

/// `None` as soon as it is clear that they will not fit in a manifest.
fn commands<'a>(
    document: &'a Document,
    operations: &'a [Operation<'a>],
    server: &Server,
    room: usize,
    omissions: &mut Omissions,
) -> Option<Vec<Command<'a>>> {
    let (mut commands, mut bytes) = (Vec::new(), 0);
    let mut translator = schema::Translator::new(document);
    for operation in operations {
        match Command::of(&mut translator, operation, server, room) {
            Ok(command) => {
                translator.losses.drain(..).for_each(|loss| omissions.add(loss, &operation.name));
                bytes += translator.spent();
                commands.push(command);
            }
            Err(why) => omissions.add(format!("no command, because {why}"), operation),
        }
        if bytes > Manifest::MAX_BYTES {
            return None;
        }
    }
    Some(commands)
}
