// Blob and File. Their bytes never change, so slices and bodies share them.

import { core } from "ext:core/mod.js";
import { concatBytes, isBinary, tag, toText, viewBytes } from "ext:web/idl.js";
import { load } from "ext:web/lazy.js";

const { op_encode, op_web_decode } = core.ops;

/**
 * A blob's own bytes, which the caller must not change.
 * @type {(blob: Blob) => Uint8Array}
 */
export let blobBytes;

/**
 * Fills a new, empty Blob or File with bytes that the caller gives up, without copying them.
 * @type {<T extends Blob>(blob: T, bytes: Uint8Array) => T}
 */
export let adoptBytes;

/**
 * @param {unknown} text
 * @returns {Uint8Array}
 */
export function encodeUtf8(text) {
  return op_encode(toText(text));
}

/**
 * @param {Uint8Array} bytes
 * @returns {string}
 */
export function decodeUtf8(bytes) {
  return op_web_decode("utf-8", bytes, false, false);
}

export class Blob {
  /** @type {Uint8Array} */
  #bytes;
  #type;

  static {
    blobBytes = (blob) => blob.#bytes;
    adoptBytes = (blob, bytes) => {
      blob.#bytes = bytes;
      return blob;
    };
  }

  /**
   * @param {Iterable<unknown>} [parts]
   * @param {{ type?: string, endings?: string } | null} [options]
   */
  constructor(parts = [], options = undefined) {
    if (typeof parts !== "object") throw new TypeError("a Blob's parts must be a list");
    const given = [...parts];
    const chunks = given.map((part) => {
      if (part instanceof Blob) return part.#bytes;
      if (isBinary(part)) return viewBytes(part);
      return encodeUtf8(options?.endings === "native" ? `${part}`.replace(/\r\n?/g, "\n") : part);
    });
    const [first] = chunks;
    this.#bytes = first && chunks.length === 1 && !isBinary(given[0]) ? first : concatBytes(chunks);
    const type = `${options?.type ?? ""}`;
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get size() {
    return this.#bytes.length;
  }
  get type() {
    return this.#type;
  }

  /**
   * @param {number} [start]
   * @param {number} [end]
   * @param {string} [type]
   */
  slice(start, end, type = "") {
    return adoptBytes(new Blob([], { type }), this.#bytes.subarray(start, end));
  }

  async text() {
    return decodeUtf8(this.#bytes);
  }
  async bytes() {
    return this.#bytes.slice();
  }
  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }
  /** @returns {InstanceType<typeof import("ext:web/lazy/streams/readable.cjs").ReadableStream>} */
  stream() {
    return load("ext:web/lazy/streams/readable.cjs").streamOfBytes(this.#bytes);
  }
}

export class File extends Blob {
  #name;
  #lastModified;

  /**
   * @param {Iterable<unknown>} parts
   * @param {string} name
   * @param {{ type?: string, endings?: string, lastModified?: number } | null} [options]
   */
  constructor(parts, name, options = undefined) {
    if (arguments.length < 2) throw new TypeError("a File needs its parts and a name");
    super(parts, options);
    this.#name = toText(name);
    this.#lastModified = Math.trunc(Number(options?.lastModified ?? Date.now())) || 0;
  }

  get name() {
    return this.#name;
  }
  get lastModified() {
    return this.#lastModified;
  }
}

tag(Blob, File);
