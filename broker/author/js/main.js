// What a test file imports as "switchboard/test", and the commands by which its tests are listed and run.

import { Context } from "./context.js";
import { expect as expectation } from "./expect.js";
import { Fault } from "./replies.js";

/**
 * @import { Host } from "switchboard"
 * @import { Body, FaultOptions } from "switchboard/test"
 */

/** @type {{ name: string, body: Body, skip: boolean }[]} */
const tests = [];
/** @type {Body[]} */
const preparations = [];
let listed = false;

/** @type {(skip: boolean) => (name: string, body: Body) => void} */
const declare = (skip) => (name, body) => {
  if (typeof name !== "string" || typeof body !== "function") throw new TypeError("a test is a name and a function");
  if (listed) throw new Error("a test cannot be declared inside another");
  tests.push({ name: name.toWellFormed(), body, skip });
};

export const test = Object.assign(declare(false), { skip: declare(true) });
export const expect = expectation;

/** @param {Body} body */
export function beforeEach(body) {
  preparations.push(body);
}

/** @type {(code: string, message?: string, options?: FaultOptions) => Fault} */
export const fault = (code, message, options) => new Fault(code, message, options);

export default {
  commands: {
    list: () => tests.map(({ name, skip }) => ({ name, skip })),

    /**
     * Gives the test's failures.
     * @param {{ index: number }} args
     * @param {Host} host
     */
    run({ index }, host) {
      listed = true;
      return Context.run(host, [...preparations, tests[index].body]);
    },
  },
};
