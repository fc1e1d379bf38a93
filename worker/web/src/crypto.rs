//! Random bytes, digests and HMAC.

use deno_core::op2;
use deno_error::JsErrorBox;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

/// Evaluates `$body` with `$hash` standing for the type of the hash that Web Crypto calls `$name`.
macro_rules! with_hash {
    ($name:expr, $hash:ident => $body:expr) => {
        with_hash!($name, $hash => $body; "SHA-1" Sha1, "SHA-256" Sha256, "SHA-384" Sha384, "SHA-512" Sha512)
    };
    ($name:expr, $hash:ident => $body:expr; $($known:literal $type:ty),*) => {
        match $name {
            $($known => {
                type $hash = $type;
                Ok($body)
            })*
            other => Err(JsErrorBox::type_error(format!("{other} is not a supported hash"))),
        }
    };
}

/// Asks the kernel each time, so there is no generator state for a snapshot to copy.
#[op2(fast)]
pub fn op_web_random(#[buffer] bytes: &mut [u8]) -> Result<(), JsErrorBox> {
    getrandom::fill(bytes).map_err(|error| JsErrorBox::generic(format!("no random bytes: {error}")))
}

#[op2]
#[buffer]
pub fn op_web_digest(#[string] hash: &str, #[buffer] data: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    with_hash!(hash, Hash => Hash::digest(data).to_vec())
}

#[op2]
#[buffer]
pub fn op_web_hmac(#[string] hash: &str, #[buffer] key: &[u8], #[buffer] data: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    with_hash!(hash, Hash => {
        let mac = Hmac::<Hash>::new_from_slice(key).map_err(|error| JsErrorBox::type_error(error.to_string()))?;
        mac.chain_update(data).finalize().into_bytes().to_vec()
    })
}
