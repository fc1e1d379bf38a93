// setTimeout and its relatives, on the event loop's timers.

import { core } from "ext:core/mod.js";
import { hooks } from "ext:web/hooks.js";

const { cancelTimer, createTimer, getAsyncContext, setAsyncContext } = core;
const enqueueMicrotask = globalThis.queueMicrotask;

/** @type {Map<number, object>} */
const pending = new Map();
let lastId = 0;

/**
 * Wraps a callback to run in the async context of this moment, so that its logs and errors go to the right call.
 * @param {unknown} callback
 * @param {unknown[]} args
 */
function guard(callback, args) {
  if (typeof callback !== "function") throw new TypeError("the callback must be a function");
  const context = getAsyncContext();
  return () => {
    const outer = getAsyncContext();
    setAsyncContext(context);
    try {
      Reflect.apply(callback, globalThis, args);
    } catch (error) {
      hooks.uncaught(error);
    } finally {
      setAsyncContext(outer);
    }
  };
}

/**
 * @param {() => void} task
 * @param {unknown} delay
 * @param {{ repeat: boolean }} options
 */
function schedule(task, delay, { repeat }) {
  const id = ++lastId;
  const fire = () => {
    if (!repeat) pending.delete(id);
    task();
  };
  pending.set(id, createTimer(fire, Number(delay), undefined, repeat, true));
  return id;
}

/**
 * @param {unknown} callback
 * @param {unknown} [delay]
 * @param {...unknown} args
 */
export function setTimeout(callback, delay, ...args) {
  return schedule(guard(callback, args), delay, { repeat: false });
}

/**
 * @param {unknown} callback
 * @param {unknown} [delay]
 * @param {...unknown} args
 */
export function setInterval(callback, delay, ...args) {
  return schedule(guard(callback, args), delay, { repeat: true });
}

/** @param {unknown} id */
export function clearTimeout(id) {
  const timer = pending.get(Number(id));
  if (!timer) return;
  pending.delete(Number(id));
  cancelTimer(timer);
}

/** @param {unknown} callback */
export function queueMicrotask(callback) {
  enqueueMicrotask(guard(callback, []));
}

/** Cancels every timeout and interval. */
export function cancelTimers() {
  for (const timer of pending.values()) cancelTimer(timer);
  pending.clear();
}
