// ReadableStream and its reader.

const { notSupported, tag } = require("ext:web/idl.js");
const { quietPromise } = require("ext:web/lazy/streams/queue.cjs");
const { Source } = require("ext:web/lazy/streams/source.cjs");

/**
 * @typedef {InstanceType<typeof import("ext:web/lazy/streams/writable.cjs").WritableStream>} WritableStream
 * @typedef {import("ext:web/lazy/streams/pipe.cjs").PipeOptions} PipeOptions
 */

/** A stream of bytes in memory gives them in copies of this size. */
const CHUNK_BYTES = 64 * 1024;

/** @type {(stream: ReadableStream) => InstanceType<typeof Source>} */
let sourceOf;

/** @param {{ locked: boolean }} stream */
function requireUnlocked(stream) {
  if (stream.locked) throw new TypeError("the stream is locked");
}

class ReadableStream {
  #source;

  static {
    sourceOf = (stream) => stream.#source;
  }

  /**
   * @param {import("ext:web/lazy/streams/source.cjs").UnderlyingSource} [underlying]
   * @param {import("ext:web/lazy/streams/queue.cjs").Strategy} [strategy]
   */
  constructor(underlying = {}, strategy = undefined) {
    const { type } = underlying;
    if (type !== undefined && type !== "bytes") throw new TypeError(`${type} is not a type of stream`);
    if ("autoAllocateChunkSize" in underlying) throw notSupported("autoAllocateChunkSize");
    const size = (/** @type {ArrayBufferView} */ view) => view.byteLength;
    const byLength = { highWaterMark: strategy?.highWaterMark ?? 0, size };
    this.#source = new Source(underlying, type === "bytes" ? byLength : strategy);
  }

  /** @param {any} iterable */
  static from(iterable) {
    const iterator = (iterable[Symbol.asyncIterator] ?? iterable[Symbol.iterator]).call(iterable);
    return streamOfResults(
      async () => {
        const { done, value } = await iterator.next();
        return { done, value: await value };
      },
      (reason) => iterator.return?.(reason),
    );
  }

  get locked() {
    return this.#source.locked;
  }

  /** @param {unknown} [reason] */
  async cancel(reason) {
    requireUnlocked(this);
    await this.#source.cancel(reason);
  }

  /** @param {{ mode?: string }} [options] */
  getReader(options) {
    if (options?.mode !== undefined) throw notSupported(`a reader in the mode ${options.mode}`);
    return new ReadableStreamDefaultReader(this);
  }

  /**
   * @param {WritableStream} destination
   * @param {PipeOptions} [options]
   */
  async pipeTo(destination, options) {
    requireUnlocked(this);
    requireUnlocked(destination);
    await require("ext:web/lazy/streams/pipe.cjs").pipe(this.getReader(), destination.getWriter(), options ?? {});
  }

  /**
   * @param {{ readable: ReadableStream, writable: WritableStream }} transform
   * @param {PipeOptions} [options]
   */
  pipeThrough({ readable, writable }, options) {
    requireUnlocked(this);
    requireUnlocked(writable);
    // A failure reaches whoever reads the other end.
    this.pipeTo(writable, options).catch(() => {});
    return readable;
  }

  /** @returns {[ReadableStream, ReadableStream]} */
  tee() {
    const reader = this.getReader();
    const cancelled = quietPromise();
    /** @type {unknown[]} */
    const reasons = [];
    const openBranches = () => branches.map(sourceOf).filter((source) => source.open);
    /** @type {Promise<void> | undefined} */
    let reading;
    const readOnce = async () => {
      const { done, value } = await reader.read();
      reading = undefined;
      for (const source of openBranches()) {
        if (done) source.close();
        else source.enqueue(value);
      }
    };
    /** @param {number} index */
    const branch = (index) =>
      new ReadableStream({
        pull: () => (reading ??= readOnce()),
        cancel(reason) {
          reasons[index] = reason;
          if (Object.keys(reasons).length === 2) cancelled.resolve(reader.cancel(reasons));
          return cancelled.promise;
        },
      });
    /** @type {[ReadableStream, ReadableStream]} */
    const branches = [branch(0), branch(1)];
    reader.closed
      .catch((error) => branches.forEach((stream) => sourceOf(stream).fail(error)))
      .then(() => cancelled.resolve());
    return branches;
  }

  /**
   * @param {{ preventCancel?: boolean }} [options]
   * @returns {AsyncIterableIterator<any>}
   */
  values(options) {
    const reader = this.getReader();
    let finished = false;
    const finish = () => {
      finished = true;
      reader.releaseLock();
    };
    return {
      async next() {
        if (finished) return { value: undefined, done: true };
        try {
          const result = await reader.read();
          if (result.done) finish();
          return result;
        } catch (error) {
          finish();
          throw error;
        }
      },
      async return(value) {
        const cancelling = finished || options?.preventCancel ? undefined : reader.cancel(value);
        finish();
        await cancelling;
        return { value, done: true };
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  /** @param {{ preventCancel?: boolean }} [options] */
  [Symbol.asyncIterator](options) {
    return this.values(options);
  }
}

const released = () => new TypeError("the reader has been released");

class ReadableStreamDefaultReader {
  /** @type {InstanceType<typeof Source> | undefined} */
  #source;
  #closed = quietPromise();

  /** @param {ReadableStream} stream */
  constructor(stream) {
    requireUnlocked(stream);
    this.#source = sourceOf(stream);
    this.#source.locked = true;
    this.#source.end.promise.then(this.#closed.resolve, this.#closed.reject);
  }

  get closed() {
    return this.#closed.promise;
  }
  read() {
    return this.#source?.read() ?? Promise.reject(released());
  }
  /** @param {unknown} [reason] */
  cancel(reason) {
    return this.#source?.cancel(reason) ?? Promise.reject(released());
  }

  releaseLock() {
    const source = this.#source;
    if (!source) return;
    this.#source = undefined;
    source.locked = false;
    const error = released();
    source.rejectReads(error);
    if (source.state !== "readable") this.#closed = quietPromise();
    this.#closed.reject(error);
  }
}

/**
 * A stream that asks for each chunk only when it is read.
 * @param {() => Promise<import("ext:web/lazy/streams/source.cjs").ReadResult>} next
 * @param {(reason: unknown) => unknown} cancel
 */
function streamOfResults(next, cancel) {
  /** @type {ReadableStream} */
  const stream = new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
  async function pull() {
    const { done, value } = await next();
    if (done) sourceOf(stream).close();
    else sourceOf(stream).enqueue(value);
  }
  return stream;
}

/** @param {import("ext:web/lazy/fetch/body.cjs").Chunks} chunks */
function streamOfChunks(chunks) {
  const next = () => chunks.read().then((value) => ({ done: !value, value }));
  return streamOfResults(next, (reason) => chunks.cancel(reason));
}

/** @param {Uint8Array} bytes */
function streamOfBytes(bytes) {
  let offset = 0;
  const read = async () => (offset < bytes.length ? bytes.slice(offset, (offset += CHUNK_BYTES)) : null);
  return streamOfChunks({ read, cancel() {} });
}

/** @param {ReadableStream} stream */
const isDisturbed = (stream) => sourceOf(stream).disturbed;

tag(ReadableStream, ReadableStreamDefaultReader);
module.exports = {
  ReadableStream,
  ReadableStreamDefaultReader,
  isDisturbed,
  requireUnlocked,
  sourceOf,
  streamOfBytes,
  streamOfChunks,
};
