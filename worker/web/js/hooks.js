// What the globals need from the rest of the worker: somewhere to log, and someone to tell of an uncaught error.

export { cancelTimers } from "ext:web/timers.js";

/**
 * @typedef {object} Hooks
 * @property {(line: string) => void} log Takes what one `console` call printed.
 * @property {(error: unknown) => void} uncaught Takes what a timer, microtask or event listener threw.
 */

/** @type {Hooks} */
export const hooks = {
  log() {},
  uncaught(error) {
    throw error;
  },
};

/** @param {Hooks} replacements */
export function setHooks(replacements) {
  Object.assign(hooks, replacements);
}
