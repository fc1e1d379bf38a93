//! Joins a test file, what it imports and the harness into one module, since a worker loads no more than that.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use oxc_allocator::Allocator;
use oxc_ast::ast::{ExportDefaultDeclarationKind, ModuleDeclaration};
use oxc_parser::Parser;
use oxc_span::{GetSpan, SourceType, Span};
use oxc_syntax::module_record::{ExportExportName, ImportImportName};
use switchboard_caps::{Code, Error, Json, Result, settings::Settings, worker::Program};
use switchboard_manifests::json;
use switchboard_registry_tools::read_at_most;

use crate::positions::{self, Place};

/// What the engine calls the joined module.
const FILE: &str = "joined-tests.js";
/// What a test imports.
const LIBRARY: &str = "switchboard/test";
/// Marks a file beside plugins' folders as code for their tests.
const SHARED_SUFFIX: &str = ".test-helper.js";
const HARNESS: [(&str, &str); 6] = [
    ("context.js", include_str!("../../js/context.js")),
    ("expect.js", include_str!("../../js/expect.js")),
    ("main.js", include_str!("../../js/main.js")),
    ("replies.js", include_str!("../../js/replies.js")),
    ("script.js", include_str!("../../js/script.js")),
    ("values.js", include_str!("../../js/values.js")),
];
/// Takes the place of `export default`, and is as long.
const DEFAULT: &str = "let $$dflt$$ =";

#[derive(Clone, PartialEq)]
enum Source {
    Harness(String),
    /// By its path from the plugin's folder.
    File(PathBuf),
}

struct Module {
    source: Source,
    /// The joined module's line that comes before this one's first.
    header_line: usize,
    exports: Vec<String>,
}

/// A module without its module syntax.
#[derive(Default)]
struct Parts {
    /// As declarations, on one line.
    imports: String,
    /// Its other statements, each where it was.
    body: String,
    /// Each name, with the expression for its value.
    exports: Vec<(String, String)>,
}

pub struct Linked {
    folder: PathBuf,
    text: String,
    lines: usize,
    modules: Vec<Module>,
    /// The modules whose imports are being added.
    open: Vec<Source>,
}

impl Linked {
    pub fn new(folder: &Path, test_file: &Path) -> Result<Self> {
        let mut linked =
            Self { folder: folder.into(), text: String::new(), lines: 0, modules: Vec::new(), open: Vec::new() };
        let harness = linked.add(Source::Harness("main.js".into()))?;
        linked.add(Source::File(test_file.into()))?;
        linked.text += &format!("export default $${harness}.default;");
        Ok(linked)
    }

    pub fn program(&self) -> Program {
        Program { file: FILE.into(), source: self.text.clone() }
    }

    /// Gives the places in a text as the author knows them, and drops the frames that are the harness's.
    pub fn locate(&self, text: &str) -> String {
        let located = positions::rewrite(text, FILE, |line, column| {
            let module = self.modules.iter().rfind(|module| module.header_line < line)?;
            let Source::File(path) = &module.source else { return None };
            Some(Place { file: path.display().to_string(), line: line - module.header_line, column })
        });
        located.lines().filter(|line| !(line.trim_start().starts_with("at ") && line.contains(FILE))).join("\n")
    }

    /// Adds a module after all that it imports, as the variable `$$<index>`, and gives that index.
    fn add(&mut self, source: Source) -> Result<usize> {
        if let Some(index) = self.modules.iter().position(|module| module.source == source) {
            return Ok(index);
        }
        let (name, text) = self.read(&source)?;
        self.open.push(source.clone());
        let Parts { imports, body, exports } = match name.ends_with(".json") {
            true => {
                json::parse(text.as_bytes()).map_err(|why| Error::new(Code::Usage, format!("{name}: {why}")))?;
                let exports = vec![("default".into(), format!("JSON.parse({})", Json::of(&text).0))];
                Parts { exports, ..Parts::default() }
            }
            false => self.convert(&source, &name, &text)?,
        };
        self.open.pop();
        let index = self.modules.len();
        let returned = exports.iter().map(|(name, value)| format!("{}: {value}", Json::of(name).0)).join(", ");
        let code =
            format!("const $${index} = await (async () => {{ {imports}\n{body}\n;return {{ {returned} }}; }})();\n");
        let exports = exports.into_iter().map(|(name, _)| name).collect();
        self.modules.push(Module { source, header_line: self.lines + 1, exports });
        self.lines += code.matches('\n').count();
        self.text += &code;
        Ok(index)
    }

    fn read(&self, source: &Source) -> Result<(String, String)> {
        let path = match source {
            Source::File(path) => path,
            Source::Harness(name) => {
                let (_, text) = HARNESS.iter().find(|(known, _)| known == name).expect("the harness is whole");
                return Ok((name.clone(), (*text).into()));
            }
        };
        let (name, limit) = (path.display().to_string(), Settings::default().json_size);
        let bytes = read_at_most(&self.reachable(path)?, limit.value())?.unwrap_or_default();
        if (self.text.len() + bytes.len()) as u64 > limit.value() {
            return Err(Error::new(
                Code::Limit,
                format!("with {name}, the test's files are past the limit of {limit}"),
            ));
        }
        let text = json::text(&bytes).map_err(|why| Error::new(Code::Usage, format!("{name}: {why}")))?;
        Ok((name, text.into()))
    }

    /// A test can print what it imports, so outside its folder it gets only what is marked as meant for it.
    fn reachable(&self, path: &Path) -> Result<PathBuf> {
        let missing = |_| Error::new(Code::Usage, format!("there is no file {}", path.display()));
        let (folder, file) = (self.folder.canonicalize().map_err(missing)?, self.folder.join(path));
        let file = file.canonicalize().map_err(missing)?;
        let is_shared = file.parent() == folder.parent() && file.to_string_lossy().ends_with(SHARED_SUFFIX);
        if !(file.starts_with(&folder) || is_shared) {
            let why = format!("is outside the plugin's folder, and is not a *{SHARED_SUFFIX} beside it");
            return Err(Error::new(Code::Usage, format!("{} {why}", path.display())));
        }
        Ok(file)
    }

    fn convert(&mut self, source: &Source, name: &str, text: &str) -> Result<Parts> {
        let problem = |offset: u32, message: &str| {
            let before = &text[..text.floor_char_boundary(offset as usize)];
            let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
            let place = Place { file: name.into(), line: before.matches('\n').count() + 1, column };
            Error::new(Code::Usage, format!("{place}: {message}"))
        };
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, text, SourceType::mjs()).parse();
        if let Some(error) = parsed.diagnostics.errors().next() {
            return Err(problem(error.labels.first().map_or(0, |label| label.offset()), &error.message));
        }
        let record = &parsed.module_record;
        if let Some(export) = record.indirect_export_entries.iter().chain(&record.star_export_entries).next() {
            return Err(problem(export.span.start, "a test's module cannot export what it imports"));
        }

        let (mut imports, mut body, mut exports) = (String::new(), text.to_owned(), Vec::new());
        parsed.program.hashbang.iter().for_each(|hashbang| blank(&mut body, hashbang.span, ""));
        for declaration in parsed.program.body.iter().filter_map(|statement| statement.as_module_declaration()) {
            let span = declaration.span();
            match declaration {
                ModuleDeclaration::ImportDeclaration(import) => {
                    self.import(source, &import.source.value).map_err(|why| problem(span.start, &why.message))?;
                    blank(&mut body, span, ";");
                }
                ModuleDeclaration::ExportDeclaration(export) => {
                    blank(&mut body, Span::new(span.start, export.declaration.span().start), ";");
                }
                ModuleDeclaration::ExportDefaultDeclaration(export) => {
                    let own_name = match &export.declaration {
                        ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.id.as_ref(),
                        ExportDefaultDeclarationKind::ClassDeclaration(class) => class.id.as_ref(),
                        _ => None,
                    };
                    let keywords = Span::new(span.start, export.declaration.span().start);
                    blank(&mut body, keywords, own_name.map_or(DEFAULT, |_| ";"));
                    exports.push(("default".into(), own_name.map_or("$$dflt$$", |id| id.name.as_str()).into()));
                }
                _ => blank(&mut body, span, ";"),
            }
        }
        for export in &record.local_export_entries {
            if let (ExportExportName::Name(name), Some(local)) = (&export.export_name, export.local_name.name()) {
                exports.push((name.name.to_string(), local.to_string()));
            }
        }
        for import in &record.import_entries {
            let (specifier, local) = (import.module_request.name.as_str(), &import.local_name);
            let index = self.import(source, specifier)?;
            let wanted = match &import.import_name {
                ImportImportName::Name(name) => Some(name.name.as_str()),
                ImportImportName::Default(_) => Some("default"),
                ImportImportName::NamespaceObject => None,
            };
            if let Some(wanted) = wanted.filter(|it| !self.modules[index].exports.iter().any(|name| name == it)) {
                return Err(problem(local.span.start, &format!("{specifier:?} does not export `{wanted}`")));
            }
            let member = wanted.map(|name| format!("[{}]", Json::of(&name).0)).unwrap_or_default();
            write!(imports, "const {} = $${index}{member};", local.name).expect("a string takes any text");
        }
        Ok(Parts { imports, body, exports })
    }

    fn import(&mut self, importer: &Source, specifier: &str) -> Result<usize> {
        let refuse = |why: &str| Error::new(Code::Usage, format!("cannot import {specifier:?}: {why}"));
        let is_relative = specifier.starts_with("./") || specifier.starts_with("../");
        let is_code = [".js", ".mjs", ".json"].iter().any(|extension| specifier.ends_with(extension));
        let source = match importer {
            _ if specifier == LIBRARY => Source::Harness("main.js".into()),
            Source::Harness(_) => Source::Harness(specifier.trim_start_matches("./").into()),
            Source::File(path) if is_relative && is_code => Source::File(positions::beside(path, specifier)),
            Source::File(_) => {
                return Err(refuse(&format!("a test imports {LIBRARY:?}, and .js or .json files by a relative path")));
            }
        };
        if self.open.contains(&source) {
            return Err(refuse("the imports go round in a circle"));
        }
        self.add(source)
    }
}

/// Overwrites a span with `start` and spaces, so that every line and column stays.
fn blank(text: &mut String, span: Span, start: &str) {
    let range = span.start as usize..span.end as usize;
    let old = &text[range.clone()];
    let breaks = "\n".repeat(old.matches('\n').count());
    let padding = " ".repeat(old.len().saturating_sub(start.len() + breaks.len()));
    text.replace_range(range, &format!("{start}{padding}{breaks}"));
}
