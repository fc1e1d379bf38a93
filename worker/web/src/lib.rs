//! The web's globals for plugins: the JavaScript in `js/` and the ops beneath it.
//!
//! The modules listed here are evaluated into the snapshot, which every worker pays for. The rest is in
//! `js/lazy/` and is compiled when a plugin first touches it.
//!
//! The rest of the worker uses:
//!
//! - `setHooks` and `cancelTimers` of `ext:web/hooks.js`;
//! - `patchBuiltIns` of `ext:web/intl.js`;
//! - `blobBytes` and `adoptBytes` of `ext:web/blob.js`, which move bytes out of and into a blob without a copy;
//! - `takeBody` of `ext:web/lazy/fetch/request.cjs` and `fetchedResponse` of `ext:web/lazy/fetch/response.cjs`,
//!   through `load` of `ext:web/lazy.js`. Calling that while the snapshot is made would put them in it.

mod buffer;
mod clock;
mod collation;
mod crypto;
mod embedded;
mod locale;
mod text;
mod url;
mod zone;

use switchboard_no_wasm as _;

deno_core::extension!(
    web,
    ops = [
        buffer::op_web_will_fill,
        clock::op_web_now,
        collation::op_web_collate,
        crypto::op_web_digest,
        crypto::op_web_hmac,
        crypto::op_web_random,
        embedded::op_web_file,
        locale::op_web_locale,
        locale::op_web_plural,
        locale::op_web_segment,
        text::op_web_decode,
        text::op_web_decode_chunk,
        text::op_web_decoder,
        text::op_web_encode_into,
        text::op_web_encoding,
        text::op_web_find,
        url::op_web_form_parse,
        url::op_web_url_parse,
        url::op_web_url_set,
        zone::op_web_zone_name,
        zone::op_web_zone_offset,
    ],
    esm_entry_point = "ext:web/globals.js",
    esm = [dir "js",  "blob.js", "console.js",  "globals.js", "hooks.js", "idl.js", "intl.js", "lazy.js", "timers.js"],
    state = |state| {
        state.put(clock::Origin::now());
        state.put(collation::LastCollator::default());
        state.put(zone::Zones::default());
    },
);
