//! Compiles a plugin under its own file name and line numbers, past the engine's text scanners.

use deno_core::{
    ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSpecifier, ResolutionKind, op2,
    v8::{
        self,
        script_compiler::{CompileOptions, NoCacheReason, Source, compile_function},
    },
};
use deno_error::JsErrorBox;

use super::module::{self, META};

/// The engine rewrites these wherever they stand, in strings too. Only `eval` escapes that.
const REWRITTEN: [&str; 2] = ["import.source", "import.defer"];
/// Lines ahead of the plugin's first, in what the engine parses: its own and one of ours.
const HEADER_LINES: usize = 2;

/// Gives a function that returns the module as an async function of `import.meta`.
#[op2(reentrant)]
pub fn op_compile_plugin<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] file: String,
    #[string] source: String,
) -> Result<v8::Local<'s, v8::Function>, JsErrorBox> {
    let body = module::function_body(&source).map_err(|problem| JsErrorBox::generic(format!("{file}{problem}")))?;
    drop(source);
    let code = if REWRITTEN.iter().any(|text| body.contains(text)) {
        let text = serde_json::Value::from(format!("(async function({META}){{'use strict';{body}}})"));
        format!("return (0, eval)({})", text.to_string().replace("import.", r"import\x2e"))
    } else {
        format!("return async function({META}){{'use strict';\n{body}}}")
    };
    drop(body);

    v8::tc_scope!(scope, scope);
    let Some(function) = compile(scope, &file, &code) else {
        // The parser leaves some errors to the engine, such as a name that is declared twice.
        let exception = scope.exception().map(|error| error.to_rust_string_lossy(scope)).unwrap_or_default();
        let stack = scope.stack_trace().map(|stack| stack.to_rust_string_lossy(scope)).unwrap_or_default();
        let line = line_in(&stack, &file).map(|line| format!(":{line}")).unwrap_or_default();
        return Err(JsErrorBox::generic(format!("{file}{line}: {exception}")));
    };
    // The engine keeps a file's latest source, and copies all of it for each frame of each stack trace.
    compile(scope, &file, "");
    Ok(function)
}

fn compile<'s>(scope: &v8::PinScope<'s, '_>, file: &str, code: &str) -> Option<v8::Local<'s, v8::Function>> {
    let name = v8::String::new(scope, file)?.into();
    let first_line = -1;
    let origin = v8::ScriptOrigin::new(scope, name, first_line, 0, false, 0, None, false, false, false, None);
    let mut source = Source::new(v8::String::new(scope, code)?, Some(&origin));
    compile_function(scope, &mut source, &[], &[], CompileOptions::NoCompileOptions, NoCacheReason::NoReason)
}

/// Only compiled code has its lines shifted, so an error from compiling still counts the header.
fn line_in(stack: &str, file: &str) -> Option<usize> {
    let (_, place) = stack.split_once(file)?;
    place.split(':').nth(1)?.parse::<usize>().ok()?.checked_sub(HEADER_LINES)
}

/// Rejects `import()` when it runs and no sooner, since libraries try it and fall back.
pub struct NoImports;

impl ModuleLoader for NoImports {
    fn resolve(&self, specifier: &str, _: &str, _: ResolutionKind) -> Result<ModuleSpecifier, JsErrorBox> {
        Err(JsErrorBox::type_error(module::cannot_import(specifier)))
    }

    fn load(&self, url: &ModuleSpecifier, _: Option<&ModuleLoadReferrer>, _: ModuleLoadOptions) -> ModuleLoadResponse {
        ModuleLoadResponse::Sync(Err(JsErrorBox::type_error(module::cannot_import(url.as_str()))))
    }
}
