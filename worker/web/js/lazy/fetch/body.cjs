// The body of a request or response. It becomes a ReadableStream only when a plugin asks for one.

const { core } = require("ext:core/mod.js");
const { Blob, adoptBytes, blobBytes, decodeUtf8, encodeUtf8 } = require("ext:web/blob.js");
const { concatBytes, isBinary, viewBytes } = require("ext:web/idl.js");

const forms = () => require("ext:web/lazy/fetch/form-data.cjs");
const streams = () => require("ext:web/lazy/streams/readable.cjs");

/**
 * @typedef {InstanceType<typeof import("ext:web/lazy/streams/readable.cjs").ReadableStream>} ReadableStream
 * @typedef {InstanceType<typeof import("ext:web/lazy/fetch/headers.cjs").Headers>} Headers
 * @typedef {object} Chunks A body that arrives in pieces, each of which its reader then owns.
 * @property {() => Promise<Uint8Array | null>} read Gives null at the end.
 * @property {(reason: unknown) => unknown} cancel
 * @property {number | null} [length] Its exact size, if that is known.
 */

class Body {
  /** @type {Uint8Array | Chunks | undefined} */
  #source;
  /** @type {ReadableStream | undefined} */
  #stream;
  #used = false;
  /** Whether something else may hold the bytes, so that a plugin must get a copy. */
  #shared = false;

  /** @param {Uint8Array | Chunks} source */
  static owning(source) {
    const body = new Body();
    body.#source = source;
    return body;
  }

  /** @param {Uint8Array} bytes */
  static sharing(bytes) {
    const body = Body.owning(bytes);
    body.#shared = true;
    return body;
  }

  /** @param {ReadableStream} stream */
  static streaming(stream) {
    const body = new Body();
    body.#stream = stream;
    body.#shared = true;
    body.#requireUsable();
    return body;
  }

  get used() {
    return this.#used || (this.#stream !== undefined && streams().isDisturbed(this.#stream));
  }

  get stream() {
    if (this.#stream) return this.#stream;
    const source = this.#source ?? new Uint8Array();
    const stream = source instanceof Uint8Array ? streams().streamOfBytes(source) : streams().streamOfChunks(source);
    if (this.#used) stream.getReader();
    this.#source = undefined;
    this.#shared = true;
    return (this.#stream = stream);
  }

  #requireUsable() {
    if (this.used || this.#stream?.locked) throw new TypeError("the body has already been read");
  }

  /** Hands the content to a new body, and leaves this one used. */
  move() {
    this.#requireUsable();
    const moved = new Body();
    [moved.#source, moved.#stream, moved.#shared] = [this.#source, this.#stream, this.#shared];
    this.#source = this.#stream = undefined;
    this.#used = true;
    return moved;
  }

  clone() {
    this.#requireUsable();
    if (this.#source instanceof Uint8Array) {
      this.#shared = true;
      return Body.sharing(this.#source);
    }
    const [kept, given] = this.stream.tee();
    this.#stream = kept;
    return Body.streaming(given);
  }

  /** All of the bytes, which the caller must not change. */
  async read() {
    this.#requireUsable();
    const source = this.#source;
    this.#source = undefined;
    this.#used = true;
    if (source instanceof Uint8Array) return source;
    if (source?.length) return fill(new Uint8Array(source.length), source);
    const reader = this.#stream?.getReader();
    const chunks = [];
    for (;;) {
      const { done, value } = reader ? await reader.read() : toResult(await source?.read());
      if (done) break;
      if (!(value instanceof Uint8Array)) throw new TypeError("a body's stream must give Uint8Array chunks");
      chunks.push(value);
    }
    const [first] = chunks;
    if (first && chunks.length === 1 && !this.#shared) return first;
    this.#shared = false;
    return concatBytes(chunks);
  }

  /** All of the bytes, in a buffer of their own. */
  async readOwned() {
    const bytes = await this.read();
    return this.#shared || bytes.length !== bytes.buffer.byteLength ? bytes.slice() : bytes;
  }
}

/**
 * Needs half the memory that joining the chunks afterwards would, and half the time to touch it.
 * @param {Uint8Array} whole
 * @param {Chunks} source
 */
async function fill(whole, source) {
  core.ops.op_web_will_fill(whole);
  let offset = 0;
  for (let chunk = await source.read(); chunk; chunk = await source.read()) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** @param {Uint8Array | null | undefined} chunk */
const toResult = (chunk) => ({ done: !chunk, value: chunk });

/**
 * Makes a body of what a plugin gave, with its content type.
 * @param {any} init
 * @returns {[Body, string?]}
 */
function extract(init) {
  if (init instanceof Blob) return [Body.sharing(blobBytes(init)), init.type];
  if (isBinary(init)) return [Body.owning(viewBytes(init).slice())];
  // Going by the tag leaves the classes that are not in use unloaded.
  switch (init[Symbol.toStringTag]) {
    case "URLSearchParams":
      return [Body.owning(encodeUtf8(init)), "application/x-www-form-urlencoded;charset=UTF-8"];
    case "FormData": {
      const { bytes, type } = forms().encodeMultipart(init);
      return [Body.owning(bytes), type];
    }
    case "Blob":
    case "File":
      throw new TypeError("a body must be the global Blob or File, not a library's own");
  }
  if (init[Symbol.asyncIterator]) {
    const { ReadableStream } = streams();
    return [Body.streaming(init instanceof ReadableStream ? init : ReadableStream.from(init))];
  }
  return [Body.owning(encodeUtf8(init)), "text/plain;charset=UTF-8"];
}

/**
 * Makes a body of what a plugin gave, and sets the content type unless `headers` has one.
 * @param {unknown} init
 * @param {Headers} headers
 */
function toBody(init, headers) {
  if (init === undefined || init === null) return null;
  const [body, type] = extract(init);
  if (type && !headers.has("content-type")) headers.set("content-type", type);
  return body;
}

/** @type {(message: Message) => Body | null} */
let bodyOf;

/** What Request and Response share. */
class Message {
  #headers;
  #body;

  static {
    bodyOf = (message) => message.#body;
  }

  /**
   * @param {Headers} headers
   * @param {Body | null} body
   */
  constructor(headers, body) {
    this.#headers = headers;
    this.#body = body;
  }

  get headers() {
    return this.#headers;
  }
  get body() {
    return this.#body?.stream ?? null;
  }
  get bodyUsed() {
    return this.#body?.used ?? false;
  }

  #content() {
    return this.#body ?? Body.owning(new Uint8Array());
  }

  async bytes() {
    return this.#content().readOwned();
  }
  async arrayBuffer() {
    return (await this.#content().readOwned()).buffer;
  }
  async text() {
    return decodeUtf8(await this.#content().read());
  }
  /** @returns {Promise<unknown>} */
  async json() {
    return JSON.parse(decodeUtf8(await this.#content().read()));
  }
  async blob() {
    const type = this.#headers.get("content-type")?.replace(/\s*;\s*/g, ";") ?? "";
    return adoptBytes(new Blob([], { type }), await this.#content().read());
  }

  async formData() {
    const type = this.#headers.get("content-type") ?? "";
    const bytes = await this.#content().read();
    if (/^multipart\/form-data\b/i.test(type)) return forms().decodeMultipart(bytes, type);
    if (!/^application\/x-www-form-urlencoded\b/i.test(type)) throw new TypeError("the content type is not a form's");
    const form = new (forms().FormData)();
    for (const [name, value] of require("ext:web/lazy/url.cjs").parseForm(bytes)) form.append(name, value);
    return form;
  }
}

module.exports = { Body, Message, bodyOf, toBody };
