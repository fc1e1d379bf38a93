//! `--max-chars`: the start of a long result is printed, and all of it goes to a file.

use std::{fs::File, io::Write, path::PathBuf};

use serde_json::json;
use switchboard_caps::Result;

use super::folder::{Folder, unsaved};
use crate::output::{self, value};

pub struct Excerpt {
    max_chars: usize,
    total_chars: usize,
    start: String,
    file_name: &'static str,
    whole: Option<(PathBuf, File)>,
}

impl Excerpt {
    pub fn new(max_chars: usize) -> Self {
        Self { max_chars, total_chars: 0, start: String::new(), file_name: "result.json", whole: None }
    }

    pub fn holds_text(&mut self) {
        self.file_name = "result.txt";
    }

    pub fn push(&mut self, folder: &Folder, text: &str) -> Result<()> {
        let room = self.max_chars.saturating_sub(self.total_chars);
        let (shown, rest) = text.split_at(text.char_indices().nth(room).map_or(text.len(), |(at, _)| at));
        self.start.push_str(shown);
        self.total_chars += text.chars().count();
        // The newline that ends a line of JSON is no reason to cut it.
        if self.whole.is_none() && matches!(rest, "" | "\n") && self.total_chars <= self.max_chars.saturating_add(1) {
            self.start.push_str(rest);
            return Ok(());
        }
        let (unwritten, (path, file)) = match &mut self.whole {
            Some(whole) => ("", whole),
            empty => (self.start.as_str(), empty.insert(folder.create(self.file_name)?)),
        };
        [unwritten, rest]
            .iter()
            .try_for_each(|text| file.write_all(text.as_bytes()))
            .map_err(|error| unsaved(path, error))
    }

    pub fn print(&self, as_json: bool) {
        let Self { max_chars, total_chars, start, .. } = self;
        match &self.whole {
            // JSON that is cut short is not JSON, so the start travels as a string.
            Some((path, _)) if as_json => output::json(
                &json!({ "truncated": true, "path": path.to_string_lossy(), "chars": total_chars, "start": start }),
            ),
            _ if output::is_terminal() => output::write(value::lines_for_terminal(start)),
            _ => output::write(start),
        }
        if let Some((path, _)) = self.whole.as_ref().filter(|_| !as_json) {
            let path = path.display();
            output::notice(format_args!(
                "\nCut at {max_chars} of {total_chars} characters. The whole result is in {path}"
            ));
        }
    }
}
