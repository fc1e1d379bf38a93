//! Line breaks added to minified code, and the way back to the positions that its author knows.
//!
//! For each name that it parses, the engine searches back to the start of the line. A bundle on one
//! line would take minutes.

use oxc_parser::{Kind, Token};

/// A line is folded at the first chance after this many bytes.
const WIDTH: usize = 160;

/// The breaks in one source, in order.
#[derive(Default)]
pub struct Folds(Vec<Fold>);

struct Fold {
    offset: u32,
    /// The line that it starts, in the folded text.
    line: usize,
    /// The bytes before it on its line, in the source.
    columns: usize,
}

impl Folds {
    pub fn find(source: &str, tokens: &[Token]) -> Self {
        // After these, a line break cannot change what the code means.
        let chances = tokens.iter().filter(|token| {
            matches!(token.kind(), Kind::Comma | Kind::Semicolon | Kind::LCurly | Kind::LParen | Kind::Plus)
        });
        let mut line_starts = source.match_indices('\n').map(|(at, _)| at + 1).peekable();
        let mut folds = Vec::new();
        let (mut line, mut line_start, mut last_break) = (1, 0, 0);
        for offset in chances.map(Token::end) {
            let at = offset as usize;
            while let Some(start) = line_starts.next_if(|start| *start <= at) {
                (line, line_start, last_break) = (line + 1, start, start);
            }
            if at - last_break >= WIDTH {
                (line, last_break) = (line + 1, at);
                folds.push(Fold { offset, line, columns: at - line_start });
            }
        }
        Self(folds)
    }

    pub fn offsets(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|fold| fold.offset)
    }

    /// The source's line and column for those of the folded text.
    pub fn unfold(&self, line: usize, column: usize) -> (usize, usize) {
        let earlier = &self.0[..self.0.partition_point(|fold| fold.line <= line)];
        let columns = earlier.last().filter(|fold| fold.line == line).map_or(0, |fold| fold.columns);
        (line - earlier.len(), column + columns)
    }
}
