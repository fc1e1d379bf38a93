//! `--jq`: filters that see the result and nothing else.

use jaq_core::{
    Compiler, Ctx, Vars,
    data::JustLut,
    load::{self, Arena, File, Loader},
};
use jaq_json::Val;
use switchboard_caps::{Code, Error, Json, Result, text::clip};

use super::exact;
use crate::output;

/// An agent may be allowed to run `switchboard` and nothing else, so a filter must not show it the environment.
const WITHHELD: [&str; 1] = ["env"];

/// What jq's users reach for, and jaq lacks or does otherwise.
const AS_IN_JQ: &str = r#"
    def join($gap): [.[] | if . == null then "" else tostring end] | reduce .[1:][] as $text (.[0] // ""; . + $gap + $text);
    def swap($old; $new): if . == "" then . else split($old) | join($new) end;
    def @tsv: map((strings | swap("\\"; "\\\\") | swap("\t"; "\\t") | swap("\n"; "\\n") | swap("\r"; "\\r")) // .) | join("\t");
    def @csv: map((strings | "\"" + swap("\""; "\"\"") + "\"") // .) | join(",");
    def IN(values): . as $value | any(values; . == $value);
    def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
    def INDEX(key): INDEX(.[]; key);
    def leaf_paths: paths(scalars);
"#;

pub struct Filter(jaq_core::Filter<JustLut<Val>>);

impl Filter {
    pub fn compile(code: &str) -> Result<Self> {
        let invalid = |problem: Option<String>| {
            Error::new(Code::Usage, format!("the --jq filter is not valid: {}", problem.unwrap_or_default()))
                .hint("nothing was called; correct the filter and try again")
        };
        let ours = load::parse(AS_IN_JQ, |parser| parser.defs()).expect("our definitions are valid");
        let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(ours);
        let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        let arena = Arena::default();
        let modules = Loader::new(definitions)
            .load(&arena, File { code, path: () })
            .map_err(|errors| invalid(errors.first().and_then(|(_, error)| syntax_problem(error))))?;
        let compiler = Compiler::default().with_funs(functions.filter(|(name, ..)| !WITHHELD.contains(name)));
        compiler.compile(modules).map(Self).map_err(|errors| {
            let first = errors.iter().flat_map(|(_, undefined)| undefined).next();
            invalid(first.map(|(name, kind)| format!("there is no {} named {name}", kind.as_str())))
        })
    }

    /// Hands over the outputs as they come, while someone reads them. `halt` ends the filter, and never the process.
    pub fn run(&self, json: &str, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let failed = |why: &str| Error::new(Code::Failed, format!("the --jq filter failed: {}", clip(why, 300)));
        let context = Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([]));
        for output in self.0.id.run((context, exact::parse(json)?)).take_while(|_| output::is_open()) {
            let output = match output.map_err(|exception| exception.get_err().map_err(|other| other.get_halt())) {
                Ok(value) => Json(value.to_string()),
                Err(Ok(error)) => return Err(failed(&error.to_string())),
                Err(Err(Ok(0))) => break,
                Err(Err(_)) => return Err(failed("it halted with an error")),
            };
            // jaq also has NaN, byte strings and keys that are not strings.
            let is_json = output.parse::<serde::de::IgnoredAny>().is_ok();
            if !is_json {
                return Err(failed(&format!("{} is not JSON", output.as_str())));
            }
            each(output.as_str())?;
        }
        Ok(())
    }
}

fn syntax_problem(error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(_) => return Some("modules cannot be imported".into()),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found))?,
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found))?,
    };
    let place = if found.is_empty() { "the end".into() } else { format!("`{}`", clip(found, 30)) };
    Some(format!("expected {expected} at {place}"))
}
