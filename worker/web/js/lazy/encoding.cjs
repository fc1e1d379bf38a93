// TextEncoder and TextDecoder.

const { core } = require("ext:core/mod.js");
const { encodeUtf8 } = require("ext:web/blob.js");
const { tag, toText, viewBytes } = require("ext:web/idl.js");

const { op_web_decode, op_web_decode_chunk, op_web_decoder, op_web_encode_into, op_web_encoding } = core.ops;

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return encodeUtf8(text);
  }

  /**
   * @param {string} text
   * @param {Uint8Array} target
   */
  encodeInto(text, target) {
    if (!(target instanceof Uint8Array)) throw new TypeError("encodeInto needs a Uint8Array");
    // No more units than bytes can fit; one more keeps a surrogate pair at the edge whole.
    const [read, written] = op_web_encode_into(toText(`${text}`.slice(0, target.length + 1)), target);
    return { read, written };
  }
}

/** Frees the Rust side of a decoder that is dropped in the middle of a stream. */
const abandoned = new FinalizationRegistry(core.tryClose);

class TextDecoder {
  #encoding;
  #fatal;
  #ignoreBOM;
  /** @type {number | undefined} */
  #stream;

  /**
   * @param {string} [label]
   * @param {{ fatal?: boolean, ignoreBOM?: boolean } | null} [options]
   */
  constructor(label = "utf-8", options = undefined) {
    this.#encoding = op_web_encoding(toText(label));
    this.#fatal = !!options?.fatal;
    this.#ignoreBOM = !!options?.ignoreBOM;
  }

  get encoding() {
    return this.#encoding;
  }
  get fatal() {
    return this.#fatal;
  }
  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  /**
   * @param {ArrayBuffer | ArrayBufferView} [input]
   * @param {{ stream?: boolean } | null} [options]
   * @returns {string}
   */
  decode(input = new Uint8Array(), options = undefined) {
    const bytes = viewBytes(input);
    const last = !options?.stream;
    if (this.#stream === undefined) {
      if (last) return op_web_decode(this.#encoding, bytes, this.#fatal, this.#ignoreBOM);
      this.#stream = op_web_decoder(this.#encoding, this.#ignoreBOM);
      abandoned.register(this, this.#stream, this);
    }
    try {
      return op_web_decode_chunk(this.#stream, bytes, this.#fatal, last);
    } finally {
      if (last) {
        abandoned.unregister(this);
        core.tryClose(this.#stream);
        this.#stream = undefined;
      }
    }
  }
}

tag(TextEncoder, TextDecoder);
module.exports = { TextDecoder, TextEncoder };
