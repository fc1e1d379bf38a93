//! Puts a call's arguments together from `--args`, flags and positionals.

use indexmap::IndexMap;
use switchboard_caps::{Code, Error, Json, Result};

use super::{
    flags::{Flags, Given},
    input::Inputs,
    typed::{self, Raw},
};

/// Each value is JSON text, exactly as it was given.
pub type Arguments = IndexMap<String, Raw>;

pub async fn gather(
    inputs: &Inputs<'_>,
    flags: &Flags<'_>,
    given: Vec<Option<Given>>,
    all_at_once: Option<&str>,
) -> Result<Arguments> {
    let mut arguments = match all_at_once {
        Some(source) => read_object(inputs, source).await?,
        None => Arguments::new(),
    };
    for (flag, given) in flags.all.iter().zip(given) {
        let value = match given {
            Some(Given::Words(words)) => typed::value(&flag.label(), &flag.shape, &words)?,
            Some(Given::TextFile(path)) => typed::raw(&inputs.text(&path).await?),
            None => continue,
        };
        arguments.insert(flag.property.into(), value);
    }
    Ok(arguments)
}

/// Reads `JSON`, `@file` or `-`.
pub async fn read_object(inputs: &Inputs<'_>, source: &str) -> Result<Arguments> {
    let path = source.strip_prefix('@').or((source == "-").then_some(source));
    let json = match path {
        Some(path) => Json(inputs.text(path).await?),
        None => Json(source.into()),
    };
    serde_json::from_str(json.as_str()).map_err(|error| {
        // serde's own message for the wrong type would quote the value, which may be a password.
        let problem = if error.is_data() { "it is JSON of another kind".into() } else { error.to_string() };
        Error::new(Code::InvalidArguments, format!("--args must be one JSON object: {problem}"))
            .hint(r#"write --args '{"name":"value"}', or --args @file, or --args - for standard input"#)
    })
}
