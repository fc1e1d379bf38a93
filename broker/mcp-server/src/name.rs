//! Tool names. Each depends on its own command alone, so it stays the same whatever else is installed.

use switchboard_manifests::{Digest, InstanceId};

/// MCP allows more, and dots too, but the model APIs behind its clients do not all.
const MAX_BYTES: usize = 64;
const SEPARATOR: &str = "__";
/// No plain name has this in it.
const DIGEST_MARK: &str = "___";
const DIGEST_CHARS: usize = 12;

/// `plugin__command` or `plugin__instance__command`. One that would be too long, invalid or ambiguous ends in a digest.
pub fn of(instance: &InstanceId, command: &str) -> String {
    let named = (!instance.is_default()).then(|| instance.name());
    let parts: Vec<_> = [instance.plugin().as_str()].into_iter().chain(named).chain([command]).collect();
    let name = parts.join(SEPARATOR);
    let is_plain = |part: &&str| !part.contains('.') && part.split('_').all(|word| !word.is_empty());
    if name.len() <= MAX_BYTES && parts.iter().all(is_plain) {
        return name;
    }
    let digest = Digest::of(format!("{instance} {command}").as_bytes());
    let room = MAX_BYTES - DIGEST_MARK.len() - DIGEST_CHARS;
    format!("{:.room$}{DIGEST_MARK}{digest:.DIGEST_CHARS$}", name.replace('.', "_"))
}

/// The command that a plain name stands for.
pub fn parse(name: &str) -> Option<(InstanceId, &str)> {
    let (owner, command) = name.rsplit_once(SEPARATOR)?;
    let instance = owner.replace(SEPARATOR, "@").parse().ok()?;
    (of(&instance, command) == name).then_some((instance, command))
}

pub fn has_digest(name: &str) -> bool {
    name.contains(DIGEST_MARK)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_valid_unique_and_never_lead_to_another_command() {
        let long = "x".repeat(64);
        let instances = ["a", "a@b", "a__b", "a_", "a@b_", "a_b", &long, &format!("{long}@{long}")];
        let commands = ["c", "_c", "b__c", "b.c", "b_c", "B_c", &long, &format!("{long}y")];
        let mut seen = HashSet::new();
        for instance in instances.map(|text| text.parse::<InstanceId>().unwrap()) {
            for command in commands {
                let name = of(&instance, command);
                let is_valid = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
                assert!(is_valid && name.len() <= MAX_BYTES && seen.insert(name.clone()), "{name}");
                assert_eq!(parse(&name), (!has_digest(&name)).then(|| (instance.clone(), command)), "{name}");
            }
        }
        assert!(seen.contains("a__b__c") && seen.contains("a_b__b_c"));
    }
}
