// `host.error`: an error to throw, for the right exit status and next step.

import { core } from "ext:core/mod.js";
import { HostError } from "ext:worker/errors.js";
import { describe } from "ext:worker/host/check.js";

/** The most seconds that the wire holds. */
const LONGEST_WAIT = 2 ** 32 - 1;

/** @type {import("switchboard").Host["error"]} */
export function error(code, message, { hint, retryAfter } = {}) {
  try {
    core.ops.op_check_code(String(code));
  } catch {
    throw new TypeError(`${describe(code)} is not an error code such as "not_found"; the message was: ${message}`);
  }
  // It often comes from a header, which may be missing or hold a date.
  const seconds = Math.min(Math.ceil(Number(retryAfter ?? NaN)), LONGEST_WAIT);
  return new HostError({ code, message, hint: hint ?? null, retryAfter: seconds >= 0 ? seconds : null });
}
