// Web Crypto: random values, digests and HMAC. Everything else throws NotSupportedError.

const { core } = require("ext:core/mod.js");
const { INTERNAL, notSupported, requireInternal, tag, viewBytes } = require("ext:web/idl.js");

const { op_web_digest, op_web_hmac, op_web_random } = core.ops;

/**
 * @typedef {string | { name: string, hash?: Algorithm, length?: number }} Algorithm
 * @typedef {{ name: "HMAC", hash: { name: string }, length: number }} KeyAlgorithm
 */

const MAX_RANDOM_BYTES = 65536;
/** Each hash's block, in bits, which is the default length of its key. */
const BLOCK_BITS = new Map(Object.entries({ "SHA-1": 512, "SHA-256": 512, "SHA-384": 1024, "SHA-512": 1024 }));

/** @param {Algorithm | undefined} algorithm */
function nameOf(algorithm) {
  const name = typeof algorithm === "string" ? algorithm : algorithm?.name;
  if (name === undefined) throw new TypeError("an algorithm or its hash is missing");
  return name.toUpperCase();
}

/** @param {Algorithm | undefined} algorithm */
function hashName(algorithm) {
  const name = nameOf(algorithm);
  if (!BLOCK_BITS.has(name)) throw notSupported(`the hash ${name}`);
  return name;
}

/** @param {Algorithm} algorithm */
function requireHmac(algorithm) {
  if (nameOf(algorithm) !== "HMAC") throw notSupported(`the algorithm ${nameOf(algorithm)}`);
  return typeof algorithm === "string" ? { name: algorithm } : algorithm;
}

/** @type {(key: CryptoKey) => Uint8Array} */
let secretOf;

class CryptoKey {
  #secret;
  #hash;
  #extractable;
  /** @type {string[]} */
  #usages;

  static {
    secretOf = (key) => key.#secret;
  }

  /**
   * @param {symbol} key
   * @param {{ secret: Uint8Array, hash: string, extractable: boolean, usages: string[] }} parts
   */
  constructor(key, parts) {
    requireInternal(key);
    this.#secret = parts.secret;
    this.#hash = parts.hash;
    this.#extractable = !!parts.extractable;
    this.#usages = [...new Set(parts.usages)];
    if (this.#usages.length === 0 || this.#usages.some((usage) => usage !== "sign" && usage !== "verify")) {
      throw new DOMException("an HMAC key's usages are sign, verify or both", "SyntaxError");
    }
    if (this.#secret.length === 0) throw new DOMException("the key is empty", "DataError");
  }

  get type() {
    return "secret";
  }
  get extractable() {
    return this.#extractable;
  }
  /** @returns {KeyAlgorithm} */
  get algorithm() {
    return { name: "HMAC", hash: { name: this.#hash }, length: this.#secret.length * 8 };
  }
  get usages() {
    return [...this.#usages];
  }
}

/**
 * @param {"sign" | "verify"} usage
 * @param {Algorithm} algorithm
 * @param {CryptoKey} key
 * @param {unknown} data
 */
function hmac(usage, algorithm, key, data) {
  requireHmac(algorithm);
  const secret = secretOf(key);
  if (!key.usages.includes(usage)) throw new DOMException(`the key may not ${usage}`, "InvalidAccessError");
  return op_web_hmac(key.algorithm.hash.name, secret, viewBytes(data));
}

class SubtleCrypto {
  static {
    for (const name of ["encrypt", "decrypt", "deriveBits", "deriveKey", "wrapKey", "unwrapKey"]) {
      const value = () => Promise.reject(notSupported(`crypto.subtle.${name}`));
      Object.defineProperty(this.prototype, name, { value, writable: true, configurable: true });
    }
  }

  /**
   * @param {Algorithm} algorithm
   * @param {unknown} data
   */
  async digest(algorithm, data) {
    return op_web_digest(hashName(algorithm), viewBytes(data)).buffer;
  }

  /**
   * @param {Algorithm} algorithm
   * @param {boolean} extractable
   * @param {string[]} usages
   */
  async generateKey(algorithm, extractable, usages) {
    const settings = requireHmac(algorithm);
    const hash = hashName(settings.hash);
    const bits = Number(settings.length ?? BLOCK_BITS.get(hash));
    if (bits % 8 !== 0) throw notSupported("a key that is not whole bytes");
    const secret = new Uint8Array(bits / 8);
    op_web_random(secret);
    return new CryptoKey(INTERNAL, { secret, hash, extractable, usages });
  }

  /**
   * @param {string} format
   * @param {any} data
   * @param {Algorithm} algorithm
   * @param {boolean} extractable
   * @param {string[]} usages
   */
  async importKey(format, data, algorithm, extractable, usages) {
    const { hash, length } = requireHmac(algorithm);
    if (format !== "raw" && format !== "jwk") throw notSupported(`an HMAC key in the format ${format}`);
    if (format === "jwk" && data.kty !== "oct") throw new DOMException("an HMAC key's kty is oct", "DataError");
    const secret =
      format === "raw" ? viewBytes(data).slice() : Uint8Array.fromBase64(data.k, { alphabet: "base64url" });
    if (length !== undefined && length !== secret.length * 8) {
      throw new DOMException("the length is not that of the key", "DataError");
    }
    return new CryptoKey(INTERNAL, { secret, hash: hashName(hash), extractable, usages });
  }

  /**
   * @param {string} format
   * @param {CryptoKey} key
   */
  async exportKey(format, key) {
    if (!key.extractable) throw new DOMException("the key is not extractable", "InvalidAccessError");
    if (format === "raw") return secretOf(key).slice().buffer;
    if (format !== "jwk") throw notSupported(`an HMAC key in the format ${format}`);
    const k = secretOf(key).toBase64({ alphabet: "base64url", omitPadding: true });
    return { key_ops: key.usages, ext: true, kty: "oct", k, alg: key.algorithm.hash.name.replace("SHA-", "HS") };
  }

  /**
   * @param {Algorithm} algorithm
   * @param {CryptoKey} key
   * @param {unknown} data
   */
  async sign(algorithm, key, data) {
    return hmac("sign", algorithm, key, data).buffer;
  }

  /**
   * @param {Algorithm} algorithm
   * @param {CryptoKey} key
   * @param {unknown} signature
   * @param {unknown} data
   */
  async verify(algorithm, key, signature, data) {
    const expected = hmac("verify", algorithm, key, data);
    const given = viewBytes(signature);
    // Every byte is compared, so the time says nothing of where they differ.
    const difference = expected.reduce((sum, byte, index) => sum | (byte ^ (given[index] ?? 0)), 0);
    return given.length === expected.length && difference === 0;
  }
}

class Crypto {
  #subtle = new SubtleCrypto();

  get subtle() {
    return this.#subtle;
  }

  /**
   * @template {ArrayBufferView} T
   * @param {T} array
   */
  getRandomValues(array) {
    if (!core.isTypedArray(array) || Object.prototype.toString.call(array).includes("Float")) {
      throw new DOMException("getRandomValues needs an array of integers", "TypeMismatchError");
    }
    if (array.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException(`getRandomValues fills at most ${MAX_RANDOM_BYTES} bytes`, "QuotaExceededError");
    }
    op_web_random(viewBytes(array));
    return array;
  }

  randomUUID() {
    const bytes = new Uint8Array(16);
    op_web_random(bytes);
    bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x40;
    bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }
}

tag(Crypto, CryptoKey, SubtleCrypto);
module.exports = { Crypto, CryptoKey, SubtleCrypto, crypto: new Crypto() };
