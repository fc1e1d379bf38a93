// Errors on their way between the broker, the plugin and the log.

import { core } from "ext:core/mod.js";

/** @import { WireError } from "ext:core/mod.js" */

/** Far more than the broker shows, and far less than a frame holds. */
const MAX_TEXT_LENGTH = 1 << 16;

/** An error with one of Switchboard's codes, which the call reports as it stands if nothing catches it. */
export class HostError extends Error {
  #wire;

  /** @param {WireError} wire */
  constructor(wire) {
    super(wire.message);
    this.#wire = wire;
    this.name = "HostError";
    this.code = wire.code;
    this.hint = wire.hint ?? undefined;
    this.retryAfter = wire.retryAfter ?? undefined;
  }

  /**
   * A plugin may have added to the message on its way up.
   * @returns {WireError}
   */
  toWire() {
    return { ...this.#wire, message: clip(this.message), hint: this.hint === undefined ? null : clip(this.hint) };
  }
}

/**
 * What the caller is told of a thrown value. Unless it has a code, its stack goes to the log.
 * @param {unknown} thrown
 * @returns {WireError}
 */
export function toWire(thrown) {
  try {
    if (thrown instanceof HostError) return thrown.toWire();
    if (isOutOfMemory(thrown)) return core.ops.op_out_of_memory();
    // Libraries such as Octokit wrap whatever their `fetch` throws.
    if (thrown instanceof Error && thrown.cause instanceof HostError) {
      return { ...thrown.cause.toWire(), message: clip(messageOf(thrown)) };
    }
    log("Uncaught", thrown);
    return { code: "failed", message: clip(messageOf(thrown)) };
  } catch {
    return { code: "failed", message: "the plugin threw a value that cannot be shown" };
  }
}

/**
 * The engine throws this when the system refuses memory before its own limit is reached.
 * @param {unknown} thrown
 */
function isOutOfMemory(thrown) {
  return thrown instanceof Error && thrown.name === "InternalError" && thrown.message.startsWith("out of memory");
}

/** @param {any} thrown */
function messageOf(thrown) {
  if (typeof thrown?.message === "string" && thrown.message !== "") return thrown.message;
  const isData = typeof thrown === "object" && !(thrown instanceof Error);
  return (isData ? JSON.stringify(thrown) : String(thrown)) || "the plugin threw an empty message";
}

/** @param {unknown} text */
function clip(text) {
  return String(text).slice(0, MAX_TEXT_LENGTH).toWellFormed();
}

/**
 * Logs a thrown value with its stack.
 * @param {string} heading
 * @param {any} thrown
 */
export function log(heading, thrown) {
  try {
    const stack = typeof thrown?.stack === "string" ? thrown.stack : "";
    logLine(`${heading} ${clip(stack || messageOf(thrown))}`);
  } catch {
    logLine(`${heading} a value that cannot be shown`);
  }
}

/** @param {string} line */
export function logLine(line) {
  core.print(`${line}\n`, true);
}
