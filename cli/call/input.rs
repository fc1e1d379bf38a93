//! Reads the files that a call names, within the daemon's limits.

use std::{cell::Cell, fs, io::Read, path::Path};

use serde_json::Value;
use switchboard_caps::{
    Code, Error, File, Json, Payload, Result,
    limits::{ENVELOPE_BYTES, MAX_FILES},
    settings::{Limit, Settings},
};
use tokio::sync::OnceCell;

use super::{Target, exact, media, shape::Shape};
use crate::{
    daemon::{Connection, ask, context},
    output::Blocking,
};

/// So little fits a frame under any settings, and the daemon can refuse it itself.
const SMALL_BYTES: u64 = ENVELOPE_BYTES / 2;

pub struct Inputs<'a> {
    connection: &'a Connection,
    /// Asked for only once something is large.
    limits: OnceCell<Box<Settings>>,
    stdin_is_taken: Cell<bool>,
}

impl<'a> Inputs<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, limits: OnceCell::new(), stdin_is_taken: false.into() }
    }

    /// For a caller that reads standard input itself.
    pub fn without_stdin(self) -> Self {
        Self { stdin_is_taken: true.into(), ..self }
    }

    pub async fn limits(&self) -> Result<&Settings> {
        let caller = self.connection.caller();
        Ok(self.limits.get_or_try_init(|| ask(caller.limits(context()))).await?)
    }

    fn take_stdin(&self) -> Result<Blocking<std::io::Stdin>> {
        if self.stdin_is_taken.replace(true) {
            return Err(Error::new(Code::Usage, "standard input can be read only once").hint("give a file's path"));
        }
        Ok(Blocking(std::io::stdin()))
    }

    /// The text of a file, or of standard input for `-`, without a byte order mark.
    pub async fn text(&self, path: &str) -> Result<String> {
        let bytes = self.read(path, 0, |settings| &settings.json_size).await?;
        let mut text = String::from_utf8(bytes).map_err(|error| {
            let message = format!("{} is not UTF-8 text: {}", describe(path), error.utf8_error());
            Error::new(Code::InvalidArguments, message).hint("save it as UTF-8")
        })?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }

    /// The arguments, with the file read for each path that stands where the schema wants a file.
    pub async fn payload(&self, target: &Target, json: Json) -> Result<Payload> {
        let mut payload = Payload::from(json);
        let mut size = 0;
        if target.may_take_files
            && let Ok(value) = payload.json.parse::<Value>()
        {
            let paths = Shape::of(target.command.input.json()).files(&value);
            if paths.len() > MAX_FILES {
                return Err(Error::new(Code::Limit, format!("more than the limit of {MAX_FILES} files in one call")));
            }
            for (pointer, path) in paths {
                let bytes = self.read(path, size, |settings| &settings.file_size).await?;
                size += bytes.len() as u64;
                let name = Path::new(path).file_name().filter(|_| path != "-").unwrap_or_default().to_string_lossy();
                let media_type = media::type_of(&name).into();
                payload.files.push(File { pointer, name: name.into(), media_type, bytes: bytes.into() });
            }
            let names = payload.files.iter().map(|file| (file.pointer.as_str(), Json::of(&file.name)));
            payload.json = exact::replace(&payload.json, names)?;
        }
        if size + payload.json.as_str().len() as u64 > SMALL_BYTES {
            payload.check_limits("the arguments", self.limits().await?)?;
        }
        Ok(payload)
    }

    /// `used` is what earlier files have taken of the same limit.
    async fn read(&self, path: &str, used: u64, limit: fn(&Settings) -> &Limit) -> Result<Vec<u8>> {
        let unreadable = |error| Error::new(Code::Usage, format!("cannot read {}: {error}", describe(path)));
        let (mut source, size): (Box<dyn Read>, u64) = if path == "-" {
            (Box::new(self.take_stdin()?), 0)
        } else {
            let file = fs::File::open(path).map_err(unreadable)?;
            let size = file.metadata().map_err(unreadable)?.len();
            (Box::new(file), size)
        };
        let mut bytes = Vec::new();
        source.by_ref().take(SMALL_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        if used + bytes.len() as u64 >= SMALL_BYTES {
            let limit = limit(self.limits().await?);
            limit.check(describe(path), used + size)?;
            bytes.reserve_exact((size as usize).saturating_sub(bytes.len()));
            let room = limit.value().saturating_sub(used + bytes.len() as u64);
            source.take(room + 1).read_to_end(&mut bytes).map_err(unreadable)?;
            limit.check(describe(path), used + bytes.len() as u64)?;
        }
        Ok(bytes)
    }
}

fn describe(path: &str) -> &str {
    if path == "-" { "standard input" } else { path }
}
