// structuredClone.

const { core } = require("ext:core/mod.js");
const { Blob, File } = require("ext:web/blob.js");

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
/** The tags of objects whose state is hidden from a copy of their properties. */
const OPAQUE = new RegExp(
  "^(Weak|Temporal\\.|Intl\\.|Abort|Crypto|Text(En|De)coder)|(Stream|Iterator|Generator)$|" +
    "^(Promise|Symbol|FinalizationRegistry|URL|URLSearchParams|Headers|Request|Response|FormData|Event|EventTarget)$",
);

/** @param {string} what */
const uncloneable = (what) => new DOMException(`${what} could not be cloned`, "DataCloneError");

/**
 * A copy of an object that holds no other values, if it is one.
 * @param {any} value
 * @param {(value: unknown) => any} clone
 */
function copyLeaf(value, clone) {
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) {
    if (value.detached) throw uncloneable("a detached ArrayBuffer");
    const copy = new ArrayBuffer(value.byteLength, value.resizable ? { maxByteLength: value.maxByteLength } : {});
    new Uint8Array(copy).set(new Uint8Array(value));
    return copy;
  }
  if (value instanceof DataView) return new DataView(clone(value.buffer), value.byteOffset, value.byteLength);
  if (core.isTypedArray(value)) {
    // By the tag, since a subclass such as a library's Buffer has a constructor of its own.
    const TypedArray = Reflect.get(globalThis, value[Symbol.toStringTag]);
    return new TypedArray(clone(value.buffer), value.byteOffset, value.length);
  }
  if (value instanceof File) return new File([value], value.name, value);
  if (value instanceof Blob) return new Blob([value], value);
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (core.isBoxedPrimitive(value) && !(value instanceof Symbol)) return Object(value.valueOf());
  return undefined;
}

/** @param {any} value */
function emptyLike(value) {
  if (Array.isArray(value)) return Object.assign([], { length: value.length });
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Error) return new (ERRORS.find(({ name }) => name === value.name) ?? Error)(value.message);
  const kind = value[Symbol.toStringTag];
  if (typeof kind === "string" && OPAQUE.test(kind)) throw uncloneable(`a ${kind}`);
  return {};
}

/**
 * @param {any} copy
 * @param {any} value
 * @param {(value: unknown) => unknown} clone
 */
function fill(copy, value, clone) {
  if (copy instanceof Map) for (const [key, item] of value) copy.set(clone(key), clone(item));
  else if (copy instanceof Set) for (const item of value) copy.add(clone(item));
  else {
    const enumerable = !(copy instanceof Error);
    for (const key of enumerable ? Object.keys(value) : ["stack", "cause"].filter((name) => name in value)) {
      // Assigning would take a key named __proto__ for the prototype.
      Object.defineProperty(copy, key, { value: clone(value[key]), enumerable, writable: true, configurable: true });
    }
  }
}

/**
 * @param {unknown} original
 * @param {{ transfer?: Iterable<unknown> } | null} [options]
 */
function structuredClone(original, options) {
  if (arguments.length === 0) throw new TypeError("structuredClone needs a value");
  const transferred = Array.from(options?.transfer ?? [], (buffer) => {
    if (buffer instanceof ArrayBuffer && !buffer.detached) return buffer;
    throw new DOMException("only an ArrayBuffer that is still attached can be transferred", "DataCloneError");
  });
  /** @type {Map<unknown, unknown>} */
  const copies = new Map();
  /**
   * A list of work instead of recursion, so that depth is no limit.
   * @type {unknown[]}
   */
  const unfilled = [];

  /** @param {unknown} value */
  function clone(value) {
    if (typeof value === "function" || typeof value === "symbol") throw uncloneable(`a ${typeof value}`);
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) {
      const plain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
      const leaf = plain ? undefined : copyLeaf(value, clone);
      copies.set(value, leaf ?? emptyLike(value));
      if (!leaf) unfilled.push(value);
    }
    return copies.get(value);
  }

  const result = clone(original);
  for (const value of unfilled) fill(copies.get(value), value, clone);
  for (const buffer of transferred) buffer.transfer(0);
  return result;
}

module.exports = { structuredClone };
