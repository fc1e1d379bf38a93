//! The files that stay out of the snapshot, compiled into the executable because a worker can open none.

use deno_core::op2;
use deno_error::JsErrorBox;

/// A `match` keeps the addresses in code, where a table would need a relocation for each at every start.
macro_rules! files {
    ($($path:literal),* $(,)?) => {
        fn file(path: &str) -> Option<&'static str> {
            match path {
                $($path => Some(include_str!(concat!("../", $path))),)*
                _ => None,
            }
        }
    };
}

files![
    "js/lazy/abort.cjs",
    "js/lazy/clone.cjs",
    "js/lazy/crypto.cjs",
    "js/lazy/encoding.cjs",
    "js/lazy/events.cjs",
    "js/lazy/fetch/body.cjs",
    "js/lazy/fetch/form-data.cjs",
    "js/lazy/fetch/headers.cjs",
    "js/lazy/fetch/request.cjs",
    "js/lazy/fetch/response.cjs",
    "js/lazy/inspect.cjs",
    "js/lazy/intl/collator.cjs",
    "js/lazy/intl/date-pattern.cjs",
    "js/lazy/intl/date-time-format.cjs",
    "js/lazy/intl/decimal.cjs",
    "js/lazy/intl/locale.cjs",
    "js/lazy/intl/number-format.cjs",
    "js/lazy/intl/phrases.cjs",
    "js/lazy/intl/segmenter.cjs",
    "js/lazy/intl/shared.cjs",
    "js/lazy/intl/zones.cjs",
    "js/lazy/pairs.cjs",
    "js/lazy/performance.cjs",
    "js/lazy/streams/pipe.cjs",
    "js/lazy/streams/queue.cjs",
    "js/lazy/streams/readable.cjs",
    "js/lazy/streams/source.cjs",
    "js/lazy/streams/transform.cjs",
    "js/lazy/streams/writable.cjs",
    "js/lazy/url.cjs",
    "js/lazy/virtual-time.cjs",
    "locales/common.json",
    "locales/de-DE.json",
    "locales/en-AU.json",
    "locales/en-CA.json",
    "locales/en-GB.json",
    "locales/en-IN.json",
    "locales/en-US.json",
    "locales/es-ES.json",
    "locales/es-MX.json",
    "locales/fr-FR.json",
    "locales/it-IT.json",
    "locales/ja-JP.json",
    "locales/ko-KR.json",
    "locales/nl-NL.json",
    "locales/pl-PL.json",
    "locales/pt-BR.json",
    "locales/ru-RU.json",
    "locales/sv-SE.json",
    "locales/zh-CN.json",
];

#[op2]
#[string]
pub fn op_web_file(#[string] path: &str) -> Result<&'static str, JsErrorBox> {
    file(path).ok_or_else(|| JsErrorBox::generic(format!("{path} is not part of the runtime")))
}
