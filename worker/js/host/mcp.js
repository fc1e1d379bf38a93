// `host.mcp`: the tools, resources and prompts of the plugin's own MCP server.

import { text } from "ext:worker/host/check.js";
import { toJson } from "ext:worker/json.js";

/** @type {(call: import("ext:worker/call.js").Call) => import("switchboard").Host["mcp"]} */
export const mcp = (call) => {
  /** @type {(method: string, parameters?: object, finish?: boolean) => Promise<any>} */
  const ask = async (method, parameters = {}, finish = false) =>
    JSON.parse(await call.request("Mcp", method, parameters, { finish }));
  return {
    async callTool(name, args = {}) {
      return ask("CallTool", { name: text(name, "a tool's name"), args: toJson(args, "a tool's arguments") }, true);
    },
    listResources: () => ask("ListResources"),
    listResourceTemplates: () => ask("ListResourceTemplates"),
    async readResource(uri) {
      return ask("ReadResource", { uri: text(uri, "a resource's URI") });
    },
    listPrompts: () => ask("ListPrompts"),
    async getPrompt(name, args = {}) {
      return ask("GetPrompt", { name: text(name, "a prompt's name"), args: toJson(args, "a prompt's arguments") });
    },
  };
};
