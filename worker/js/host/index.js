// The `host` object that a command is given. Each capability is one file here, and one line below.

import { emit } from "ext:worker/host/emit.js";
import { error } from "ext:worker/host/error.js";
import { fetch } from "ext:worker/host/fetch.js";
import { mcp } from "ext:worker/host/mcp.js";
import { progress } from "ext:worker/host/progress.js";
import { secrets } from "ext:worker/host/secrets.js";
import { storage } from "ext:worker/host/storage.js";
import { timers } from "ext:worker/host/timers.js";

/**
 * It has every capability's methods. The broker refuses those that the call may not use, and says why.
 * @param {import("ext:worker/call.js").Call} call
 * @param {import("ext:core/mod.js").InvokeJob} job
 * @returns {import("switchboard").Host}
 */
export function createHost(call, { config, timeZone }) {
  return {
    config: JSON.parse(config),
    timeZone,
    get signal() {
      return call.signal;
    },
    error,
    progress: progress(call),
    emit: emit(call),
    fetch: fetch(call),
    mcp: mcp(call),
    secrets: secrets(call),
    storage: storage(call),
    timers: timers(call),
  };
}
