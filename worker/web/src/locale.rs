//! Language tags, plural rules and text segments, from ICU4X.

use deno_core::op2;
use deno_error::JsErrorBox;
use icu_locale::{Locale, LocaleCanonicalizer, LocaleExpander};
use icu_plurals::{PluralCategory, PluralRules};
use icu_segmenter::{GraphemeClusterSegmenter, SentenceSegmenter, WordSegmenter};

pub fn parse(tag: &str) -> Result<Locale, JsErrorBox> {
    tag.parse().map_err(|_| JsErrorBox::range_error(format!("Incorrect locale information provided: {tag}")))
}

/// The canonical form of a tag, with likely subtags added ("maximize"), removed ("minimize") or left alone.
#[op2]
#[string]
pub fn op_web_locale(#[string] tag: &str, #[string] subtags: &str) -> Result<String, JsErrorBox> {
    let mut locale = parse(tag)?;
    LocaleCanonicalizer::new_common().canonicalize(&mut locale);
    match subtags {
        "maximize" => _ = LocaleExpander::new_common().maximize(&mut locale.id),
        "minimize" => _ = LocaleExpander::new_common().minimize(&mut locale.id),
        _ => {}
    }
    Ok(locale.to_string())
}

/// The plural category of a decimal numeral, or without one all of the locale's categories, between spaces.
#[op2]
#[string]
pub fn op_web_plural(#[string] tag: &str, ordinal: bool, #[string] numeral: &str) -> Result<String, JsErrorBox> {
    let locale = parse(tag)?.into();
    let rules = if ordinal { PluralRules::try_new_ordinal(locale) } else { PluralRules::try_new_cardinal(locale) }
        .map_err(|error| JsErrorBox::range_error(error.to_string()))?;
    if numeral.is_empty() {
        return Ok(rules.categories().map(category_name).collect::<Vec<_>>().join(" "));
    }
    let number: fixed_decimal::Decimal =
        numeral.parse().map_err(|_| JsErrorBox::range_error(format!("{numeral} is not a decimal numeral")))?;
    Ok(category_name(rules.category_for(&number)).to_owned())
}

fn category_name(category: PluralCategory) -> &'static str {
    match category {
        PluralCategory::Zero => "zero",
        PluralCategory::One => "one",
        PluralCategory::Two => "two",
        PluralCategory::Few => "few",
        PluralCategory::Many => "many",
        PluralCategory::Other => "other",
    }
}

/// A JSON list with, for each segment, its end in UTF-16 units and whether it is a word.
#[op2]
#[string]
pub fn op_web_segment(#[string] text: &str, #[string] granularity: &str) -> Result<String, JsErrorBox> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let boundaries: Vec<(usize, bool)> = match granularity {
        "word" => WordSegmenter::new_for_non_complex_scripts(Default::default())
            .segment_utf16(&units)
            .iter_with_word_type()
            .map(|(end, kind)| (end, kind.is_word_like()))
            .collect(),
        "sentence" => {
            SentenceSegmenter::new(Default::default()).segment_utf16(&units).map(|end| (end, false)).collect()
        }
        _ => GraphemeClusterSegmenter::new().segment_utf16(&units).map(|end| (end, false)).collect(),
    };
    // The first boundary is the start of the text.
    serde_json::to_string(boundaries.get(1..).unwrap_or_default()).map_err(JsErrorBox::from_err)
}
