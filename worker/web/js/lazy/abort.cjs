// AbortController and AbortSignal.

const { Event, EventTarget } = require("ext:web/lazy/events.cjs");
const { INTERNAL, requireInternal, tag } = require("ext:web/idl.js");
const { setTimeout } = require("ext:web/timers.js");

/** @type {(signal: AbortSignal, reason: unknown) => void} */
let abort;

class AbortSignal extends EventTarget {
  #aborted = false;
  /** @type {unknown} */
  #reason;
  /** @type {((event: unknown) => unknown) | null} */
  #onabort = null;
  /**
   * The signals that `any` made of this one.
   * @type {Set<AbortSignal>}
   */
  #dependents = new Set();
  /**
   * The signals that `any` made this one of, none of which has sources itself.
   * @type {AbortSignal[] | undefined}
   */
  #sources;

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.#aborted) return;
      // All are marked before any listener runs.
      const signals = [signal, ...signal.#dependents];
      for (const each of signals) {
        each.#aborted = true;
        each.#reason = reason;
        for (const source of each.#sources ?? []) source.#dependents.delete(each);
      }
      for (const each of signals) each.dispatchEvent(new Event("abort"));
    };
  }

  /** @param {symbol} key */
  constructor(key) {
    requireInternal(key);
    super();
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const signal = new AbortSignal(INTERNAL);
    abort(signal, reason);
    return signal;
  }

  /** @param {number} milliseconds */
  static timeout(milliseconds) {
    if (!(milliseconds >= 0 && milliseconds < Infinity)) throw new TypeError("the timeout must be 0 or more");
    const signal = new AbortSignal(INTERNAL);
    const expire = () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    // A timer takes a delay past 31 bits for no delay at all.
    setTimeout(expire, Math.min(milliseconds, 2 ** 31 - 1));
    return signal;
  }

  /** @param {Iterable<AbortSignal>} signals */
  static any(signals) {
    const given = [...signals];
    const aborted = given.find((source) => source.#aborted);
    if (aborted) return AbortSignal.abort(aborted.#reason);
    const signal = new AbortSignal(INTERNAL);
    signal.#sources = [...new Set(given.flatMap((source) => source.#sources ?? [source]))];
    for (const source of signal.#sources) source.#dependents.add(signal);
    return signal;
  }

  get aborted() {
    return this.#aborted;
  }
  get reason() {
    return this.#reason;
  }
  throwIfAborted() {
    if (this.#aborted) throw this.#reason;
  }

  get onabort() {
    return this.#onabort;
  }
  set onabort(handler) {
    this.#onabort = typeof handler === "function" ? handler : null;
    if (this.#onabort) this.addEventListener("abort", this.#callHandler);
    else this.removeEventListener("abort", this.#callHandler);
  }

  /** @param {unknown} event */
  #callHandler(event) {
    this.#onabort?.(event);
  }
}

class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal() {
    return this.#signal;
  }
  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.#signal, reason);
  }
}

tag(AbortSignal, AbortController);
module.exports = { AbortController, AbortSignal };
