//! Stack traces that give the plugin's own lines and columns.

use std::rc::Rc;

use deno_core::{error::prepare_stack_trace_callback, v8};

use super::folds::Folds;

/// How the text that the engine compiled differs from the plugin's file.
pub struct Positions {
    pub file: String,
    /// Lines ahead of the file's first.
    pub header_lines: usize,
    pub folds: Folds,
}

/// Makes `error.stack`, without the prelude's frames.
///
/// deno_core's own way leaks with each frame, so it serves only a library that formats frames itself.
pub fn prepare<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    error: v8::Local<'s, v8::Value>,
    frames: v8::Local<'s, v8::Array>,
) -> v8::Local<'s, v8::Value> {
    if has_own_formatter(scope) {
        return prepare_stack_trace_callback(scope, error, frames);
    }
    let stack = format(scope, error, frames);
    v8::String::new(scope, &stack).map_or(v8::undefined(scope).into(), Into::into)
}

fn has_own_formatter(scope: &v8::PinScope) -> bool {
    let global = scope.get_current_context().global(scope).into();
    let formatter = property(scope, global, "Error").and_then(|class| property(scope, class, "prepareStackTrace"));
    formatter.is_some_and(|formatter| formatter.is_function())
}

fn format(scope: &mut v8::PinScope, error: v8::Local<v8::Value>, frames: v8::Local<v8::Array>) -> String {
    v8::scope!(scope, scope);
    let text = |key| property(scope, error, key).map(|value| value.to_rust_string_lossy(scope));
    let mut stack = text("name").unwrap_or_else(|| "Error".into());
    if let Some(message) = text("message").filter(|message| !message.is_empty()) {
        stack.extend([": ", &message]);
    }
    let positions = scope.get_slot::<Rc<Positions>>();
    for index in 0..frames.length() {
        let frame = frames.get_index(scope, index).map(|frame| frame.to_rust_string_lossy(scope));
        if let Some(frame) = frame.zip(positions).and_then(|(frame, positions)| positions.correct(&frame)) {
            stack.extend(["\n    at ", &frame]);
        }
        // Frames are large, and the engine holds this array until JavaScript next waits.
        frames.delete_index(scope, index);
    }
    stack
}

fn property<'s>(scope: &v8::PinScope<'s, '_>, of: v8::Local<v8::Value>, key: &str) -> Option<v8::Local<'s, v8::Value>> {
    let value = of.try_cast::<v8::Object>().ok()?.get(scope, v8::String::new(scope, key)?.into())?;
    (!value.is_undefined()).then_some(value)
}

impl Positions {
    /// Corrects a frame such as `run (dist/plugin.js:3:14)`. `None` for one outside the plugin.
    fn correct(&self, frame: &str) -> Option<String> {
        let inside = frame.trim_end_matches(')');
        let (rest, column) = inside.rsplit_once(':')?;
        let (start, line) = rest.rsplit_once(':').filter(|(start, _)| start.ends_with(&self.file))?;
        let line = line.parse::<usize>().ok()?.checked_sub(self.header_lines).filter(|line| *line > 0)?;
        let (line, column) = self.folds.unfold(line, column.parse().ok()?);
        Some(format!("{start}:{line}:{column}{}", &frame[inside.len()..]))
    }
}
