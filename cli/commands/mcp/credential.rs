//! Tells a credential from an ordinary value, by its name and its look.
//!
//! A wrong yes costs too: the value leaves the preview, and is masked wherever it turns up.

use std::path::Path;

use switchboard_manifests::is_key;

/// A name with one of these words in it, or with a word that has one of the endings, is a credential's.
const SECRET_WORDS: [&str; 12] = [
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "dsn",
    "key",
    "pass",
    "pat",
    "pwd",
    "session",
    "signature",
];
const SECRET_ENDINGS: [&str; 8] =
    ["accesskey", "apikey", "passphrase", "passwd", "password", "privatekey", "secret", "token"];
/// A name that ends in one of these says where a credential is, or of what kind.
const ABOUT_A_CREDENTIAL: [&str; 13] =
    ["dir", "env", "file", "limit", "method", "mode", "name", "path", "port", "timeout", "type", "url", "var"];
const SWITCHES: [&str; 8] = ["auto", "disabled", "enabled", "false", "none", "null", "required", "true"];
const MIN_CREDENTIAL_BYTES: usize = 4;
/// So many letters and digits in a row, of both kinds, are no word.
const RANDOM_CHARS: usize = 16;
const SCHEMES: [&str; 2] = ["Bearer", "Basic"];
const SCRIPT_ENDINGS: [&str; 8] = [".cjs", ".jar", ".js", ".mjs", ".py", ".rb", ".sh", ".ts"];

/// The starts and ends of the names of variables that tell a loader, a runtime or an installer which code to run.
const LOADER_STARTS: [&str; 8] = ["BASH_", "DOTNET_STARTUP", "DYLD_", "GIT_SSH", "LD_", "PERL5", "PYTHON", "ZDOTDIR"];
const LOADER_ENDINGS: [&str; 10] =
    ["COMMAND", "HOME", "INDEX", "INDEX_URL", "LIB", "OPT", "OPTIONS", "OPTS", "PATH", "REGISTRY"];

/// Whether a variable, a header or a part of a URL belongs in the secret store.
pub fn is_credential(name: &str, value: &str) -> bool {
    let is_file = || value.starts_with('/') && Path::new(value).exists();
    !is_trivial(value) && ((names_one(name) && !is_file()) || holds_one(name, value))
}

pub fn names_one(name: &str) -> bool {
    let name = name.trim_start_matches('-').to_lowercase();
    let is_secret = |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    let is_about = name.starts_with("no-") || ABOUT_A_CREDENTIAL.iter().any(|end| name.ends_with(end));
    !is_about && name.split(|c: char| !c.is_ascii_alphanumeric()).any(is_secret)
}

/// Whether a variable says which code runs. No guess may take its value out of the preview.
pub fn is_loader(name: &str) -> bool {
    let name = name.to_uppercase();
    name == "ENV"
        || LOADER_STARTS.iter().any(|start| name.starts_with(start))
        || LOADER_ENDINGS.iter().any(|end| name.ends_with(end))
}

/// Whether an argument has a credential in it. `flag` is the argument before it.
pub fn is_in_argument(flag: &str, text: &str) -> bool {
    let name = Some(flag.trim_start_matches('-')).filter(|name| flag.starts_with('-') && is_key(name));
    match name {
        Some(name) if !text.starts_with(['-', '$']) => is_credential(name, text),
        _ => holds_one("", text),
    }
}

/// Whether text has a URL with a password, a value under a credential's name, or a random word in it.
fn holds_one(label: &str, text: &str) -> bool {
    let is_path = |text: &str| text.starts_with(['/', '.', '~']);
    let is_id = |name: &str| name.to_lowercase().ends_with("id");
    let (mut name, mut name_end, mut in_path) = (label, 0, false);
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).filter(|word| !word.is_empty()) {
        let start = word.as_ptr() as usize - text.as_ptr() as usize;
        if let Some(at) = text[name_end..start].rfind([' ', '=']) {
            in_path = is_path(&text[name_end + at + 1..]);
        }
        let gap = text[name_end..start].trim_matches([' ', '"', '\'']);
        let is_assigned =
            gap.starts_with(['=', ':']) && !gap.contains("//") || gap.is_empty() && name.starts_with("--");
        // A file, an image's digest and a commit say which code runs.
        let is_code = in_path || is_path(text) || SCRIPT_ENDINGS.iter().any(|end| word.ends_with(end));
        let is_version = name == "sha256" || gap == "@" || gap == "#";
        let is_found = if (is_assigned && names_one(name) || SCHEMES.contains(&name)) && !SCHEMES.contains(&word) {
            // A launcher's own placeholder names a credential and is none.
            let value = value_at(&text[name_end..]);
            !is_trivial(value) && !value.starts_with('$')
        } else {
            looks_random(word) && !is_code && !is_version && !is_id(name)
        };
        if is_found {
            return true;
        }
        (name, name_end) = (word, start + word.len());
    }
    has_password(text)
}

/// Whether text has a URL with a password in it.
pub fn has_password(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let login = rest.split([' ', '"', '\'']).next().and_then(|url| url.rsplit_once('@'));
        let Some((user, password)) = login.and_then(|(login, _)| login.split_once(':')) else { return false };
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        !user.contains('/') && !is_port && !password.is_empty() && !password.starts_with("${")
    })
}

/// The value in what follows a name: up to its closing quote, or else to the next separator.
fn value_at(rest: &str) -> &str {
    let rest = rest.trim_start_matches(['"', '\'']).trim_start_matches([' ', '=', ':']);
    let value = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].split(quote).next(),
        _ => rest.split(['"', '\'', '&', ';', ',', ' ']).next(),
    };
    value.unwrap_or_default()
}

fn is_trivial(value: &str) -> bool {
    value.len() < MIN_CREDENTIAL_BYTES || SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch))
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

    const UUID: &str = "123e4567-e89b-42d3-a456-426614174000";

    #[test]
    fn a_credential_is_told_by_its_name_or_its_look() {
        for (name, value, expected) in [
            ("GITHUB_TOKEN", "abcd", true),
            ("accessToken", "abcd", true),
            ("API_TOKEN", "", false),
            ("USE_AUTH", "1", false),
            ("USE_AUTH", "False", false),
            ("AUTH_MODE", "oauth", false),
            ("KEYBOARD", "dvorak", false),
            ("X-Api-Version", "2022-11-28", false),
            ("DATABASE_URL", "postgres://me:pw@db.example/app", true),
            ("DATABASE_URL", "postgres://db.example/app", false),
            ("HEADERS", r#"{"Authorization":"Bearer ntn_4f9a"}"#, true),
            ("LICENCE", UUID, true),
            ("PROJECT_ID", UUID, false),
            ("MODEL", "large-3-5-instruct-20241022", false),
            ("STORE", "/nix/store/4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c/bin", false),
            ("FLAGS", "--require ./setup0123456789abcdefgh", false),
        ] {
            assert_eq!(is_credential(name, value), expected, "{name}={value}");
        }
    }

    #[test]
    fn a_credential_is_found_in_an_argument() {
        for (flag, argument) in [
            ("--api-key", "a bc"),
            ("", "--access-token=a=bc"),
            ("", "postgres://me:p@ss/w@db.example:5432/app"),
            ("", "https://a.example/mcp?apiKey=a%2Fb&x=1"),
            ("--header", "Authorization: Bearer a.b/c="),
            ("--header", "X-Api-Key:abcd"),
            ("--config", r#"{"apiKey": "a bc","n":1}"#),
            ("", "Server=db;Pwd=!x12;User=me"),
            ("-c", "serve --token abcd | tee log"),
            ("-k", "sk_4f9a8b7c6d5e4f3a2b1c"),
            ("", UUID),
        ] {
            assert!(is_in_argument(flag, argument), "{flag} {argument}");
        }
    }

    #[test]
    fn what_says_which_code_runs_or_only_names_a_credential_is_none() {
        for (flag, argument) in [
            ("-y", "awslabs.aws-s3-tables-mcp-server@1.2.3"),
            ("-y", "@auth/token-server"),
            ("", "mcp/git@sha256:4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"),
            ("--from", "git+https://git.example/a/b@4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"),
            ("", "/nix/store/4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c/server"),
            ("", "setup0123456789abcdefgh.js"),
            ("--token-file", "token.txt"),
            ("--project-id", UUID),
            ("-c", "TOKEN=\"$(./other)\" serve"),
            ("--no-auth", "server.js"),
            ("", "--auth=false"),
            ("--header", "Authorization:${AUTH_HEADER}"),
            ("--header", "Authorization: Bearer ${TOKEN}"),
            ("", "http://localhost:3000/@me"),
        ] {
            assert!(!is_in_argument(flag, argument), "{flag} {argument}");
        }
    }
}
