// The prelude's entry point. It is evaluated at build time, and `startWorker` when a worker starts.

import { core } from "ext:core/mod.js";
import { cancelTimers, setHooks } from "ext:web/hooks.js";
import { patchBuiltIns } from "ext:web/intl.js";
import { Call } from "ext:worker/call.js";
import { log, logLine } from "ext:worker/errors.js";
import { invoke, load } from "ext:worker/plugin.js";

/** The engine's insides, and memory that its heap limit does not count. */
const HIDDEN = /^(Deno|__bootstrap|__v8x.*|gc|ShadowRealm|SharedArrayBuffer|Atomics|WebAssembly|startWorker)$/;
/** Temporal looks this up each time that it needs a zone. */
const KEPT = "__v8xTemporalTimeZone";

/** @type {Map<number, Call>} */
const running = new Map();

function startWorker() {
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (HIDDEN.test(name) && name !== KEPT) Reflect.deleteProperty(globalThis, name);
  }
  patchBuiltIns();
  setHooks({ log: logLine, uncaught });
  core.setReportExceptionCallback(uncaught);
  core.setUnhandledPromiseRejectionHandler((_promise, reason) => {
    uncaught(reason);
    return true;
  });
  void takeJobs();
}

async function takeJobs() {
  // No variable here holds a job, so its source or files are not kept through the next wait.
  for (;;) await core.ops.op_next_job().then(take);
}

/** @param {import("ext:core/mod.js").Job} job */
function take(job) {
  switch (job.kind) {
    case "load":
      return begin(job.id, "Load", () => load(job));
    case "invoke":
      return begin(job.id, "Invoke", (call) => invoke(call, job));
    case "cancel":
      return running.get(job.id)?.cancel();
    case "idle":
      // What a call left behind may have set more timers as it was being stopped.
      return cancelIdleTimers();
  }
}

function cancelIdleTimers() {
  if (running.size === 0) cancelTimers();
}

/**
 * Starts a call in its own async context, which its promises and timers inherit.
 * @param {number} id
 * @param {"Load" | "Invoke"} method
 * @param {(call: Call) => Promise<unknown>} work
 */
function begin(id, method, work) {
  const call = new Call(id, (outcome) => {
    running.delete(id);
    cancelIdleTimers();
    core.ops.op_answer(id, { [method]: outcome });
  });
  running.set(id, call);
  core.setAsyncContext(call);
  void call.run(work);
  core.setAsyncContext(undefined);
}

/**
 * Fails the call that caused an error which nothing caught.
 * @param {unknown} error
 */
function uncaught(error) {
  const call = core.getAsyncContext();
  if (call instanceof Call && !call.ended) call.interrupt(error);
  else log("Uncaught, outside any running call:", error);
}

Object.assign(globalThis, { startWorker });
