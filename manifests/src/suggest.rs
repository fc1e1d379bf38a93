//! Suggestions for mistyped names.

/// The known name closest to `typed`, if any is close enough to be a slip.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 128;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = typed.to_lowercase();
    let tolerance = (typed.chars().count() / 3).max(2);
    known
        .into_iter()
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= tolerance && *distance < name.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// Says that `typed` is no known `kind`, with the nearest name, or else the names to choose from.
pub(crate) fn unknown<'a>(kind: &str, typed: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> String {
    const MOST_LISTED: usize = 20;
    let advice = match nearest(typed, known.clone()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => match known.into_iter().collect::<Vec<_>>() {
            names if names.is_empty() => "there are none".into(),
            names if names.len() > MOST_LISTED => format!("expected {}, …", names[..MOST_LISTED].join(", ")),
            names => format!("expected one of {}", names.join(", ")),
        },
    };
    format!("unknown {kind} `{}`; {advice}", crate::text::clip(typed, 128))
}
