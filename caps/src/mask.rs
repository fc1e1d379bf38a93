//! Finds secret values in text, in the forms that accidents give them.

use std::{borrow::Cow, collections::BTreeSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::{Engine, engine::general_purpose};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{Error, Secret};

pub const MASK: &str = "***";
/// A shorter piece of a secret would match ordinary text.
const MIN_FRAGMENT_BYTES: usize = 6;
const MIN_LINE_BYTES: usize = 16;
/// In a secret that is a JSON object, such as a login's tokens, a field whose name ends in one of these is one too.
const SECRET_FIELDS: [&str; 6] = ["access", "key", "password", "refresh", "secret", "token"];
const MIN_PRIVATE_BYTES: usize = 4;
const MAX_PRIVATE_BYTES: usize = 4 << 10;
const MAX_PRIVATE_VALUES: usize = 16;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const URI_COMPONENT: &AsciiSet = &UNRESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
const FORM_FIELD: &AsciiSet = &UNRESERVED.remove(b'*').add(b'~');

/// Matches each secret plain, JSON-escaped, percent-encoded, in hex and in base64, in either case.
#[derive(Clone, Default)]
pub struct Mask(Vec<AhoCorasick>);

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut values = Vec::new();
        for secret in secrets {
            values.push(secret.expose().to_owned());
            secret_fields(&serde_json::from_str(secret.expose()).unwrap_or_default(), &mut values);
        }
        let forms: BTreeSet<_> = values.iter().flat_map(|value| forms(value)).collect();
        if forms.is_empty() {
            return Self::default();
        }
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true);
        // The default, a DFA, takes quadratic time to build for a long secret that repeats itself.
        builder.kind(Some(AhoCorasickKind::ContiguousNFA));
        Self(vec![builder.build(forms).expect("secrets are limited in size and number")])
    }

    /// For `writeOnly` values. A caller chooses them, so only the starts of the first few are looked for.
    pub fn of_private(values: Vec<String>) -> Self {
        let values = values.iter().filter(|value| value.len() >= MIN_PRIVATE_BYTES).take(MAX_PRIVATE_VALUES);
        Self::new(&values.map(|it| Secret::new(&it[..it.floor_char_boundary(MAX_PRIVATE_BYTES)])).collect::<Vec<_>>())
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|forms| forms.is_match(bytes))
    }

    /// The longest form. A stream's chunks must overlap by this much for [`Mask::finds`] to miss nothing.
    pub fn longest(&self) -> usize {
        self.0.iter().map(AhoCorasick::max_pattern_len).max().unwrap_or(0)
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().filter(|forms| forms.is_match(text)).fold(text.into(), |text, forms| {
            let mut masked = String::new();
            forms.replace_all_with(&text, &mut masked, |_, _, masked| {
                masked.push_str(MASK);
                true
            });
            masked.into()
        })
    }

    /// Masks, then shortens, so that a cut cannot leave the start of a secret in view.
    pub fn clip(&self, text: &str, max_bytes: usize) -> String {
        crate::text::clip(&self.text(text), max_bytes).into_owned()
    }

    pub fn json(&self, value: &mut Value) {
        if self.0.is_empty() {
            return;
        }
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Number(number) if self.finds(number.to_string().as_bytes()) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.json(&mut field);
                    fields.insert(self.text(&key).into_owned(), field);
                }
            }
            _ => {}
        }
    }

    pub fn error(&self, error: Error) -> Error {
        let clip = |text: &str| self.clip(text, crate::limits::MAX_MESSAGE_BYTES);
        Error { message: clip(&error.message), hint: error.hint.as_deref().map(clip), ..error }
    }
}

fn secret_fields(value: &Value, found: &mut Vec<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        let name = name.to_ascii_lowercase();
        let is_secret = SECRET_FIELDS.iter().any(|end| name.ends_with(end));
        found.extend(field.as_str().filter(|text| is_secret && text.len() >= MIN_FRAGMENT_BYTES).map(String::from));
        secret_fields(field, found);
    }
}

fn forms(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let percent = |set| utf8_percent_encode(secret, set).to_string();
    let mut forms = vec![
        secret.to_owned(),
        escaped.to_owned(),
        escaped.replace('/', "\\/"),
        percent(NON_ALPHANUMERIC),
        percent(UNRESERVED),
        percent(URI_COMPONENT),
        percent(FORM_FIELD).replace("%20", "+"),
    ];
    let fragments = base64_fragments(secret.as_bytes()).chain([hex::encode(secret)]);
    forms.extend(fragments.filter(|form| form.len() >= MIN_FRAGMENT_BYTES));
    // Logs are masked a line at a time, and a key in PEM form has several.
    forms.extend(secret.lines().filter(|line| line.len() >= MIN_LINE_BYTES).map(String::from));
    forms.retain(|form| !form.is_empty());
    forms
}

/// The secret's own base64, and the part of any longer base64 text that depends on the secret alone,
/// at each of its three alignments.
fn base64_fragments(secret: &[u8]) -> impl Iterator<Item = String> {
    [general_purpose::STANDARD_NO_PAD, general_purpose::URL_SAFE_NO_PAD].into_iter().flat_map(move |engine| {
        let shifted = [0, 1, 2].map(|offset: usize| {
            let encoded = engine.encode([&[0; 2][..offset], secret].concat());
            let own = (offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6;
            encoded.get(own).unwrap_or_default().to_owned()
        });
        shifted.into_iter().chain([engine.encode(secret)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "p@ss \"wörd\"/(7)~";

    #[test]
    fn each_encoded_form_is_masked_and_other_text_is_not() {
        let mask = Mask::new([&Secret::new(SECRET)]);
        for form in [
            SECRET,
            r#"p@ss \"wörd\"/(7)~"#,
            "p%40ss%20%22w%C3%B6rd%22%2F(7)~",
            "p%40ss+%22w%c3%b6rd%22%2f%287%29%7e",
            &hex::encode_upper(SECRET),
            &general_purpose::STANDARD_NO_PAD.encode(SECRET),
        ] {
            assert_eq!(mask.text(&format!("<{form}>")), "<***>", "{form}");
        }
        assert_eq!(mask.text("p@ss word"), "p@ss word");
    }

    #[test]
    fn the_credentials_in_a_json_secret_are_masked_and_its_other_fields_are_not() {
        let login =
            r#"{"access":"first-1","refresh":"second-2","client":{"clientSecret":"third-3","tokenUrl":"a.example"}}"#;
        let mask = Mask::new([&Secret::new(login)]);
        assert_eq!(mask.text("first-1 second-2 third-3 a.example"), "*** *** *** a.example");
    }

    #[test]
    fn base64_is_found_at_every_alignment() {
        let mask = Mask::new([&Secret::new(SECRET)]);
        for user in ["a:", "ab:", "abc:"] {
            assert!(mask.finds(general_purpose::STANDARD.encode(format!("{user}{SECRET}!")).as_bytes()));
            assert!(!mask.finds(general_purpose::STANDARD.encode(format!("{user}another one")).as_bytes()));
        }
    }
}
