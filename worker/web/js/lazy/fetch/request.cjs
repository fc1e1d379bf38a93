// Request.

const { AbortController, AbortSignal } = require("ext:web/lazy/abort.cjs");
const { tag } = require("ext:web/idl.js");
const { Body, Message, bodyOf, toBody } = require("ext:web/lazy/fetch/body.cjs");
const { Headers, TOKEN } = require("ext:web/lazy/fetch/headers.cjs");
const { URL } = require("ext:web/lazy/url.cjs");

/**
 * @typedef {InstanceType<typeof AbortSignal>} Signal
 * @typedef {object} RequestInit
 * @property {string} [method]
 * @property {unknown} [headers]
 * @property {unknown} [body]
 * @property {string} [redirect]
 * @property {Signal | null} [signal]
 */

/** The options that only a browser acts on, with their defaults. A request keeps them for libraries to read back. */
const BROWSER_OPTIONS = {
  cache: "default",
  credentials: "same-origin",
  duplex: "half",
  integrity: "",
  keepalive: false,
  mode: "cors",
  referrer: "about:client",
  referrerPolicy: "",
};

/** @param {unknown} input */
function toUrl(input) {
  const url = /** @type {(URL & Record<string, string>) | null} */ (URL.parse(input));
  if (!url) throw new TypeError(`${JSON.stringify(`${input}`)} is not an absolute URL`);
  if (url.username || url.password) throw new TypeError("a request's URL cannot hold a user name or password");
  return `${url}`;
}

/** @param {string} method */
function toMethod(method) {
  if (!TOKEN.test(method) || /^(connect|trace|track)$/i.test(method)) {
    throw new TypeError(`${JSON.stringify(method)} is not a method that a request can have`);
  }
  return /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

class Request extends Message {
  /** @type {string} */
  #url;
  /** @type {string} */
  #method;
  /** @type {string} */
  #redirect;
  /** @type {Signal} */
  #signal;
  /** @type {Record<string, unknown>} */
  #options = {};

  static {
    for (const [name, fallback] of Object.entries(BROWSER_OPTIONS)) {
      /** @this {Request} */
      const get = function () {
        return this.#options[name] ?? fallback;
      };
      Object.defineProperty(this.prototype, name, { get, configurable: true });
    }
  }

  /**
   * @param {unknown} input
   * @param {(RequestInit & Record<string, unknown>) | null} [init]
   */
  constructor(input, init) {
    const base = input instanceof Request ? input : undefined;
    const url = base ? base.#url : toUrl(input);
    const method = toMethod(`${init?.method ?? base?.method ?? "GET"}`);
    const redirect = init?.redirect ?? base?.redirect ?? "follow";
    if (!["follow", "error", "manual"].includes(redirect)) throw new TypeError("redirect is follow, error or manual");
    const signal = (init?.signal === undefined ? base?.signal : init.signal) ?? new AbortController().signal;
    if (!(signal instanceof AbortSignal)) throw new TypeError("a request's signal must be an AbortSignal");

    const headers = new Headers(init?.headers ?? base?.headers);
    const given = init?.body instanceof Body ? init.body : toBody(init?.body, headers);
    const inherited = base ? bodyOf(base) : null;
    if ((given ?? inherited) && (method === "GET" || method === "HEAD")) {
      throw new TypeError(`a ${method} request cannot have a body`);
    }
    super(headers, given ?? inherited?.move() ?? null);
    this.#url = url;
    this.#method = method;
    this.#redirect = redirect;
    this.#signal = signal;
    for (const name of Object.keys(BROWSER_OPTIONS)) {
      this.#options[name] = init?.[name] ?? (base && base.#options[name]);
    }
  }

  get url() {
    return this.#url;
  }
  get method() {
    return this.#method;
  }
  get redirect() {
    return this.#redirect;
  }
  get signal() {
    return this.#signal;
  }
  get destination() {
    return "";
  }

  clone() {
    return new Request(this, { body: bodyOf(this)?.clone() });
  }
}

/**
 * Uses up a request's body for sending. The bytes are not copied, and must not be changed.
 * @param {Request} request
 */
async function takeBody(request) {
  return bodyOf(request)?.read() ?? null;
}

tag(Request);
module.exports = { Request, takeBody };
