// The prelude's entry point. It is evaluated at build time, and `startWorker` when a worker starts.

import { core } from "ext:core/mod.js";
import { cancelTimers, setHooks } from "ext:web/hooks.js";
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
  setHooks({ log: logLine, uncaught });
  core.setReportExceptionCallback(uncaught);
  core.setUnhandledPromiseRejectionHandler((_promise, reason) => {
    uncaught(reason);
    return true;
  });
  void takeJobs();
}

async function takeJobs() {
  // The job is gone from this frame before the next wait, and its source or files with it.
  while (await core.ops.op_next_job().then(take));
}

/** @param {import("ext:core/mod.js").Job | null} job */
function take(job) {
  if (job?.kind === "invoke") begin(job.id, "Invoke", (call) => invoke(call, job));
  else if (job?.kind === "load") begin(job.id, "Load", () => load(job));
  else if (job) running.get(job.id)?.cancel();
  return job !== null;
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
    if (running.size === 0) cancelTimers();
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
