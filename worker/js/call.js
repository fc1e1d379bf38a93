// The life of one call: its requests to the broker, its signal and its one answer.

import { core } from "ext:core/mod.js";
import { HostError, logLine, toWire } from "ext:worker/errors.js";

/** @import { Outcome, WireError } from "ext:core/mod.js" */

/**
 * @typedef {object} RequestOptions
 * @property {AbortSignal | null | undefined} [signal] Cancels the request, which then throws the signal's reason.
 * @property {boolean} [finish] The call waits for this request, even if the plugin does not. Others are cancelled
 *   when it ends.
 */

let lastRequestId = 0;

export class Call {
  ended = false;
  #id;
  #answer;
  /** @type {AbortController | undefined} */
  #controller;
  /** @type {{ reason: unknown } | undefined} */
  #interruption;
  /** @type {Set<number>} */
  #inFlight = new Set();
  /** @type {Set<Promise<unknown>>} */
  #unfinished = new Set();

  /**
   * @param {number} id
   * @param {(outcome: Outcome) => void} answer
   */
  constructor(id, answer) {
    this.#id = id;
    this.#answer = answer;
  }

  /** Aborts if the call ends before its command does. Most commands never ask, so it is made on demand. */
  get signal() {
    this.#controller ??= new AbortController();
    if (this.#interruption) this.#controller.abort(this.#interruption.reason);
    return this.#controller.signal;
  }

  /**
   * Makes a host call, in the names of `caps/src/host`: `request("Storage", "Get", { key })`.
   * JSON travels as text and bytes as a `Uint8Array`. A refusal or an `Err` throws a `HostError`.
   * @template T
   * @param {string} service
   * @param {string} method
   * @param {object} parameters
   * @param {RequestOptions} [options]
   * @returns {Promise<T>}
   */
  async request(service, method, parameters, { signal, finish } = {}) {
    signal?.throwIfAborted();
    if (this.ended && core.getAsyncContext() === this) {
      // An error here would spin a background loop that catches and tries again. No answer stops it.
      logLine(`A request (${service}.${method}) was dropped, because its call had ended`);
      return new Promise(() => {});
    }
    const id = (lastRequestId = (lastRequestId + 1) >>> 0);
    const answering = core.ops.op_request(this.#id, id, { [service]: { [method]: parameters } });
    const abort = () => core.ops.op_abort_request(id);
    signal?.addEventListener("abort", abort);
    this.#inFlight.add(id);
    if (finish) this.#unfinished.add(answering);
    try {
      const answer = await answering;
      signal?.throwIfAborted();
      return unwrap(unwrap(answer)[service][method]);
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#inFlight.delete(id);
      this.#unfinished.delete(answering);
    }
  }

  /** @param {(call: Call) => Promise<unknown>} work */
  async run(work) {
    /** @type {Outcome} */
    let outcome;
    try {
      outcome = { Ok: await work(this) };
    } catch (error) {
      if (this.ended) return;
      outcome = { Err: toWire(error) };
    }
    // The engine reports unhandled rejections between turns of its loop, so one must pass.
    do {
      if (this.#unfinished.size > 0) await Promise.allSettled(this.#unfinished);
      await core.ops.op_void_async_deferred();
    } while (this.#unfinished.size > 0);
    this.#end(outcome);
  }

  cancel() {
    this.interrupt(new HostError({ code: "cancelled", message: "the call was cancelled" }));
  }

  /**
   * Fails the call now, whatever its command is doing.
   * @param {unknown} reason
   */
  interrupt(reason) {
    this.#interruption = { reason };
    this.#end({ Err: toWire(reason) });
    this.#controller?.abort(reason);
  }

  /** @param {Outcome} outcome */
  #end(outcome) {
    if (this.ended) return;
    this.ended = true;
    for (const id of this.#inFlight) core.ops.op_abort_request(id);
    this.#answer(outcome);
  }
}

/**
 * Opens a Rust `Result`. Any other value is itself.
 * @param {any} value
 * @returns {any}
 */
export function unwrap(value) {
  if (value?.Err) throw new HostError(/** @type {WireError} */ (value.Err));
  return value?.Ok === undefined ? value : value.Ok;
}
