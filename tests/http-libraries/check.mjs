// Serves a small API on loopback, runs the bundle against it in Node and in a worker, and compares the two.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

const TOKEN = "a-token-for-the-check";
const JSON_TYPE = { "content-type": "application/json" };
let attempts = 0;

async function answer(request, response) {
  const { method, url, headers } = request;
  const body = await buffer(request);
  const send = (status, fields, content) => response.writeHead(status, fields).end(content);
  const json = (status, value) => send(status, JSON_TYPE, JSON.stringify(value));
  if (headers.authorization !== `Bearer ${TOKEN}`) return json(401, { message: "Bad credentials" });
  if (url === "/silent") return;
  if (url === "/missing") return json(404, { message: "Not Found" });
  if (url === "/flaky" && ++attempts % 2 === 1) return json(500, {});
  if (url === "/moved") return send(307, { location: "/echo" });
  if (url === "/empty") return send(204, {});
  if (url === "/large") return send(200, { "content-type": "application/octet-stream" }, Buffer.alloc(2_000_000));
  if (url === "/gzip") return send(200, { ...JSON_TYPE, "content-encoding": "gzip" }, gzipSync('{"zipped":"yes"}'));
  if (url === "/graphql") return json(200, { data: JSON.parse(body) });
  if (url === "/form") {
    const file = (await new Response(body, { headers }).formData()).get("file");
    return json(200, [file.name, file.type, await file.text()]);
  }
  const { accept, "content-type": type, "x-client": client } = headers;
  json(200, { method, url, accept, type, client, body: `${body}` });
}

function switchboard(args, input = "") {
  return new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr });
    execFile(process.env.SWITCHBOARD, args, done).stdin.end(input);
  });
}

/** Node's own fetch, with the credential that the broker would attach. */
function nodeFetch(input, init) {
  const request = new Request(input, init);
  request.headers.set("authorization", `Bearer ${TOKEN}`);
  return fetch(request);
}

const server = createServer(answer).listen(0, "127.0.0.1");
await once(server, "listening");
const base = `http://127.0.0.1:${server.address().port}`;
const { commands } = (await import(process.argv[2])).default;

for (const name of Object.keys(commands)) {
  const { status, stderr } = await switchboard(["libraries", name, base]);
  assert.equal(status, 4, `${name} should pass on that the secret is missing: ${stderr}`);
}
assert.equal((await switchboard(["secrets", "set", "libraries", "token"], TOKEN)).status, 0);

for (const [name, command] of Object.entries(commands)) {
  const expected = await command({ base }, { fetch: nodeFetch });
  const { status, stdout, stderr } = await switchboard(["libraries", name, base, "--json"]);
  assert.equal(status, 0, stderr);
  assert.deepEqual(JSON.parse(stdout), expected);
  console.log(`${name}: ${Object.keys(expected).length} cases give the same in a worker as in Node`);
}
server.closeAllConnections();
server.close();
