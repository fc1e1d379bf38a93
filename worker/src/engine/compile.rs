//! Compiles a plugin under its own file name, past the engine's text scanners.

use std::rc::Rc;

use deno_core::{
    ModuleLoadOptions, ModuleLoadReferrer, ModuleLoadResponse, ModuleLoader, ModuleSpecifier, ResolutionKind, op2,
    v8::{
        self,
        script_compiler::{CompileOptions, NoCacheReason, Source, compile_function},
    },
};
use deno_error::JsErrorBox;

use super::{
    module::{self, META},
    stack::Positions,
};

/// The engine scans any other source as text and rewrites parts of it, in strings too. What `eval` is
/// given goes straight to the parser, under the file name of its caller.
const EVALUATE: &str = "return (0, eval)(arguments[0])";

/// Gives `[evaluate, code]`, where `evaluate(code)` is the module as an async function of `import.meta`.
#[op2]
pub fn op_prepare_plugin<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] file: String,
    #[string] source: String,
) -> Result<v8::Local<'s, v8::Array>, JsErrorBox> {
    let (body, folds) =
        module::function_body(&source).map_err(|problem| JsErrorBox::generic(format!("{file}{problem}")))?;
    let code = v8::String::new(scope, &format!("(async function({META}) {{'use strict';\n{body}}})"));
    let (evaluate, code) =
        evaluator(scope, &file).zip(code).ok_or_else(|| JsErrorBox::generic("the plugin is too large"))?;
    scope.set_slot(Rc::new(Positions { file, header_lines: 1, folds }));
    Ok(v8::Array::new_with_elements(scope, &[evaluate.into(), code.into()]))
}

fn evaluator<'s>(scope: &v8::PinScope<'s, '_>, file: &str) -> Option<v8::Local<'s, v8::Function>> {
    let name = v8::String::new(scope, file)?.into();
    let origin = v8::ScriptOrigin::new(scope, name, 0, 0, false, 0, None, false, false, false, None);
    let mut source = Source::new(v8::String::new(scope, EVALUATE)?, Some(&origin));
    compile_function(scope, &mut source, &[], &[], CompileOptions::NoCompileOptions, NoCacheReason::NoReason)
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
