// Runs the bundle at the given path in Node and as the installed plugin, and fails on any difference.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";

const folder = new URL("cases/", import.meta.url);
const cases = readdirSync(folder)
  .filter((name) => name !== "differences.txt")
  .flatMap((name) => readFileSync(new URL(name, folder), "utf8").split("\n"))
  .filter((line) => line.includes(" ==> "))
  .map((line) => line.split(" ==> ")[0]);

const { default: plugin } = await import(process.argv[2]);
const inNode = JSON.parse(JSON.stringify(await plugin.commands.run({ cases })));
const input = JSON.stringify({ cases });
const inWorker = JSON.parse(
  execFileSync(process.env.SWITCHBOARD, ["web", "run", "--args", "-", "--json"], { input, maxBuffer: Infinity }),
);

for (const part of ["cases", "luxon", "clients"]) assert.deepEqual(inWorker[part], inNode[part]);

// Refusing is allowed, but must stay rare. A wrong answer is not.
const answered = [...inNode.sweep.keys()].filter((index) => inWorker.sweep[index][2] !== "throws NotSupportedError");
assert.ok(answered.length > 0.9 * inNode.sweep.length, `only ${answered.length} formats were answered`);
for (const index of answered) assert.deepEqual(inWorker.sweep[index], inNode.sweep[index]);

console.log(`${cases.length} cases, luxon, ky and Octokit give what Node gives`);
console.log(`so do ${answered.length} of ${inNode.sweep.length} random formats, and the rest are refused`);
