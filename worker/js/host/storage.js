// `host.storage`: JSON values that are private to the instance.

import { text } from "ext:worker/host/check.js";
import { toJson } from "ext:worker/json.js";

const KEY = "a storage key";

/** @type {(call: import("ext:worker/call.js").Call) => import("switchboard").Host["storage"]} */
export const storage = (call) => ({
  async get(key) {
    /** @type {string | null} */
    const json = await call.request("Storage", "Get", { key: text(key, KEY) });
    return json === null ? null : JSON.parse(json);
  },
  async set(key, value) {
    const entry = { key: text(key, KEY), value: toJson(value, "the value to store") };
    await call.request("Storage", "Set", entry, { finish: true });
  },
  async delete(key) {
    return call.request("Storage", "Delete", { key: text(key, KEY) }, { finish: true });
  },
  async list(prefix = "") {
    return call.request("Storage", "List", { prefix: text(prefix, "a prefix") });
  },
});
