// The conversions and conventions that all web interfaces share.

/** Passed first to a constructor that only the runtime may call. */
export const INTERNAL = Symbol("internal");

/** @param {unknown} key */
export function requireInternal(key) {
  if (key !== INTERNAL) throw new TypeError("Illegal constructor");
}

/**
 * Gives classes the `Symbol.toStringTag` by which libraries recognise them.
 * @param {...Function} classes
 */
export function tag(...classes) {
  for (const { name, prototype } of classes) {
    Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  }
}

/**
 * A string without lone surrogates, which is what an op can take.
 * @param {unknown} value
 */
export function toText(value) {
  return `${value}`.toWellFormed();
}

/**
 * @param {unknown} value
 * @returns {value is ArrayBuffer | ArrayBufferView}
 */
export function isBinary(value) {
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value);
}

/**
 * The same memory as `source`, not a copy.
 * @param {unknown} source
 * @returns {Uint8Array}
 */
export function viewBytes(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("expected an ArrayBuffer, a typed array or a DataView");
}

/** @param {Uint8Array[]} chunks */
export function concatBytes(chunks) {
  const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/**
 * The pairs in a list of pairs, or the properties of a record.
 * @param {object} init
 * @returns {[unknown, unknown][]}
 */
export function toPairs(init) {
  if (!(Symbol.iterator in init)) return Object.entries(init);
  return Array.from(/** @type {Iterable<Iterable<unknown>>} */ (init), (entry) => {
    const pair = typeof entry === "object" ? [...entry] : [];
    if (pair.length !== 2) throw new TypeError("each entry must be a pair of a name and a value");
    return [pair[0], pair[1]];
  });
}

/**
 * @param {string} what
 * @param {string} [hint]
 */
export function notSupported(what, hint) {
  return new DOMException(`${what} is not supported in a plugin${hint ? `; ${hint}` : ""}`, "NotSupportedError");
}

/**
 * Sets properties as built-in ones are: writable, and not enumerable.
 * @param {object} target
 * @param {Record<string, unknown>} properties
 */
export function define(target, properties) {
  for (const [name, value] of Object.entries(properties)) {
    Object.defineProperty(target, name, { value, writable: true, enumerable: false, configurable: true });
  }
}
