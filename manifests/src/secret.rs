//! What a manifest says about a secret.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::fields::Fields;

const MAX_KEY_BYTES: usize = 128;

/// Whether this can name a secret or a setting in a manifest. Keys with a dot are left to the broker.
pub fn is_key(text: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&text.len())
        && !text.starts_with('-')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretNote {
    pub description: String,
    /// The page where one is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl SecretNote {
    pub(crate) fn read(fields: &mut Fields) -> Option<Self> {
        let note = Self { description: fields.or_default("description"), url: fields.or_default("url") };
        let is_web = |text: &str| Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !note.url.as_deref().is_none_or(is_web) {
            fields.problem("url", "expected the http or https address of the page where one is made");
        }
        Some(note)
    }

    pub(crate) fn help(&self) -> Option<String> {
        let description = Some(self.description.clone()).filter(|text| !text.is_empty());
        let page = self.url.as_ref().map(|url| format!("make one at {url}"));
        description.into_iter().chain(page).reduce(|description, page| format!("{description}; {page}"))
    }
}
