//! Turns the places that the engine names, such as `dist/plugin.js:3:14`, into the author's own.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use switchboard_caps::worker::Program;
use switchboard_manifests::Package;

const INLINE_MAP: &str = "//# sourceMappingURL=data:";

/// Lines and columns count from 1.
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Replaces each `file:line:column` in a text for which `original` knows a better place.
pub fn rewrite(text: &str, file: &str, original: impl Fn(usize, usize) -> Option<Place>) -> String {
    fn number(text: &str) -> Option<(usize, &str)> {
        let digits = text.strip_prefix(':')?;
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        Some((digits[..digits.len() - rest.len()].parse().ok()?, rest))
    }
    let mut pieces = text.split(file);
    let mut rewritten = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let moved = number(piece).and_then(|(line, rest)| {
            let (column, rest) = number(rest)?;
            Some(format!("{}{rest}", original(line, column)?))
        });
        rewritten += &moved.unwrap_or_else(|| format!("{file}{piece}"));
    }
    rewritten
}

/// The map that a bundler left beside the entry file, or inside it.
pub struct SourceMap {
    program: Program,
    map: sourcemap::DecodedMap,
}

impl SourceMap {
    pub fn of(program: Program, package: &Package) -> Option<Self> {
        let inline = || {
            let (_, encoded) = program.source.rsplit_once(INLINE_MAP)?.1.split_once(";base64,")?;
            STANDARD.decode(encoded.trim_end()).ok()
        };
        let bytes = inline().or_else(|| package.files.get(&format!("{}.map", program.file)).map(|it| it.to_vec()))?;
        Some(Self { map: sourcemap::decode_slice(&bytes).ok()?, program })
    }

    pub fn locate(&self, text: &str) -> String {
        rewrite(text, &self.program.file, |line, column| self.original(line.checked_sub(1)?, column.saturating_sub(1)))
    }

    /// The engine counts a line's bytes, and a map its UTF-16 units.
    fn original(&self, line: usize, bytes: usize) -> Option<Place> {
        let text = self.program.source.lines().nth(line)?;
        let column = text[..text.floor_char_boundary(bytes)].encode_utf16().count();
        let token = self.map.lookup_token(line as u32, column as u32).filter(|it| it.get_dst_line() == line as u32)?;
        let source = token.get_source()?;
        let file = match source.contains("://") {
            true => source.to_owned(),
            false => beside(Path::new(&self.program.file), source).display().to_string(),
        };
        Some(Place { file, line: token.get_src_line() as usize + 1, column: token.get_src_col() as usize + 1 })
    }
}

/// The path that `relative` means in `file`, in its shortest spelling.
pub fn beside(file: &Path, relative: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in file.with_file_name(relative).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            part => path.push(part),
        }
    }
    path
}
