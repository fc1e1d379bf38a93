// The state behind a ReadableStream: its queue, its waiting reads, and when to pull from its source.

const { INTERNAL, requireInternal, tag } = require("ext:web/idl.js");
const { Queue, quietPromise } = require("ext:web/lazy/streams/queue.cjs");

/**
 * @typedef {{ done: boolean, value: any }} ReadResult
 * @typedef {object} UnderlyingSource
 * @property {string} [type]
 * @property {(controller: ReadableStreamDefaultController) => unknown} [start]
 * @property {(controller: ReadableStreamDefaultController) => unknown} [pull]
 * @property {(reason: unknown) => unknown} [cancel]
 */

class Source {
  /** @type {"readable" | "closed" | "errored"} */
  state = "readable";
  disturbed = false;
  locked = false;
  /** Settles when the stream closes or fails. */
  end = quietPromise();

  #underlying;
  #controller = new ReadableStreamDefaultController(INTERNAL, this);
  /** @type {InstanceType<typeof Queue<unknown>>} */
  #chunks;
  /** @type {InstanceType<typeof Queue<PromiseWithResolvers<ReadResult>>>} */
  #reads = new Queue(undefined);
  #closing = false;
  #started = false;
  #pulling = false;
  #pullAgain = false;
  /** @type {unknown} */
  #error;

  /**
   * @param {UnderlyingSource} underlying
   * @param {import("ext:web/lazy/streams/queue.cjs").Strategy | undefined} strategy
   */
  constructor(underlying, strategy) {
    this.#underlying = underlying;
    this.#chunks = new Queue(strategy);
    const begin = () => {
      this.#started = true;
      this.#pullIfWanted();
    };
    Promise.resolve(underlying.start?.(this.#controller)).then(begin, (error) => this.fail(error));
  }

  /** Whether chunks may still be added. */
  get open() {
    return this.state === "readable" && !this.#closing;
  }
  get wantsMore() {
    return this.open && (!this.#reads.empty || this.#chunks.desiredSize > 0);
  }
  get desiredSize() {
    return { readable: this.#chunks.desiredSize, closed: 0, errored: null }[this.state];
  }

  async #pullIfWanted() {
    if (!this.#started || !this.wantsMore || !this.#underlying.pull) return;
    if (this.#pulling) return void (this.#pullAgain = true);
    this.#pulling = true;
    try {
      do {
        this.#pullAgain = false;
        await this.#underlying.pull(this.#controller);
      } while (this.#pullAgain && this.wantsMore);
    } catch (error) {
      this.fail(error);
    }
    this.#pulling = false;
  }

  /** @param {unknown} chunk */
  enqueue(chunk) {
    if (!this.open) throw new TypeError("the stream is closed");
    const read = this.#reads.shift();
    try {
      if (read) read.resolve({ value: chunk, done: false });
      else this.#chunks.push(chunk, chunk);
    } catch (error) {
      this.fail(error);
      throw error;
    }
    this.#pullIfWanted();
  }

  close() {
    if (!this.open) throw new TypeError("the stream is closed");
    this.#closing = true;
    if (this.#chunks.empty) this.#finish();
  }

  #finish() {
    this.state = "closed";
    for (const read of this.#reads.drain()) read.resolve({ value: undefined, done: true });
    this.end.resolve();
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.state !== "readable") return;
    this.state = "errored";
    this.#error = error;
    this.#chunks.drain();
    this.rejectReads(error);
    this.end.reject(error);
  }

  /** @param {unknown} error */
  rejectReads(error) {
    for (const read of this.#reads.drain()) read.reject(error);
  }

  /** @returns {Promise<ReadResult>} */
  read() {
    this.disturbed = true;
    if (this.state === "errored") return Promise.reject(this.#error);
    if (this.state === "closed") return Promise.resolve({ value: undefined, done: true });
    /** @type {PromiseWithResolvers<ReadResult>} */
    const read = Promise.withResolvers();
    if (this.#chunks.empty) this.#reads.push(read, read);
    else read.resolve({ value: this.#chunks.shift(), done: false });
    if (this.#closing && this.#chunks.empty) this.#finish();
    else this.#pullIfWanted();
    return read.promise;
  }

  /** @param {unknown} reason */
  async cancel(reason) {
    this.disturbed = true;
    if (this.state === "errored") throw this.#error;
    if (this.state === "closed") return;
    this.#chunks.drain();
    this.#finish();
    await this.#underlying.cancel?.(reason);
  }
}

class ReadableStreamDefaultController {
  #source;

  /**
   * @param {symbol} key
   * @param {Source} source
   */
  constructor(key, source) {
    requireInternal(key);
    this.#source = source;
  }

  get desiredSize() {
    return this.#source.desiredSize;
  }
  /** @param {unknown} [chunk] */
  enqueue(chunk) {
    this.#source.enqueue(chunk);
  }
  close() {
    this.#source.close();
  }
  /** @param {unknown} [error] */
  error(error) {
    this.#source.fail(error);
  }
}

tag(ReadableStreamDefaultController);
module.exports = { ReadableStreamDefaultController, Source };
