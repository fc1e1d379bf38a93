// `host.fetch`: the web's fetch, carried out by the broker. The rules are all on that side.

import { load } from "ext:web/lazy.js";
import { unwrap } from "ext:worker/call.js";

/**
 * @import { Call } from "ext:worker/call.js"
 * @typedef {{ bytes: Uint8Array, last: boolean }} Chunk
 * @typedef {{ status: number, statusText: string, url: string, redirected: boolean }} Head
 * @typedef {Head & { headers: [string, string][], body: Chunk, length: number | null }} Answer
 */

/** `CHUNK_BYTES` in caps/src/host/fetch.rs. */
const CHUNK_BYTES = 512 << 10;
/** For a body that is flowing. With one, the broker would sit idle while its last chunk crosses. */
const CHUNKS_AHEAD = 4;

/** @type {(call: Call) => import("switchboard").Host["fetch"]} */
export function fetch(call) {
  let lastId = 0;
  /** Large bodies are staged one at a time, since the broker holds a file for each. */
  let staging = Promise.resolve();

  return async (input, init) => {
    /** @type {typeof import("ext:web/lazy/fetch/request.cjs")} */
    const { Request, takeBody } = load("ext:web/lazy/fetch/request.cjs");
    const given = new Request(input, /** @type {any} */ (init));
    const { method, url, redirect } = given;
    const signal = /** @type {AbortSignal} */ (/** @type {unknown} */ (given.signal));
    const isPlainRead = method === "GET" || method === "HEAD";
    const bytes = isPlainRead ? null : await unlessAborted(signal, () => takeBody(given));

    const id = ++lastId;
    const staged = Math.max((bytes?.length ?? 0) - CHUNK_BYTES, 0);
    if (bytes && staged > 0) {
      const turn = staging.then(() => stage(call, id, bytes, signal));
      staging = turn.catch(() => close(call, id));
      await turn;
    }
    const body = bytes?.subarray(0, CHUNK_BYTES) ?? null;
    const request = { id, method, url, headers: [...given.headers], redirect, body, staged };
    try {
      // A write that the plugin forgot to await is seen through, so that its outcome is known.
      /** @type {{ response: unknown }} */
      const exchange = await call.request("Fetch", "Send", { request }, { signal, finish: !isPlainRead });
      /** @type {Answer} */
      const answer = unwrap(exchange.response);
      /** @type {typeof import("ext:web/lazy/fetch/response.cjs")} */
      const { fetchedResponse } = load("ext:web/lazy/fetch/response.cjs");
      const content = answer.body.last ? answer.body.bytes : download(call, id, answer, signal);
      return /** @type {any} */ (fetchedResponse(answer, method === "HEAD" ? null : content));
    } catch (error) {
      if (signal.aborted || staged > 0) close(call, id);
      throw error;
    }
  };
}

/**
 * Gives the broker all of a body but its first chunk, which goes with the request.
 * @param {Call} call
 * @param {number} id
 * @param {Uint8Array} body
 * @param {AbortSignal} signal
 */
async function stage(call, id, body, signal) {
  for (let start = CHUNK_BYTES; start < body.length; start += CHUNK_BYTES) {
    const bytes = body.subarray(start, start + CHUNK_BYTES);
    await call.request("Fetch", "Stage", { id, bytes }, { signal, finish: true });
  }
}

/**
 * A body that the broker still holds. While the plugin works on one chunk, the next ones are on their way.
 * @param {Call} call
 * @param {number} id
 * @param {Answer} answer
 * @param {AbortSignal} signal
 */
function download(call, id, { body, length }, signal) {
  const stop = new AbortController();
  const coming = [Promise.resolve(body)];
  const abort = () => cancel(signal.reason);
  signal.addEventListener("abort", abort);

  /** @param {unknown} reason */
  function cancel(reason) {
    signal.removeEventListener("abort", abort);
    stop.abort(reason);
    close(call, id);
  }

  function ask() {
    /** @type {Promise<Chunk>} */
    const chunk = call.request("Fetch", "Read", { id }, { signal: stop.signal });
    // Its failure is for the read that awaits it to report, if there is one.
    chunk.catch(() => {});
    return chunk;
  }

  async function read() {
    while (coming[0]) {
      const { bytes, last } = await coming[0];
      stop.signal.throwIfAborted();
      if (last) {
        coming.length = 0;
        signal.removeEventListener("abort", abort);
      } else {
        void coming.shift();
        // Each request holds one of the instance's host calls, which a slow stream would keep for long.
        const wanted = bytes.length >= CHUNK_BYTES / 4 ? CHUNKS_AHEAD : 1;
        while (coming.length < wanted) coming.push(ask());
      }
      if (bytes.length > 0) return bytes;
    }
    return null;
  }

  return { read, cancel, length };
}

/**
 * Frees early what the end of the call would free anyway, so a failure does no harm.
 * @param {Call} call
 * @param {number} id
 */
function close(call, id) {
  call.request("Fetch", "Close", { id }).catch(() => {});
}

/**
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
function unlessAborted(signal, work) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}
