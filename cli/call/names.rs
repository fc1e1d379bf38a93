//! Gives every property a flag of its own, whatever the properties are called.

use std::collections::{HashMap, HashSet};

use heck::ToKebabCase;

/// Switchboard's own flags that no property can take.
const RESERVED: [&str; 4] = ["help", "json", "dry-run", "idempotency-key"];

/// For each property, its spellings without the dashes. The first is the one that help shows.
pub fn spellings(properties: &[&str]) -> Vec<Vec<String>> {
    let kebabs: Vec<_> = properties.iter().map(|name| name.to_kebab_case()).collect();
    let mut claims: HashMap<&str, usize> = HashMap::new();
    for kebab in &kebabs {
        *claims.entry(kebab).or_default() += 1;
    }
    let usable = |name: &str| is_flag_name(name) && !RESERVED.contains(&name);
    let mut spellings = Vec::with_capacity(properties.len());
    for (exact, kebab) in properties.iter().zip(&kebabs) {
        // `maxResults` beside `max_results` leaves `--max-results` ambiguous, so neither gets it.
        let short = (kebab != exact && claims[kebab.as_str()] == 1).then_some(kebab.as_str());
        let names = short.into_iter().chain([*exact]).filter(|name| usable(name));
        spellings.push(names.map(String::from).collect::<Vec<_>>());
    }

    let mut taken: HashSet<String> = spellings.iter().flatten().cloned().collect();
    for (names, kebab) in spellings.iter_mut().zip(&kebabs) {
        if names.is_empty() || RESERVED.contains(&kebab.as_str()) {
            let mut name = format!("arg-{kebab}");
            let mut number = 1;
            while !taken.insert(name.clone()) {
                number += 1;
                name = format!("arg-{kebab}-{number}");
            }
            names.insert(0, name);
        }
    }
    spellings
}

/// Whether `--<name>` reads as a flag, and not as text that happens to start with dashes.
pub fn is_flag_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('-')
        && !name.contains(|c: char| c.is_whitespace() || c.is_control() || c == '=')
}
