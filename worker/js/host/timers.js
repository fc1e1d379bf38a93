// `host.timers`: waiting within a call, and calls scheduled for later.

import { core } from "ext:core/mod.js";
import { HostError } from "ext:worker/errors.js";
import { describe, text } from "ext:worker/host/check.js";
import { toJson } from "ext:worker/json.js";

/** @import { Call } from "ext:worker/call.js" */

const NAME = "a timer's name";
/** The most that the request holds, and longer than any call. */
const LONGEST_SLEEP = 2 ** 32 - 1;

/** @type {(call: Call) => import("switchboard").Host["timers"]} */
export const timers = (call) => ({
  async sleep(delay) {
    await call.request("Timers", "Sleep", { millis: Math.min(milliseconds(delay), LONGEST_SLEEP) });
  },
  after: (...timer) => schedule(call, "After", timer),
  every: (...timer) => schedule(call, "Every", timer),
  async cancel(name) {
    return call.request("Timers", "Cancel", { name: text(name, NAME) }, { finish: true });
  },
});

/**
 * @param {Call} call
 * @param {"After" | "Every"} method
 * @param {Parameters<import("switchboard").Timers["after"]>} parameters
 */
async function schedule(call, method, [name, delay, command, args = {}]) {
  const timer = {
    name: text(name, NAME),
    delay: `${BigInt(milliseconds(delay))}ms`,
    command: text(command, "a timer's command"),
    args: toJson(args, "the timer's arguments"),
  };
  await call.request("Timers", method, { timer }, { finish: true });
}

/**
 * A delay often comes straight from the caller, so a bad one is reported as a bad argument.
 * @param {unknown} delay
 */
function milliseconds(delay) {
  const count = typeof delay === "string" ? core.ops.op_milliseconds(delay) : delay;
  if (typeof count === "number" && count >= 0 && count < Infinity) return Math.ceil(count);
  const hint = "write it with a unit, as in 90s, 5m or 1h 30m";
  throw new HostError({ code: "invalid_arguments", message: `${describe(delay)} is not a delay`, hint });
}
