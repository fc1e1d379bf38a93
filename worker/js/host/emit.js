// `host.emit`: events for rules and for `switchboard events`.

import { text } from "ext:worker/host/check.js";
import { toJson } from "ext:worker/json.js";

/** @type {(call: import("ext:worker/call.js").Call) => import("switchboard").Host["emit"]} */
export const emit = (call) => async (name, payload) => {
  const event = { name: text(name, "an event's name"), payload: toJson(payload, "the event's payload") };
  await call.request("Emit", "Event", event, { finish: true });
};
