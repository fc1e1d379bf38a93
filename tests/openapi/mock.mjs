// Makes the calls in calls.json against Prism, which validates each request against the description.
// Each plugin's only host is that mock. `refused` is the control: a request that only Prism can find fault with.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const [scratch, ...descriptions] = process.argv.slice(2);
const calls = JSON.parse(readFileSync(new URL("calls.json", import.meta.url), "utf8"));
const switchboard = (args, input) => execFileSync(process.env.SWITCHBOARD, args, { input, stdio: "pipe" });
const START_SECONDS = 600;

async function listening(prism, log) {
  for (let waited = 0; waited < START_SECONDS && prism.exitCode === null; waited++) {
    const url = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(readFileSync(log, "utf8"))?.[1];
    if (url) return url;
    await sleep(1000);
  }
  throw new Error(`Prism did not start:\n${readFileSync(log, "utf8").slice(-2000)}`);
}

function check(name, description, url, { flags = [], accepted, refused }) {
  const dir = join(scratch, name);
  switchboard(["plugin", "from-openapi", description, dir, "--server", url, ...flags]);
  assert.deepEqual(JSON.parse(readFileSync(join(dir, "manifest.json"), "utf8")).network, [new URL(url).host]);
  switchboard(["install", dir, "--yes"]);
  switchboard(["secrets", "set", name, "token"], "a-token-for-the-mock");
  for (const call of accepted) switchboard([name, ...call]);
  const control = spawnSync(process.env.SWITCHBOARD, [name, ...refused], { encoding: "utf8" });
  assert.match(control.stderr, /the service answered (400|422)/);
}

for (const [index, description] of descriptions.entries()) {
  const planned = calls[basename(description)];
  if (!planned) continue;
  const log = join(scratch, `prism-${index}.log`);
  const output = openSync(log, "w");
  const args = ["mock", "--host", "127.0.0.1", "--port", "0", "--multiprocess=false", description];
  const prism = spawn(".ci/node_modules/.bin/prism", args, { stdio: ["ignore", output, output] });
  const ended = once(prism, "exit");
  try {
    check(`api-${index}`, description, await listening(prism, log), planned);
  } finally {
    prism.kill();
    await ended;
  }
  const verdicts = (text) => readFileSync(log, "utf8").split(text).length - 1;
  assert.equal(verdicts("The request passed the validation rules"), planned.accepted.length);
  assert.equal(verdicts("Request did not pass the validation rules"), 1);
  console.log(`${basename(description)}: Prism accepted ${planned.accepted.length} calls, and refused the control`);
}
