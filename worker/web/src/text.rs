//! Text to bytes and back, in the encodings of the WHATWG Encoding standard.

use std::{borrow::Cow, cell::RefCell};

use deno_core::{OpState, Resource, ResourceId, op2, v8};
use deno_error::JsErrorBox;
use encoding_rs::{Decoder, DecoderResult, Encoding};

/// A decoder in the middle of a stream.
struct Decoding(RefCell<Decoder>);

impl Resource for Decoding {}

fn encoding(label: &str) -> Result<&'static Encoding, JsErrorBox> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| JsErrorBox::range_error(format!("the encoding \"{label}\" is not supported")))
}

fn malformed(encoding: &'static Encoding) -> JsErrorBox {
    JsErrorBox::type_error(format!("the data is not valid {}", encoding.name()))
}

fn too_long() -> JsErrorBox {
    JsErrorBox::range_error("the text is too long for a string")
}

/// The standard name for `label`.
#[op2]
#[string]
pub fn op_web_encoding(#[string] label: &str) -> Result<String, JsErrorBox> {
    Ok(encoding(label)?.name().to_ascii_lowercase())
}

/// Decodes a whole text. Valid UTF-8 goes to the engine without a copy on this side.
#[op2]
pub fn op_web_decode<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] label: &str,
    #[buffer] bytes: &[u8],
    fatal: bool,
    keep_bom: bool,
) -> Result<v8::Local<'s, v8::String>, JsErrorBox> {
    let encoding = encoding(label)?;
    let (text, had_errors): (Cow<str>, _) =
        if keep_bom { encoding.decode_without_bom_handling(bytes) } else { encoding.decode_with_bom_removal(bytes) };
    if fatal && had_errors {
        return Err(malformed(encoding));
    }
    v8::String::new(scope, &text).ok_or_else(too_long)
}

/// Starts a stream, which the caller closes as a resource.
#[op2(fast)]
#[smi]
pub fn op_web_decoder(state: &mut OpState, #[string] label: &str, keep_bom: bool) -> Result<ResourceId, JsErrorBox> {
    let encoding = encoding(label)?;
    let decoder =
        if keep_bom { encoding.new_decoder_without_bom_handling() } else { encoding.new_decoder_with_bom_removal() };
    Ok(state.resource_table.add(Decoding(RefCell::new(decoder))))
}

#[op2]
#[string]
pub fn op_web_decode_chunk(
    state: &mut OpState,
    #[smi] id: ResourceId,
    #[buffer] bytes: &[u8],
    fatal: bool,
    last: bool,
) -> Result<String, JsErrorBox> {
    let decoding = state.resource_table.get::<Decoding>(id).map_err(JsErrorBox::from_err)?;
    let mut decoder = decoding.0.borrow_mut();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).ok_or_else(too_long)?);
    if !fatal {
        // The capacity is the worst case, so all of the input is consumed.
        let _ = decoder.decode_to_string(bytes, &mut text, last);
    } else if decoder.decode_to_string_without_replacement(bytes, &mut text, last).0 != DecoderResult::InputEmpty {
        return Err(malformed(decoder.encoding()));
    }
    Ok(text)
}

/// Writes the whole characters that fit, and counts the UTF-16 units read and the bytes written.
#[op2]
#[serde]
pub fn op_web_encode_into(#[string] text: &str, #[buffer] target: &mut [u8]) -> (usize, usize) {
    let fitting = &text[..text.floor_char_boundary(target.len())];
    target[..fitting.len()].copy_from_slice(fitting.as_bytes());
    (fitting.encode_utf16().count(), fitting.len())
}

/// Where `needle` first occurs, or -1.
#[op2(fast)]
pub fn op_web_find(#[buffer] haystack: &[u8], #[buffer] needle: &[u8]) -> f64 {
    memchr::memmem::find(haystack, needle).map_or(-1.0, |index| index as f64)
}
