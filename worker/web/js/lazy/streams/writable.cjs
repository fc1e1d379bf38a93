// WritableStream, its writer, and the state behind them.

const { AbortController } = require("ext:web/lazy/abort.cjs");
const { tag } = require("ext:web/idl.js");
const { Queue, quietPromise } = require("ext:web/lazy/streams/queue.cjs");
const { requireUnlocked } = require("ext:web/lazy/streams/readable.cjs");

/**
 * @typedef {import("ext:web/lazy/streams/queue.cjs").Strategy} Strategy
 * @typedef {{ signal: InstanceType<typeof AbortController>["signal"], error(error?: unknown): void }} Controller
 * @typedef {object} UnderlyingSink
 * @property {(controller: Controller) => unknown} [start]
 * @property {(chunk: any, controller: Controller) => unknown} [write]
 * @property {() => unknown} [close]
 * @property {(reason: unknown) => unknown} [abort]
 */

class Sink {
  /** @type {"writable" | "closing" | "closed" | "errored"} */
  state = "writable";
  locked = false;
  /** Settles when the stream has closed or failed. */
  end = quietPromise();
  /** Pending while the queue is full. */
  ready = quietPromise();

  #underlying;
  #aborter = new AbortController();
  /** @type {Controller} */
  #controller = { signal: this.#aborter.signal, error: (error) => this.fail(error) };
  /** @type {InstanceType<typeof Queue<unknown>>} */
  #chunks;
  #full = true;
  /** @type {unknown} */
  #error;
  /**
   * The end of the chain of calls to the sink, which run one at a time. It never rejects.
   * @type {Promise<unknown>}
   */
  #idle;

  /**
   * @param {UnderlyingSink} underlying
   * @param {Strategy | undefined} strategy
   */
  constructor(underlying, strategy) {
    this.#underlying = underlying;
    this.#chunks = new Queue(strategy);
    this.#updateReady();
    this.#idle = Promise.resolve(underlying.start?.(this.#controller)).catch((error) => this.fail(error));
  }

  get desiredSize() {
    return this.state === "errored" ? null : this.state === "closed" ? 0 : this.#chunks.desiredSize;
  }

  #updateReady() {
    if (this.state === "errored") return;
    const full = this.state === "writable" && this.#chunks.desiredSize <= 0;
    if (full && !this.#full) this.ready = quietPromise();
    if (!full) this.ready.resolve();
    this.#full = full;
  }

  #requireWritable() {
    if (this.state === "errored") throw this.#error;
    if (this.state !== "writable") throw new TypeError("the stream is closed");
  }

  /** @param {() => Promise<void>} step */
  #inTurn(step) {
    const done = this.#idle.then(() => (this.state === "errored" ? Promise.reject(this.#error) : step()));
    this.#idle = done.catch((error) => this.fail(error));
    return done;
  }

  /** @param {unknown} chunk */
  async write(chunk) {
    this.#requireWritable();
    try {
      this.#chunks.push(chunk, chunk);
    } catch (error) {
      this.fail(error);
      throw error;
    }
    this.#updateReady();
    await this.#inTurn(async () => {
      await this.#underlying.write?.(chunk, this.#controller);
      this.#chunks.shift();
      this.#updateReady();
    });
  }

  async close() {
    this.#requireWritable();
    this.state = "closing";
    this.#updateReady();
    await this.#inTurn(async () => {
      await this.#underlying.close?.();
      this.state = "closed";
      this.end.resolve();
    });
  }

  /** @param {unknown} reason */
  async abort(reason) {
    if (this.state === "closed" || this.state === "errored") return;
    this.#aborter.abort(reason);
    this.fail(reason);
    await this.#idle;
    // A close that was under way may have succeeded in the meantime.
    if (this.desiredSize === null) await this.#underlying.abort?.(reason);
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.state === "closed" || this.state === "errored") return;
    this.state = "errored";
    this.#error = error;
    this.#chunks.drain();
    if (!this.#full) this.ready = quietPromise();
    this.ready.reject(error);
    this.end.reject(error);
  }
}

/** @type {(stream: WritableStream) => Sink} */
let sinkOf;

class WritableStream {
  #sink;

  static {
    sinkOf = (stream) => stream.#sink;
  }

  /**
   * @param {UnderlyingSink} [underlying]
   * @param {Strategy} [strategy]
   */
  constructor(underlying = {}, strategy = undefined) {
    this.#sink = new Sink(underlying, strategy);
  }

  get locked() {
    return this.#sink.locked;
  }
  getWriter() {
    return new WritableStreamDefaultWriter(this);
  }
  /** @param {unknown} [reason] */
  async abort(reason) {
    requireUnlocked(this);
    await this.#sink.abort(reason);
  }
  async close() {
    requireUnlocked(this);
    await this.#sink.close();
  }
}

const released = () => new TypeError("the writer has been released");

class WritableStreamDefaultWriter {
  /** @type {Sink | undefined} */
  #sink;
  #closed = quietPromise();

  /** @param {WritableStream} stream */
  constructor(stream) {
    requireUnlocked(stream);
    this.#sink = sinkOf(stream);
    this.#sink.locked = true;
    this.#sink.end.promise.then(this.#closed.resolve, this.#closed.reject);
  }

  get closed() {
    return this.#closed.promise;
  }
  get ready() {
    return (this.#sink?.ready ?? this.#closed).promise;
  }
  get desiredSize() {
    if (!this.#sink) throw released();
    return this.#sink.desiredSize;
  }
  /** @param {unknown} [chunk] */
  write(chunk) {
    return this.#sink?.write(chunk) ?? Promise.reject(released());
  }
  close() {
    return this.#sink?.close() ?? Promise.reject(released());
  }
  /** @param {unknown} [reason] */
  abort(reason) {
    return this.#sink?.abort(reason) ?? Promise.reject(released());
  }

  releaseLock() {
    const sink = this.#sink;
    if (!sink) return;
    this.#sink = undefined;
    sink.locked = false;
    if (sink.state === "closed" || sink.state === "errored") this.#closed = quietPromise();
    this.#closed.reject(released());
  }
}

tag(WritableStream, WritableStreamDefaultWriter);
module.exports = { WritableStream, WritableStreamDefaultWriter, sinkOf };
