//! Rewrites a plugin's ES module as the body of an async function that returns its default export.
//!
//! The engine's own module loader scans source as text, and trips on strings and regular
//! expressions. So a real parser finds the module syntax, which is then overwritten where it stands.
//! Apart from [`Folds`], everything else keeps its line and column.

use std::fmt;

use oxc_allocator::Allocator;
use oxc_ast::ast::{ExportDefaultDeclaration, ExportDefaultDeclarationKind, ModuleDeclaration};
use oxc_parser::{Parser, config::TokensParserConfig};
use oxc_span::{GetSpan, SourceType, Span};

use super::folds::Folds;

/// The function's parameter, which stands for `import.meta`.
pub const META: &str = "$$meta$$";
/// Names a default export that has no name. Its declaration is as long as `export default`.
const DEFAULT: &str = "$$main$$";

/// Why a module cannot be loaded, and where.
#[derive(Debug)]
pub struct Problem {
    message: String,
    line_and_column: Option<(usize, usize)>,
}

pub fn function_body(source: &str) -> Result<(String, Folds), Problem> {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::mjs()).with_config(TokensParserConfig).parse();
    if let Some(error) = parsed.diagnostics.errors().next() {
        let offset = error.labels.first().map_or(0, |label| label.offset());
        return Err(Problem::at(source, offset, error.message.to_string()));
    }

    let mut rewrite = Rewrite { source, edits: Vec::new(), default_export: None };
    rewrite.edits.extend(parsed.program.hashbang.iter().map(|hashbang| (hashbang.span, String::new())));
    rewrite.edits.extend(parsed.module_record.import_metas.iter().map(|span| (*span, META.into())));
    for declaration in parsed.program.body.iter().filter_map(|statement| statement.as_module_declaration()) {
        rewrite.remove(declaration)?;
    }
    let folds = Folds::find(source, &parsed.tokens);
    rewrite.edits.extend(folds.offsets().map(|offset| (Span::empty(offset), "\n".into())));
    Ok((rewrite.finish()?, folds))
}

struct Rewrite<'a> {
    source: &'a str,
    edits: Vec<(Span, String)>,
    default_export: Option<&'a str>,
}

impl<'a> Rewrite<'a> {
    /// A semicolon takes the place of what goes, since the statement before may have had none.
    fn remove(&mut self, declaration: &ModuleDeclaration<'a>) -> Result<(), Problem> {
        let span = declaration.span();
        match declaration {
            ModuleDeclaration::ImportDeclaration(import) => return Err(self.leftover(span, &import.source.value)),
            ModuleDeclaration::ExportAllDeclaration(export) => return Err(self.leftover(span, &export.source.value)),
            ModuleDeclaration::ExportFromDeclaration(export) => return Err(self.leftover(span, &export.source.value)),
            ModuleDeclaration::ExportDefaultDeclaration(export) => self.name_default(export),
            ModuleDeclaration::ExportDeclaration(export) => {
                self.edits.push((Span::new(span.start, export.declaration.span().start), ";".into()));
            }
            ModuleDeclaration::ExportNamedDeclaration(export) => {
                let default = export.specifiers.iter().find(|specifier| specifier.exported.name() == "default");
                self.default_export = default.map(|default| default.local.name().as_str()).or(self.default_export);
                self.edits.push((span, ";".into()));
            }
            // The parser has already refused TypeScript.
            ModuleDeclaration::TSExportAssignment(_) | ModuleDeclaration::TSNamespaceExportDeclaration(_) => {}
        }
        Ok(())
    }

    fn name_default(&mut self, export: &ExportDefaultDeclaration<'a>) {
        let keywords = Span::new(export.span.start, export.declaration.span().start);
        let own_name = match &export.declaration {
            ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.id.as_ref(),
            ExportDefaultDeclarationKind::ClassDeclaration(class) => class.id.as_ref(),
            _ => None,
        };
        self.default_export = Some(own_name.map_or(DEFAULT, |id| id.name.as_str()));
        if own_name.is_some() {
            self.edits.push((keywords, ";".into()));
            return;
        }
        self.edits.push((keywords, format!("let {DEFAULT} =")));
        if !export.declaration.is_expression() {
            self.edits.push((Span::empty(export.span.end), ";".into()));
        }
    }

    fn leftover(&self, statement: Span, specifier: &str) -> Problem {
        Problem::at(self.source, statement.start, cannot_import(specifier))
    }

    fn finish(mut self) -> Result<String, Problem> {
        let default_export = self.default_export.ok_or_else(|| Problem {
            message: "there is no default export; a plugin ends with `export default { commands: { … } }`".into(),
            line_and_column: None,
        })?;
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let mut body = String::with_capacity(self.source.len() + self.edits.len() + 64);
        let mut copied = 0;
        for (span, text) in &self.edits {
            // A fold can lie within a list of exports that has just been overwritten.
            body.push_str(self.source.get(copied..span.start as usize).unwrap_or_default());
            overwrite(&mut body, span.source_text(self.source), text);
            copied = copied.max(span.end as usize);
        }
        body.extend([&self.source[copied..], "\n;return ", default_export]);
        Ok(body)
    }
}

/// Writes `new` in the place of `old`, with the line breaks and padding that leave what follows where it was.
fn overwrite(body: &mut String, old: &str, new: &str) {
    body.push_str(new);
    body.extend(old.matches('\n'));
    let padding = old.rsplit_once('\n').map_or(old.len().saturating_sub(new.len()), |(_, last)| last.len());
    body.extend(std::iter::repeat_n(' ', padding));
}

pub fn cannot_import(specifier: &str) -> String {
    format!("cannot import {specifier:?}: a plugin is one module, with its libraries bundled into it")
}

impl Problem {
    fn at(source: &str, offset: u32, message: String) -> Self {
        let before = &source[..source.floor_char_boundary(offset as usize)];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self { message, line_and_column: Some((before.matches('\n').count() + 1, column)) }
    }
}

/// Written to follow a file's name.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.line_and_column {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", self.message)
    }
}
