// The official clients against `mcp serve`. They check each message against the protocol's schema as they go.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as FirstTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { env } = process;
const switchboard = (...args) => execFileSync(env.SWITCHBOARD, args, { encoding: "utf8" });
const server = (...flags) => ({ command: env.SWITCHBOARD, args: ["mcp", "serve", ...flags], env });

const clients = {
  async "sdk-1"(info, parameters) {
    const client = new FirstClient(info);
    await client.connect(new FirstTransport(parameters));
    return { client, call: (params, options) => client.callTool(params, undefined, options) };
  },
  handshake: (info, parameters) => second(info, parameters, "legacy", "2025-11-25"),
  stateless: (info, parameters) => second(info, parameters, "auto", "2026-07-28"),
};

async function second(info, parameters, mode, revision) {
  const client = new Client(info, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport(parameters));
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return { client, call: (params, options) => client.callTool(params, options) };
}

async function checkFull({ client, call }, name) {
  const { tools } = await client.listTools();
  const isRead = (tool) => tools.find((listed) => listed.name === tool).annotations.readOnlyHint;
  assert.deepEqual(["echo__say", "echo__announce", "everything__echo"].map(isRead), [true, false, true]);

  const said = await call({ name: "echo__say", arguments: { text: "hello" } });
  assert.deepEqual(said.structuredContent, { text: "hello" });
  assert.equal(JSON.parse(switchboard("audit", "--json", "--limit", "1")).caller.label, `mcp:${name}`);
  const invalid = await call({ name: "echo__say", arguments: {} });
  assert.deepEqual([invalid.isError, invalid.structuredContent.error.code], [true, "invalid_arguments"]);
  await assert.rejects(call({ name: "echo__missing" }), /no tool named/);

  const image = (await call({ name: "everything__get-tiny-image" })).content.find(({ type }) => type === "image");
  assert.equal(Buffer.from(image.data, "base64").toString("latin1", 1, 4), "PNG");

  const stop = new AbortController();
  const slow = { name: "everything__trigger-long-running-operation", arguments: { duration: 40, steps: 200 } };
  const onprogress = ({ total }) => stop.abort(new Error(`stopped at a step of ${total}`));
  await assert.rejects(call(slow, { signal: stop.signal, onprogress }), /stopped at a step of 200/);

  switchboard("daemon", "stop");
  const again = await call({ name: "everything__echo", arguments: { message: "again" } });
  assert.deepEqual(again.content, [{ type: "text", text: "Echo: again" }]);
}

async function checkCompact({ client, call }) {
  assert.equal((await client.listTools()).tools.length, 4);
  const found = await call({ name: "search", arguments: { query: "sum of numbers" } });
  const [{ plugin, command }] = found.structuredContent.commands;
  const sum = await call({ name: "read", arguments: { plugin, command, args: { a: 2, b: 3 } } });
  assert.match(sum.content[0].text, /is 5/);
}

for (const [name, connect] of Object.entries(clients)) {
  for (const [check, parameters] of [
    [checkFull, server()],
    [checkCompact, server("--compact")],
  ]) {
    const session = await connect({ name, version: "1.0.0" }, parameters);
    try {
      await check(session, name);
    } finally {
      await session.client.close();
    }
  }
  console.log(`mcp-serve: ${name} passed`);
}
