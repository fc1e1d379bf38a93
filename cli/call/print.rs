//! Prints a call's result as its flags ask.

use serde_json::value::RawValue;
use switchboard_caps::{Error, Json, Payload, Result, control::Reply, text::harmless_line};

use super::{excerpt::Excerpt, folder::Folder, jq::Filter, options::Options};
use crate::output::{self, value};

/// Lines are gathered into writes of about this size.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Printer {
    filter: Option<Filter>,
    sink: Sink,
}

struct Sink {
    json: bool,
    terminal: bool,
    folder: Folder,
    excerpt: Option<Excerpt>,
    pending: String,
}

impl Printer {
    /// Checks all that can be checked before the call.
    pub fn new(options: &Options) -> Result<Self> {
        let filter = options.jq.as_deref().map(Filter::compile).transpose()?;
        let sink = Sink {
            json: options.json,
            terminal: options.max_chars.is_none() && output::is_terminal(),
            folder: Folder::new(options.output.as_deref())?,
            excerpt: options.max_chars.map(Excerpt::new),
            pending: String::new(),
        };
        Ok(Self { filter, sink })
    }

    pub fn reply(mut self, Reply { result, audit }: Reply) -> Result<()> {
        let as_lines = !self.sink.json && self.filter.is_none() && is_text_with_files(&result);
        let printed = self.unpack(result).and_then(|json| if as_lines { self.lines(&json) } else { self.whole(json) });
        self.finish().and(printed).map_err(|error| Error { audit: Some(audit), ..error })
    }

    /// Saves a result's files.
    pub fn unpack(&self, result: Payload) -> Result<Json> {
        self.sink.folder.unpack(result)
    }

    /// Prints the items of a page, a line each.
    pub fn items<'a>(&mut self, items: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for item in items {
            match &self.filter {
                Some(filter) => filter.run(item, |output| self.sink.filtered(output))?,
                None => self.sink.json_line(item)?,
            }
        }
        self.sink.flush()
    }

    pub fn finish(mut self) -> Result<()> {
        self.sink.flush()?;
        self.sink.excerpt.inspect(|excerpt| excerpt.print(self.sink.json));
        Ok(())
    }

    fn lines(&mut self, array: &Json) -> Result<()> {
        array.parse::<Vec<Box<RawValue>>>()?.iter().try_for_each(|part| self.sink.filtered(part.get()))
    }

    fn whole(&mut self, json: Json) -> Result<()> {
        let Some(filter) = &self.filter else { return self.sink.whole(json) };
        // The call may have been a write, which cannot be repeated for the sake of a better filter.
        filter.run(json.as_str(), |output| self.sink.filtered(output)).map_err(|error| {
            match self.sink.folder.save("result.json", json.as_str().as_bytes()) {
                Ok(path) => error.hint(format!("the command itself succeeded; its result is in {}", path.display())),
                Err(unsaved) => error.hint(unsaved.message),
            }
        })
    }
}

/// Whether a result is a list of texts with files among them, which reads best a part to a line.
fn is_text_with_files(result: &Payload) -> bool {
    let files = result.files.len();
    files > 0 && result.json.parse::<Vec<String>>().is_ok_and(|parts| parts.len() > files)
}

impl Sink {
    fn whole(&mut self, Json(json): Json) -> Result<()> {
        self.pending = match (self.terminal, self.json) {
            (true, true) => value::indented(&json),
            (true, false) => value::for_terminal(&json),
            (false, false) if let Some(text) = value::text(&json) => {
                self.excerpt.iter_mut().for_each(Excerpt::holds_text);
                text
            }
            (false, _) => json + "\n",
        };
        self.flush()
    }

    /// As `jq -r` would print it, or as `jq -c` under `--json`.
    fn filtered(&mut self, json: &str) -> Result<()> {
        match value::text(json).filter(|_| !self.json) {
            Some(text) if self.terminal => self.push(&value::lines_for_terminal(&text), ""),
            Some(text) => {
                self.excerpt.iter_mut().for_each(Excerpt::holds_text);
                self.push(&text, "\n")
            }
            None => self.json_line(json),
        }
    }

    fn json_line(&mut self, json: &str) -> Result<()> {
        if self.terminal { self.push(&harmless_line(json), "\n") } else { self.push(json, "\n") }
    }

    fn push(&mut self, text: &str, end: &str) -> Result<()> {
        self.pending.extend([text, end]);
        if self.pending.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let text = std::mem::take(&mut self.pending);
        match &mut self.excerpt {
            Some(excerpt) => excerpt.push(&self.folder, &text)?,
            None => output::write(text),
        }
        Ok(())
    }
}
