// What URLSearchParams and FormData share: an ordered list of names and values, in which a name may repeat.

const { toText } = require("ext:web/idl.js");

/** @type {<T>(list: PairList<T>) => [string, T][]} */
let pairsOf;

/** @template Value */
class PairList {
  /** @type {[string, Value][]} */
  #pairs = [];

  static {
    pairsOf = (list) => list.#pairs;
  }

  /** @param {string} name */
  get(name) {
    const wanted = toText(name);
    return this.#pairs.find(([key]) => key === wanted)?.[1] ?? null;
  }

  /** @param {string} name */
  getAll(name) {
    const wanted = toText(name);
    return this.#pairs.filter(([key]) => key === wanted).map(([, value]) => value);
  }

  /**
   * @param {(value: Value, name: string, list: this) => void} callback
   * @param {unknown} [thisArg]
   */
  forEach(callback, thisArg) {
    for (const [name, value] of this.#pairs) callback.call(thisArg, value, name, this);
  }

  /** @returns {Generator<[string, Value]>} */
  *entries() {
    for (const [name, value] of this.#pairs) yield [name, value];
  }
  *keys() {
    for (const [name] of this.#pairs) yield name;
  }
  *values() {
    for (const [, value] of this.#pairs) yield value;
  }
  [Symbol.iterator]() {
    return this.entries();
  }
}

/**
 * Removes pairs in place, since an iterator may be under way.
 * @template T
 * @param {[string, T][]} pairs
 * @param {(pair: [string, T]) => boolean} unwanted
 */
function removePairs(pairs, unwanted) {
  let kept = 0;
  for (const pair of pairs) if (!unwanted(pair)) pairs[kept++] = pair;
  pairs.length = kept;
}

/**
 * Gives the first pair of this name the value, and removes the others.
 * @template T
 * @param {[string, T][]} pairs
 * @param {string} name
 * @param {T} value
 */
function setPair(pairs, name, value) {
  const first = pairs.find(([key]) => key === name);
  if (!first) return void pairs.push([name, value]);
  first[1] = value;
  removePairs(pairs, (pair) => pair !== first && pair[0] === name);
}

module.exports = { PairList, pairsOf, removePairs, setPair };
