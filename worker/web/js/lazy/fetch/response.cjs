// Response.

const { tag } = require("ext:web/idl.js");
const { Body, Message, bodyOf, toBody } = require("ext:web/lazy/fetch/body.cjs");
const { Headers } = require("ext:web/lazy/fetch/headers.cjs");

/**
 * @typedef {{ status?: number, statusText?: string, headers?: unknown }} ResponseInit
 * @typedef {{ type: string, url: string, redirected: boolean, status: number, statusText: string }} Head
 */

const WITHOUT_BODY = [101, 103, 204, 205, 304];
const REDIRECTS = [301, 302, 303, 307, 308];

/** @type {(head: Partial<Head>, headers: unknown, body: InstanceType<typeof Body> | null) => Response} */
let assemble;

class Response extends Message {
  /** @type {Head} */
  #head;

  static {
    // A server may send a status that a plugin could not construct.
    assemble = (head, headers, body) => {
      const response = new Response(body, { headers });
      Object.assign(response.#head, head);
      return response;
    };
  }

  /**
   * @param {unknown} [body]
   * @param {ResponseInit | null} [init]
   */
  constructor(body = null, init = undefined) {
    const status = Math.trunc(Number(init?.status ?? 200));
    if (!(status >= 200 && status <= 599)) throw new RangeError("a response's status must be from 200 to 599");
    if (body !== null && WITHOUT_BODY.includes(status)) throw new TypeError(`a ${status} response cannot have a body`);
    const statusText = `${init?.statusText ?? ""}`;
    if (/[^\t -~\x80-\xff]/.test(statusText)) throw new TypeError("the status text is not a valid reason phrase");
    const headers = new Headers(init?.headers);
    super(headers, body instanceof Body ? body : toBody(body, headers));
    this.#head = { type: "default", url: "", redirected: false, status, statusText };
  }

  static error() {
    return assemble({ type: "error", status: 0 }, undefined, null);
  }

  /**
   * @param {unknown} url
   * @param {number} [status]
   */
  static redirect(url, status = 302) {
    if (!REDIRECTS.includes(status)) throw new RangeError(`${status} is not a redirect's status`);
    const { URL } = require("ext:web/lazy/url.cjs");
    return new Response(null, { status, headers: { location: new URL(url) } });
  }

  /**
   * @param {unknown} data
   * @param {ResponseInit} [init]
   */
  static json(data, init) {
    const text = JSON.stringify(data);
    if (text === undefined) throw new TypeError("the value cannot be written as JSON");
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status: init?.status ?? 200, statusText: init?.statusText ?? "", headers });
  }

  get type() {
    return this.#head.type;
  }
  get url() {
    return this.#head.url;
  }
  get redirected() {
    return this.#head.redirected;
  }
  get status() {
    return this.#head.status;
  }
  get statusText() {
    return this.#head.statusText;
  }
  get ok() {
    return this.#head.status >= 200 && this.#head.status <= 299;
  }

  clone() {
    return assemble(this.#head, this.headers, bodyOf(this)?.clone() ?? null);
  }
}

/**
 * The Response for what a server sent. It owns the bytes from here on.
 * @param {Omit<Head, "type"> & { headers: Iterable<[string, string]> }} head
 * @param {Uint8Array | import("ext:web/lazy/fetch/body.cjs").Chunks | null} body
 */
function fetchedResponse({ url, redirected, status, statusText, headers }, body) {
  const content = body === null || WITHOUT_BODY.includes(status) ? null : Body.owning(body);
  return assemble({ type: "basic", url, redirected, status, statusText }, headers, content);
}

tag(Response);
module.exports = { Response, fetchedResponse };
