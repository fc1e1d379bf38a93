// Headers. Which of them may be sent is the broker's decision, so no name is forbidden here.

const { tag, toPairs } = require("ext:web/idl.js");

/** An HTTP token, which is what a header's name and a method are. */
const TOKEN = /^[!#$%&'*+.^_`|~\w-]+$/;

/** @param {unknown} name */
function toName(name) {
  const text = `${name}`;
  if (!TOKEN.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a valid header name`);
  return text.toLowerCase();
}

/**
 * The error leaves the value out, since it is often a secret.
 * @param {string} name
 * @param {unknown} value
 */
function toValue(name, value) {
  const text = `${value}`.replace(/^[\t\n\r ]+|(?<![\t\n\r ])[\t\n\r ]+$/g, "");
  if (/[\0\n\r\u0100-\uffff]/.test(text)) {
    throw new TypeError(`the value of the header ${name} holds a line break, a NUL or a character outside Latin-1`);
  }
  return text;
}

class Headers {
  /** @type {Map<string, string[]>} */
  #values = new Map();

  /** @param {unknown} [init] */
  constructor(init = {}) {
    if (typeof init !== "object" || init === null) throw new TypeError("headers must be an object or a list of pairs");
    for (const [name, value] of toPairs(init)) this.append(name, value);
  }

  /**
   * @param {unknown} name
   * @param {unknown} value
   */
  append(name, value) {
    const key = toName(name);
    const values = this.#values.get(key) ?? [];
    values.push(toValue(key, value));
    this.#values.set(key, values);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  set(name, value) {
    const key = toName(name);
    this.#values.set(key, [toValue(key, value)]);
  }

  /** @param {string} name */
  get(name) {
    const key = toName(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }
  /** @param {string} name */
  has(name) {
    return this.#values.has(toName(name));
  }
  /** @param {string} name */
  delete(name) {
    this.#values.delete(toName(name));
  }
  getSetCookie() {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  /**
   * @param {(value: string, name: string, headers: this) => void} callback
   * @param {unknown} [thisArg]
   */
  forEach(callback, thisArg) {
    for (const [name, value] of this.entries()) callback.call(thisArg, value, name, this);
  }

  /** @returns {Generator<[string, string]>} */
  *entries() {
    for (const name of [...this.#values.keys()].sort()) {
      const values = name === "set-cookie" ? this.getSetCookie() : [this.get(name)];
      for (const value of values) if (value !== null) yield [name, value];
    }
  }
  *keys() {
    for (const [name] of this.entries()) yield name;
  }
  *values() {
    for (const [, value] of this.entries()) yield value;
  }
  [Symbol.iterator]() {
    return this.entries();
  }
}

tag(Headers);
module.exports = { Headers, TOKEN };
