// Loads the worker's one plugin, and runs its commands.

import { core } from "ext:core/mod.js";
import { load as loadLazy } from "ext:web/lazy.js";
import { HostError } from "ext:worker/errors.js";
import { createHost } from "ext:worker/host/index.js";
import { fromPayload, toPayload } from "ext:worker/json.js";

/** @import { InvokeJob, LoadJob } from "ext:core/mod.js" */
/** @import { Call } from "ext:worker/call.js" */

/** @type {import("switchboard").Plugin["commands"]} */
let commands = {};

/**
 * Evaluates the module, and names its commands.
 * @param {LoadJob} job
 */
export async function load(job) {
  const plugin = await compile(job)({ url: `file:///${job.file}` });
  if (typeof plugin?.commands !== "object" || plugin.commands === null) {
    throw new TypeError(`${job.file}: the default export must be an object such as \`{ commands: { ... } }\``);
  }
  commands = plugin.commands;
  return Object.keys(commands).filter((name) => typeof commands[name] === "function");
}

/** @param {LoadJob} job */
function compile({ file, source }) {
  const [evaluate, code] = core.ops.op_prepare_plugin(file, source);
  try {
    return evaluate(code);
  } catch (error) {
    // The parser leaves some errors to the engine, such as a name that is declared twice.
    if (!(error instanceof SyntaxError)) throw error;
    throw new SyntaxError(`${file}${/:\d+:\d+/.exec(error.stack ?? "")?.[0] ?? ""}: ${error.message}`);
  }
}

/**
 * @param {Call} call
 * @param {InvokeJob} job
 */
export async function invoke(call, job) {
  const command = Object.hasOwn(commands, job.command) ? commands[job.command] : undefined;
  if (typeof command !== "function") {
    const message = `the manifest declares \`${job.command}\`, but the plugin's code has no such command`;
    throw new HostError({ code: "invalid_manifest", message });
  }
  const host = createHost(call, job);
  if (job.virtualTime !== null) {
    /** @type {typeof import("ext:web/lazy/virtual-time.cjs")} */
    const { useVirtualTime } = loadLazy("ext:web/lazy/virtual-time.cjs");
    useVirtualTime(job.virtualTime, host.timers, core.ops.op_milliseconds);
  }
  return toPayload(await command.call(commands, fromPayload(job.args), host));
}
