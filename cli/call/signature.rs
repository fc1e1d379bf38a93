//! A command, or one of its flags, in a few words.

use switchboard_caps::control::Standing;

use super::{
    Target,
    flags::{Flag, Flags},
    shape::Shape,
};
use crate::output::{fit, value};

const MAX_OPTIONAL_FLAGS: usize = 6;
const MAX_CHOICES_WIDTH: usize = 40;
const MAX_SUMMARY_WIDTH: usize = 110;

/// Such as `find <text> --folder TEXT [--limit N]`.
pub fn signature(target: &Target) -> String {
    let flags = Flags::of(&target.command);
    let mut words = vec![target.name.clone()];
    words.extend(flags.positional.iter().map(|&index| positional(&flags.all[index])));
    let others = flags.all.iter().enumerate().filter(|(index, _)| !flags.positional.contains(index));
    let (required, optional): (Vec<_>, Vec<_>) = others.map(|(_, flag)| flag).partition(|flag| flag.required);
    words.extend(required.into_iter().map(with_value));
    words.extend(optional.iter().take(MAX_OPTIONAL_FLAGS).map(|flag| format!("[{}]", with_value(flag))));
    if optional.len() > MAX_OPTIONAL_FLAGS {
        words.push(format!("[{} more]", optional.len() - MAX_OPTIONAL_FLAGS));
    }
    fit(&words.join(" "), usize::MAX)
}

/// What a caller should know before calling, such as `write, ask`.
pub fn marks(target: &Target) -> String {
    let standing = match target.standing {
        Standing::Allowed => None,
        Standing::Ask => Some("ask"),
        Standing::Disabled => Some("disabled"),
    };
    target.command.write.then_some("write").into_iter().chain(standing).collect::<Vec<_>>().join(", ")
}

/// The signature with its marks, and under it the start of the description.
pub fn entry(prefix: &str, target: &Target) -> String {
    let marks = Some(marks(target)).filter(|marks| !marks.is_empty()).map(|marks| format!("  ({marks})"));
    let lines = format!(
        "{prefix}{}{}\n      {}",
        signature(target),
        marks.unwrap_or_default(),
        summary(&target.command.description)
    );
    lines.trim_end().into()
}

/// The first paragraph of a description, as one short line.
pub fn summary(description: &str) -> String {
    let paragraph = description.trim().lines().take_while(|line| !line.trim().is_empty());
    fit(&paragraph.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "), MAX_SUMMARY_WIDTH)
}

/// What stands for a value in help.
pub fn placeholder(shape: &Shape) -> String {
    if shape.kinds.is_list() { single_placeholder(&shape.item()) } else { single_placeholder(shape) }
}

fn single_placeholder(shape: &Shape) -> String {
    let kinds = shape.kinds;
    let choices = choices(shape).join("|");
    match () {
        () if kinds.file => "PATH".into(),
        () if kinds.is_any() => "VALUE".into(),
        () if !kinds.text && (1..=MAX_CHOICES_WIDTH).contains(&choices.len()) => choices,
        () => {
            let names = [
                (kinds.number(), "N"),
                (kinds.string(), "TEXT"),
                (kinds.boolean && !kinds.text, "true|false"),
                (kinds.object || kinds.array, "JSON"),
            ];
            names.into_iter().filter_map(|(allowed, name)| allowed.then_some(name)).collect::<Vec<_>>().join("|")
        }
    }
}

/// The values that the schema lists, as they are typed.
pub fn choices(shape: &Shape) -> Vec<String> {
    let typed = shape.choices().filter(|choice| !choice.is_null());
    typed.map(|choice| fit(&value::plain(&choice.to_string()), usize::MAX)).collect()
}

fn positional(flag: &Flag) -> String {
    let (name, more) = (&flag.names[0], if flag.repeats() { "…" } else { "" });
    if flag.required { format!("<{name}>{more}") } else { format!("[<{name}>{more}]") }
}

fn with_value(flag: &Flag) -> String {
    if flag.shape.kinds.is_switch() {
        return flag.label();
    }
    format!("{} {}{}", flag.label(), placeholder(&flag.shape), if flag.repeats() { "…" } else { "" })
}
