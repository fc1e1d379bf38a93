// `host.secrets`: the instance's own secrets, except those that the broker attaches.

import { text } from "ext:worker/host/check.js";

/** @type {(call: import("ext:worker/call.js").Call) => import("switchboard").Host["secrets"]} */
export const secrets = (call) => ({
  async get(key) {
    return call.request("Secrets", "Get", { key: text(key, "a secret's name") });
  },
});
