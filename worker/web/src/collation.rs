//! Comparing strings in a language's order.

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use icu_collator::{
    Collator, CollatorBorrowed,
    options::{AlternateHandling, CaseLevel, CollatorOptions, Strength},
};

/// A sort asks for the same collator many times in a row, so the last one is kept, with its description.
#[derive(Default)]
pub struct LastCollator(Option<(String, CollatorBorrowed<'static>)>);

/// Builds the collator for "<locale> <sensitivity> <ignorePunctuation>". The other options are in the locale.
fn collator(description: &str) -> Result<CollatorBorrowed<'static>, JsErrorBox> {
    let mut words = description.split(' ');
    let locale = crate::locale::parse(words.next().unwrap_or_default())?;
    let (strength, case_level) = match words.next() {
        Some("base") => (Strength::Primary, CaseLevel::Off),
        Some("accent") => (Strength::Secondary, CaseLevel::Off),
        Some("case") => (Strength::Primary, CaseLevel::On),
        _ => (Strength::Tertiary, CaseLevel::Off),
    };
    let mut options = CollatorOptions::default();
    options.strength = Some(strength);
    options.case_level = Some(case_level);
    options.alternate_handling =
        Some(if words.next() == Some("true") { AlternateHandling::Shifted } else { AlternateHandling::NonIgnorable });
    Collator::try_new(locale.into(), options).map_err(|error| JsErrorBox::range_error(error.to_string()))
}

#[op2(fast)]
pub fn op_web_collate(
    state: &mut OpState,
    #[string] description: &str,
    #[string] left: &str,
    #[string] right: &str,
) -> Result<i32, JsErrorBox> {
    let (_, collator) = match &mut state.borrow_mut::<LastCollator>().0 {
        Some(last) if last.0 == description => last,
        stale => stale.insert((description.to_owned(), collator(description)?)),
    };
    Ok(collator.compare(left, right) as i32)
}
