//! Text from plugins and callers, made safe to keep and to show.

use std::{borrow::Cow, fmt::Display};

/// Shortens text to about `max_bytes`, and marks the cut.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Text for one line or table cell: whatever could move the cursor or reorder text is shown escaped.
pub fn harmless_line(text: &str) -> Cow<'_, str> {
    escape(text, is_control)
}

/// As [`harmless_line`], but newlines and tabs stay.
pub fn harmless_text(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_control(c) && c != '\n' && c != '\t')
}

/// As [`harmless_line`], for text that a person consents to: what a terminal would not draw is escaped too.
/// That takes joined emoji and Persian words apart, so ordinary output does without it.
pub fn revealed_line(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_control(c) || is_invisible(c))
}

/// Items as a sentence lists them: `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

fn is_control(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || reorders || matches!(c, '\u{2028}' | '\u{2029}')
}

/// Unicode's `Default_Ignorable_Code_Point`.
fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
            | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfff8
            | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
}

/// The escapes are JSON's, so JSON that passes through here keeps its meaning.
fn escape(text: &str, unsafe_char: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            c if !unsafe_char(c) => escaped.push(c),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            c => escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_escaped_and_letters_are_not() {
        assert_eq!(harmless_line("é\x1b[2J\n\u{202e}"), "é\\u001b[2J\\n\\u202e");
        assert_eq!(harmless_text("a\n\tb\r"), "a\n\tb\\r");
    }

    #[test]
    fn invisible_characters_are_revealed_only_on_request_and_as_valid_json() {
        let text = "👩\u{200d}💻 می\u{200c}روم\u{e0041}";
        assert_eq!(harmless_line(text), text);
        let revealed = revealed_line(text);
        assert_eq!(revealed, "👩\\u200d💻 می\\u200cروم\\udb40\\udc41");
        assert_eq!(serde_json::from_str::<String>(&format!("\"{revealed}\"")).unwrap(), text);
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(clip("aé", 2), "a…");
        assert_eq!(clip("aé", 3), "aé");
    }
}
