// The queue inside a stream, and the strategies that say when it is full.

const { tag } = require("ext:web/idl.js");

/** @typedef {{ highWaterMark?: number, size?: (chunk: any) => number }} Strategy */

/** @template Item */
class Queue {
  /** @type {({ item: Item, size: number } | undefined)[]} */
  #entries = [];
  #head = 0;
  #total = 0;
  #highWaterMark;
  #measure;

  /** @param {Strategy | null | undefined} strategy */
  constructor(strategy) {
    this.#highWaterMark = Number(strategy?.highWaterMark ?? 1);
    if (!(this.#highWaterMark >= 0)) throw new RangeError("the high-water mark must be 0 or more");
    this.#measure = strategy?.size ?? (() => 1);
  }

  get empty() {
    return this.#head === this.#entries.length;
  }
  get desiredSize() {
    return this.#highWaterMark - this.#total;
  }

  /**
   * @param {Item} item
   * @param {unknown} chunk What the strategy measures.
   */
  push(item, chunk) {
    const size = Number(this.#measure.call(undefined, chunk));
    if (!(size >= 0 && size < Infinity)) throw new RangeError("a chunk's size must be finite and 0 or more");
    this.#entries.push({ item, size });
    this.#total += size;
  }

  peek() {
    return this.#entries[this.#head]?.item;
  }

  /** Takes constant time, which an array's own `shift` does not in this engine. */
  shift() {
    const entry = this.#entries[this.#head];
    if (!entry) return undefined;
    this.#entries[this.#head++] = undefined;
    this.#total = this.empty ? 0 : this.#total - entry.size;
    if (this.#head * 2 >= this.#entries.length) {
      this.#entries = this.#entries.slice(this.#head);
      this.#head = 0;
    }
    return entry.item;
  }

  /** Empties the queue. */
  drain() {
    const items = [];
    while (!this.empty) items.push(/** @type {Item} */ (this.shift()));
    return items;
  }
}

/**
 * A promise with its resolvers, whose rejection need not be handled.
 * @returns {PromiseWithResolvers<void>}
 */
function quietPromise() {
  const deferred = Promise.withResolvers();
  deferred.promise.catch(() => {});
  return deferred;
}

class CountQueuingStrategy {
  /** @param {{ highWaterMark: number }} init */
  constructor({ highWaterMark }) {
    this.highWaterMark = highWaterMark;
  }
  size() {
    return 1;
  }
}

class ByteLengthQueuingStrategy {
  /** @param {{ highWaterMark: number }} init */
  constructor({ highWaterMark }) {
    this.highWaterMark = highWaterMark;
  }
  /** @param {ArrayBufferView} chunk */
  size(chunk) {
    return chunk.byteLength;
  }
}

tag(CountQueuingStrategy, ByteLengthQueuingStrategy);
module.exports = { ByteLengthQueuingStrategy, CountQueuingStrategy, Queue, quietPromise };
