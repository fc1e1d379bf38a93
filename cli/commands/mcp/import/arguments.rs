//! Credentials in a server's arguments. Only the credential is taken out, so the preview still shows what runs.

use std::{collections::BTreeMap, ops::Range};

use switchboard_caps::Result;

use super::placeholders::{Piece, Text, is_blank, key_for};
use crate::commands::mcp::declaration::{is_credential, is_key, usage};

/// A flag that ends in one of these says where a credential is, or of what kind.
const ABOUT_A_CREDENTIAL: [&str; 11] =
    ["dir", "env", "file", "method", "mode", "path", "port", "timeout", "type", "url", "var"];
/// So many letters and digits in a row, of both kinds, are no package's name.
const RANDOM_CHARS: usize = 16;
const SCRIPT_FLAGS: [&str; 4] = ["-c", "-ic", "-lc", "--eval"];
const SCHEMES: [&str; 2] = ["Bearer", "Basic"];

/// A command line with no credential in it.
pub struct Cleaned {
    pub command: Vec<String>,
    /// The variables that it takes its credentials from.
    pub secrets: BTreeMap<String, Option<String>>,
    /// Whether a shell puts them back among the server's arguments.
    pub has_shell: bool,
}

pub fn clean(program: String, arguments: Vec<Text>) -> Result<Cleaned> {
    let is_container = ["docker", "podman"].iter().any(|name| program.rsplit('/').next() == Some(name));
    let (mut words, mut secrets, mut flag) = (vec![Text::plain(program)], BTreeMap::new(), String::new());
    for argument in arguments {
        let mut word = split_out(&flag, &argument);
        // A container gets `-e NAME` from the environment, so that one need not be an argument at all.
        if is_container
            && (flag == "-e" || flag == "--env")
            && word.secrets().next().is_some()
            && let Some((name, _)) = word.template().split_once('=').filter(|(name, _)| is_key(name))
        {
            secrets.insert(name.to_owned(), word.whole().map(|whole| whole[name.len() + 1..].to_owned()));
            word = Text::plain(name);
        }
        flag = argument.template();
        words.push(word);
    }
    if words.iter().all(|word| word.secrets().next().is_none()) {
        return Ok(Cleaned { command: words.iter().map(Text::template).collect(), secrets, has_shell: false });
    }
    let mut script = String::from("exec");
    for word in words {
        script += if word.0.is_empty() { " ''" } else { " " };
        for piece in word.0 {
            script += &match piece {
                Piece::Plain(text) => shlex::try_quote(&text).map_err(|_| usage("an argument holds a NUL"))?.into(),
                Piece::Secret { key, value } => {
                    let mut names = (1..).map(|n| if n == 1 { format!("ARG_{key}") } else { format!("ARG_{key}_{n}") });
                    let name = names.find(|name| secrets.get(name).is_none_or(|other| *other == value));
                    let name = name.expect("numbers do not run out");
                    secrets.insert(name.clone(), value);
                    format!("\"${{{name}}}\"")
                }
            };
        }
    }
    Ok(Cleaned { command: vec!["/bin/sh".into(), "-c".into(), script], secrets, has_shell: true })
}

/// An argument with each credential as a piece of its own. `flag` is the argument before it.
fn split_out(flag: &str, argument: &Text) -> Text {
    let mut word = Text::default();
    for piece in &argument.0 {
        let Piece::Plain(text) = piece else {
            word.push(piece.clone());
            continue;
        };
        let mut done = 0;
        for (name, span) in credentials(flag, text) {
            let value = &text[span.clone()];
            // A launcher's own placeholder names a credential and is none.
            if span.start >= done && !value.is_empty() && !value.starts_with("${") && value != "$" {
                word.push(Piece::Plain(text[done..span.start].into()));
                word.push(Piece::Secret { key: key_for(name), value: (!is_blank(value)).then(|| value.into()) });
                done = span.end;
            }
        }
        word.push(Piece::Plain(text[done..].into()));
    }
    word
}

/// Where the credentials in an argument are, in order, each with a name. They may overlap.
fn credentials<'a>(flag: &'a str, text: &'a str) -> Vec<(&'a str, Range<usize>)> {
    if flag.starts_with('-') && names_one(flag) && !text.starts_with('-') {
        return vec![(flag, 0..text.len())];
    }
    // What follows a credential in a script is code, and must not be hidden with it.
    let is_script = SCRIPT_FLAGS.contains(&flag);
    if let Some((name, _)) = text.split_once('=').filter(|(name, _)| names_one(name) && !is_script) {
        return vec![(name, name.len() + 1..text.len())];
    }
    let mut found: Vec<_> = url_passwords(text).map(|span| ("password", span)).collect();
    let is_path = text.starts_with(['/', '.', '~']);
    let (mut name, mut name_end) = ("", 0);
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).filter(|word| !word.is_empty()) {
        let start = word.as_ptr() as usize - text.as_ptr() as usize;
        let gap = text[name_end..start].trim_matches([' ', '"', '\'']);
        let is_assigned =
            gap.starts_with(['=', ':']) && !gap.contains("//") || gap.is_empty() && name.starts_with("--");
        // An image's digest and a commit say which code runs, so the preview must show them.
        let is_version = name == "sha256" || gap == "@" || gap == "#";
        if (is_assigned && names_one(name) || SCHEMES.contains(&name)) && !SCHEMES.contains(&word) {
            found.push((if SCHEMES.contains(&name) { "token" } else { name }, value_after(text, name_end)));
        } else if looks_random(word) && !is_path && !is_version {
            found.push(("token", start..start + word.len()));
        }
        (name, name_end) = (word, start + word.len());
    }
    found.retain(|(_, span)| !is_script || !text[span.clone()].contains(['`', '(', '|', '\n']));
    found.sort_by_key(|(_, span)| span.start);
    found
}

/// The value that follows a name: up to its closing quote, or else to the next separator.
fn value_after(text: &str, name_end: usize) -> Range<usize> {
    let rest = text[name_end..].trim_start_matches(['"', '\'']).trim_start_matches([' ', '=', ':']);
    let quote = rest.chars().next().filter(|first| "\"'".contains(*first));
    let start = text.len() - rest.len() + usize::from(quote.is_some());
    let end = text[start..].find(|c| quote.map_or("\"'&; ".contains(c), |quote| c == quote));
    start..end.map_or(text.len(), |length| start + length)
}

fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let (login, _) = text[start..].split([' ', '"', '\'']).next()?.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        (!user.contains('/') && !is_port).then(|| start + user.len() + 1..start + login.len())
    })
}

fn names_one(name: &str) -> bool {
    let lower = name.trim_start_matches('-').to_lowercase();
    let is_about = ABOUT_A_CREDENTIAL.iter().any(|end| lower.ends_with(end)) || lower.starts_with("no-");
    is_key(&lower) && !is_about && (is_credential(&lower, "x") || lower == "pwd")
}

fn looks_random(word: &str) -> bool {
    let is_mixed = |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    let runs = || word.split(['-', '_', '.']);
    let is_hex = |run: &&str| run.bytes().all(|byte| byte.is_ascii_hexdigit());
    // The second finds a UUID, whose runs are short.
    runs().any(|run| run.len() >= RANDOM_CHARS && is_mixed(run))
        || runs().filter(is_hex).map(str::len).sum::<usize>() >= 2 * RANDOM_CHARS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(flag: &str, argument: &str) -> String {
        split_out(flag, &Text::plain(argument)).template()
    }

    #[test]
    fn a_credential_is_taken_out_and_nothing_around_it() {
        for (flag, argument, expected) in [
            ("--api-key", "a b", "{API_KEY}"),
            ("", "--access-token=a=b", "--access-token={ACCESS_TOKEN}"),
            ("", "postgres://me:p@ss/w@db.example:5432/app", "postgres://me:{PASSWORD}@db.example:5432/app"),
            ("", "https://a.example/mcp?apiKey=a%2Fb&x=1", "https://a.example/mcp?apiKey={APIKEY}&x=1"),
            ("--header", "Authorization: Bearer a.b/c=", "Authorization: Bearer {TOKEN}"),
            ("--header", "X-Api-Key:abc", "X-Api-Key:{X_API_KEY}"),
            ("--config", r#"{"apiKey": "a b","n":1}"#, r#"{"apiKey": "{APIKEY}","n":1}"#),
            ("", "Server=db;Pwd=!x1;User=me", "Server=db;Pwd={PWD};User=me"),
            ("-c", "serve --token abc | tee log", "serve --token {TOKEN} | tee log"),
            ("-c", "TOKEN=abc; ./other", "TOKEN={TOKEN}; ./other"),
            ("-k", "sk_4f9a8b7c6d5e4f3a2b1c", "{TOKEN}"),
            ("", "123e4567-e89b-42d3-a456-426614174000", "{TOKEN}"),
        ] {
            assert_eq!(shown(flag, argument), expected);
        }
    }

    #[test]
    fn what_says_which_code_runs_stays_in_sight() {
        for (flag, argument) in [
            ("-y", "awslabs.aws-s3-tables-mcp-server@1.2.3"),
            ("-y", "@auth/token-server"),
            ("", "mcp/git@sha256:4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"),
            ("--from", "git+https://git.example/a/b@4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"),
            ("", "/nix/store/4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c/server.js"),
            ("--token-file", "token.txt"),
            ("-c", "TOKEN=\"$(./other)\" serve"),
            ("--no-auth", "server.js"),
            ("--header", "Authorization:${AUTH_HEADER}"),
            ("--header", "Authorization: Bearer ${TOKEN}"),
            ("", "http://localhost:3000/@me"),
        ] {
            assert_eq!(shown(flag, argument), argument);
        }
    }
}
