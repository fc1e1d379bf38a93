//! A command's flags, made from its schema, and the words that a command line gives to each.

use std::collections::HashMap;

use clap::{Arg, ArgAction, ArgMatches};
use switchboard_caps::{Code, Error, Result, text::clip};
use switchboard_manifests::Command;

use super::{
    line, names,
    options::{OWN, Options, Own},
    shape::Shape,
};

pub struct Flags<'a> {
    pub all: Vec<Flag<'a>>,
    /// Indexes into `all`.
    pub positional: Vec<usize>,
    /// Every spelling that a property has taken.
    taken: HashMap<String, Takes>,
}

pub struct Flag<'a> {
    pub property: &'a str,
    pub shape: Shape<'a>,
    pub required: bool,
    /// Without the dashes. The first is the one that help shows.
    pub names: Vec<String>,
    /// The spellings of `--no-<name>` for a switch, or of `--<name>-file` for text.
    pub companions: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    TrueOrFalse,
    Value,
}

/// What a command line gave for one property.
pub enum Given {
    Words(Vec<String>),
    /// The path of a file that holds its text, or `-`.
    TextFile(String),
}

impl<'a> Flags<'a> {
    pub fn of(command: &'a Command) -> Self {
        let input = Shape::of(command.input.json());
        let (properties, shapes): (Vec<_>, Vec<_>) = input.properties().unzip();
        let spellings = names::spellings(&properties);
        let mut taken = HashMap::new();
        for (names, shape) in spellings.iter().zip(&shapes) {
            let takes = if shape.kinds.is_switch() { Takes::TrueOrFalse } else { Takes::Value };
            taken.extend(names.iter().map(|name| (name.clone(), takes)));
        }

        let mut all = Vec::with_capacity(shapes.len());
        for ((property, shape), names) in properties.iter().zip(shapes).zip(spellings) {
            let kinds = shape.kinds;
            let is_text = kinds.string() && !kinds.file && (kinds.text || shape.choices().next().is_none());
            let mut companions = Vec::new();
            for name in names.iter().filter(|_| kinds.is_switch() || is_text) {
                let (companion, takes) = if is_text {
                    (format!("{name}-file"), Takes::Value)
                } else {
                    (format!("no-{name}"), Takes::Nothing)
                };
                if !taken.contains_key(&companion) {
                    taken.insert(companion.clone(), takes);
                    companions.push(companion);
                }
            }
            all.push(Flag { property, shape, required: input.requires(property), names, companions });
        }
        let place = |name: &String| properties.iter().position(|property| property == name);
        Self { all, positional: command.positional.iter().filter_map(place).collect(), taken }
    }

    /// Switchboard's flags that no property has taken.
    pub fn own(&self) -> impl Iterator<Item = &'static Own> {
        OWN.iter().filter(|own| !self.taken.contains_key(own.name))
    }

    /// Reads the words after a command's name. The answer has a place for each of [`Flags::all`].
    pub fn parse(&self, options: &mut Options, words: &[String], hint: &str) -> Result<Vec<Option<Given>>> {
        let (flags, positionals) = self.sort(words, hint)?;
        let mut given: Vec<_> = self.all.iter().map(|_| None).collect();
        if flags.iter().any(|flag| flag == "--help" || flag == "-h") {
            options.help = true;
            options.json |= flags.iter().any(|flag| flag == "--json");
            return Ok(given);
        }
        if !flags.is_empty() {
            let parser = line::parser().args(self.all.iter().flat_map(Flag::args)).args(self.own().map(Own::arg));
            let mut matches = line::parse(parser, &flags, hint)?;
            options.update(&matches);
            given = self.all.iter().map(|flag| flag.given(&mut matches)).collect();
        }

        let mut positionals = positionals.into_iter().peekable();
        for (order, &index) in self.positional.iter().enumerate() {
            if given[index].is_none() && positionals.peek().is_some() {
                let takes_rest = order + 1 == self.positional.len() && self.all[index].repeats();
                let count = if takes_rest { usize::MAX } else { 1 };
                given[index] = Some(Given::Words(positionals.by_ref().take(count).collect()));
            }
        }
        match positionals.next() {
            Some(extra) => {
                let message = format!("one argument too many: {:?} (text with spaces needs quotes)", clip(&extra, 60));
                Err(Error::new(Code::Usage, message).hint(hint))
            }
            None => Ok(given),
        }
    }

    /// Parts flags, each joined to its value, from positionals. clap alone would either refuse text
    /// that starts with a dash, or take `--dry-run` as the value of a flag whose value went missing.
    fn sort(&self, words: &[String], hint: &str) -> Result<(Vec<String>, Vec<String>)> {
        let (mut flags, mut positionals) = (Vec::new(), Vec::new());
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            if word == "--" {
                positionals.extend(words.cloned());
                break;
            }
            if !looks_like_flag(word) {
                positionals.push(word.clone());
                continue;
            }
            if !word.starts_with("--") && word != "-h" {
                let error = Error::new(Code::Usage, format!("there is no flag {word}: flags have two dashes"));
                return Err(error.hint(format!("if it is text, put `--` before it; {hint}")));
            }
            let value = match self.takes(word).filter(|_| !word.contains('=')) {
                Some(Takes::Value) => words.next(),
                Some(Takes::TrueOrFalse) => words.next_if(|next| *next == "true" || *next == "false"),
                Some(Takes::Nothing) | None => None,
            };
            match value {
                Some(value) if self.takes(value).is_some() => {
                    let error = Error::new(Code::Usage, format!("{word} needs a value, and {value} is a flag"));
                    return Err(error.hint(format!("if that is the value, write {word}={value}")));
                }
                Some(value) => flags.push(format!("{word}={value}")),
                None => flags.push(word.clone()),
            }
        }
        Ok((flags, positionals))
    }

    /// `None` for a word that is not one of this command's flags.
    fn takes(&self, word: &str) -> Option<Takes> {
        let name = word.strip_prefix("--")?.split('=').next()?;
        let own = || Own::named(name).map(|own| if own.value.is_some() { Takes::Value } else { Takes::Nothing });
        self.taken.get(name).copied().or_else(own)
    }
}

impl Flag<'_> {
    pub fn label(&self) -> String {
        format!("--{}", self.names[0])
    }

    /// Whether its schema names an array, as opposed to allowing anything.
    pub fn repeats(&self) -> bool {
        self.shape.kinds.array && !self.shape.kinds.is_any()
    }

    /// The flag, then its companion if it has one. Their ids start with dashes, unlike those of our own flags.
    fn args(&self) -> impl Iterator<Item = Arg> {
        let named = |names: &[String]| {
            let (first, others) = names.split_first()?;
            Some(Arg::new(format!("--{first}")).long(first.clone()).aliases(others.iter().cloned()))
        };
        let is_switch = self.shape.kinds.is_switch();
        let flag = named(&self.names).map(|flag| match is_switch {
            true => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
            false => flag.action(if self.repeats() { ArgAction::Append } else { ArgAction::Set }),
        });
        let companion = named(&self.companions).map(|companion| match is_switch {
            true => companion.num_args(0).default_missing_value("false").action(ArgAction::Set),
            false => companion.value_name("PATH|-"),
        });
        let flag = flag.map(|flag| flag.value_name("VALUE"));
        flag.into_iter().chain(companion.map(|companion| companion.conflicts_with(self.label())))
    }

    fn given(&self, matches: &mut ArgMatches) -> Option<Given> {
        if let Some(words) = matches.remove_many(&self.label()) {
            return Some(Given::Words(words.collect()));
        }
        let word = matches.remove_one(&format!("--{}", self.companions.first()?))?;
        Some(if self.shape.kinds.is_switch() { Given::Words(vec![word]) } else { Given::TextFile(word) })
    }
}

/// `--name`, `--name=value` and `-x` do. `-5`, `- item`, `-2h` and `--- a/file` do not.
fn looks_like_flag(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => long.split('=').next().is_some_and(names::is_flag_name),
        None => word.strip_prefix('-').is_some_and(|short| {
            short.starts_with(|c: char| c.is_ascii_alphabetic()) && !short.contains(char::is_whitespace)
        }),
    }
}
