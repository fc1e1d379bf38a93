//! Ranks commands by the words that an agent gives.

use std::cmp::Reverse;

use switchboard_manifests::{Command, Manifest};

const MAX_WORDS: usize = 16;

pub struct Words(Vec<String>);

impl Words {
    pub fn new(typed: &[String]) -> Self {
        let words = typed.iter().flat_map(|text| parts(text)).take(MAX_WORDS).map(str::to_lowercase);
        // A plural is looked for by its stem, which finds both forms.
        let stem = |word: String| word.strip_suffix('s').filter(|it| it.len() > 2).map(String::from).unwrap_or(word);
        Self(words.map(stem).collect())
    }

    pub fn are_all_in(&self, name: &str, command: &Command) -> bool {
        self.0.is_empty() || {
            let text = format!("{name} {}", command.description).to_lowercase();
            self.0.iter().all(|word| text.contains(word))
        }
    }

    /// Each of a plugin's commands that has any of the words, with a key that sorts the best first.
    pub fn rank<'a>(&'a self, manifest: &'a Manifest) -> impl Iterator<Item = (impl Ord + use<>, &'a str)> {
        let about = manifest.description.to_lowercase();
        let of_plugin = |word: &String| (3 * score(manifest.name.as_str(), word)).max(score(&about, word) / 2);
        let plugin_scores: Vec<_> = self.0.iter().map(of_plugin).collect();
        manifest.commands.iter().filter_map(move |(name, command)| {
            let (lower_name, description) = (name.to_lowercase(), command.description.to_lowercase());
            let scores = self.0.iter().zip(&plugin_scores);
            let scores = scores.map(|(word, plugin)| plugin + 4 * score(&lower_name, word) + score(&description, word));
            let (found, total) = scores.fold((0, 0), |(found, total), it| (found + u32::from(it > 0), total + it));
            (found > 0).then_some(((Reverse(found), Reverse(total), name.len()), name.as_str()))
        })
    }
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty())
}

/// A whole word counts for more than the start of one, and that for more than its middle.
fn score(text: &str, word: &str) -> u32 {
    if !text.contains(word) {
        return 0;
    }
    let of_part = |part: &str| match part.strip_prefix(word) {
        Some("" | "s") => 4,
        Some(_) => 2,
        None => 1,
    };
    parts(text).map(of_part).max().unwrap_or(1)
}
