// The `t` that a test is given. It sends orders to broker/author/src/test/world.rs, and answers the plugin's requests.

import { difference } from "./expect.js";
import { Fault, hostAnswer, httpAnswer, httpRequest } from "./replies.js";
import { Script, httpRoute } from "./script.js";
import { Mismatch, errorAt, fromContent, toContent, toFailure } from "./values.js";

/**
 * @import { Host } from "switchboard"
 * @import { Body, CallOptions, Fixture, HostRequest, HttpRequest, Test } from "switchboard/test"
 */

/** A mistyped command is the test's slip, and not the failure that it wanted. */
const ANY_FAILURE = { code: /^(?!unknown_command$)/ };

/**
 * Only a test that names this code is there to show that a right is missing.
 * @param {any} expected
 */
function namesUndeclared(expected) {
  return (expected?.code ?? expected) === "undeclared";
}

/**
 * @param {string} command
 * @param {{ message: string }} error
 * @param {string | object} expected Its code, or some of its fields.
 * @param {Error} place
 */
function checkFailure(command, error, expected, place) {
  const sides = difference(error, typeof expected === "string" ? { code: expected } : expected, "part");
  if (!sides) return;
  const mismatch = new Mismatch(`\`${command}\` failed in another way: ${error.message}`);
  throw Object.assign(mismatch, { sides, stack: place.stack });
}

/** @implements {Test} */
export class Context {
  /** @type {HttpRequest[]} */
  requests = [];
  /** @type {HostRequest[]} */
  hostRequests = [];
  #host;
  #http = new Script();
  #services = new Script();
  /** @type {unknown[]} */
  #failures = [];
  /** Changes to the set-up happen in order, and whatever follows waits for them, so that a test need not. */
  #prepared = Promise.resolve();
  /** @type {Set<Error>} */
  #unfinished = new Set();
  #ended = false;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /**
   * Runs a test's functions in order, and gives its failures.
   * @param {Host} host
   * @param {Body[]} bodies
   */
  static async run(host, bodies) {
    const t = new Context(host);
    const serving = t.#serve();
    try {
      for (const body of bodies) await body(t);
      await t.#prepared;
      for (const place of t.#unfinished) t.#failures.push(errorAt(place, "the test ended before this did: await it"));
      if (t.#failures.length === 0) t.#failures.push(...t.#http.unmet(), ...t.#services.unmet());
    } catch (error) {
      t.#failures.push(error);
    }
    t.#ended = true;
    await t.#order("end");
    await serving;
    return t.#failures.map(toFailure);
  }

  /** @type {Test["call"]} */
  call(command, args, options) {
    return this.#call(command, args, options, ({ result, error }, place) => {
      if (result) return fromContent(result);
      throw Object.assign(errorAt(place, `\`${command}\` failed with ${error.code}: ${error.message}`), {
        code: error.code,
      });
    });
  }

  /** @type {Test["fails"]} */
  fails(command, args, expected, options) {
    return this.#call(command, args, { ...options, expected }, ({ result, error }, place) => {
      if (result) throw errorAt(place, `\`${command}\` was to fail, but gave ${JSON.stringify(result.value)}`);
      checkFailure(command, error, expected ?? ANY_FAILURE, place);
      return error;
    });
  }

  /** @type {Test["fetch"]} */
  fetch(route, ...replies) {
    return this.#http.add(route, httpRoute(route), replies);
  }

  /** @type {Test["host"]} */
  host(name, ...replies) {
    const script = replies.map((it) =>
      typeof it === "function" ? (/** @type {HostRequest} */ { params }) => it(params) : it,
    );
    return this.#services.add(name, (request) => request.name === name, script);
  }

  /** @param {Fixture} fixture */
  replay({ time, timeZone, config, command, args, dryRun, exchanges, error: failure }) {
    void this.clock.set(time);
    void this.setting("time-zone", timeZone);
    for (const [key, value] of Object.entries(config)) void this.config(key, value);
    for (const { fetch, host, reply, error } of exchanges) {
      const answer = error ? new Fault(error.code, error.message, error) : reply;
      if (fetch) this.fetch(fetch, answer);
      else this.host(host ?? "", answer);
    }
    if (failure) return this.fails(command, fromContent(args), { code: failure.code }, { dryRun });
    return this.call(command, fromContent(args), { dryRun });
  }

  /** @type {Test["secret"]} */
  secret = (key, value) => this.#prepare("secret", { key, value });
  /** @type {Test["logIn"]} */
  logIn = (access, refresh) => this.#prepare("logIn", { access, refresh });
  logOut = () => this.#prepare("logOut", {});
  /** @type {Test["config"]} */
  config = (key, value) => this.#prepare("config", { key, value });
  /** @type {Test["setting"]} */
  setting = (key, value) => this.#prepare("setting", { key, value: String(value) });
  /** @type {Test["policy"]} */
  policy = (policy) => this.#prepare("policy", policy);

  events = () => this.#ask("events");
  audit = () => this.#ask("audit");
  logs = () => this.#ask("logs");

  /** @type {Test["clock"]} */
  clock = {
    now: () => this.#ask("now").then((time) => new Date(time)),
    set: (time) => this.#prepare("setClock", { time }),
    advance: async (delay, { fails } = {}) => {
      const place = new Error();
      const time = typeof delay === "number" ? `${delay}ms` : delay;
      const errors = await this.#ask("advance", { delay: time, expectsUndeclared: namesUndeclared(fails) }, place);
      if (fails && errors.length === 0) throw errorAt(place, "a timer's command was to fail, but none did");
      for (const error of errors) {
        const { command, code, message } = error;
        if (!fails) throw errorAt(place, `a timer ran \`${command}\`, which failed with ${code}: ${message}`);
        checkFailure(command, error, fails, place);
      }
    },
  };

  /**
   * @param {string} command
   * @param {object | undefined} args
   * @param {(CallOptions & { expected?: unknown }) | undefined} options
   * @param {(outcome: any, place: Error) => any} conclude
   */
  async #call(command, args, { dryRun = false, idempotencyKey, expected } = {}, conclude) {
    const place = new Error();
    const details = { command, dryRun, idempotencyKey, expectsUndeclared: namesUndeclared(expected) };
    const order = toContent(args ?? {}).then((args) => ({ ...details, args }));
    return conclude(await this.#ask("call", order, place), place);
  }

  /**
   * An order whose end the test must wait for.
   * @param {string} name
   * @param {object} [details]
   */
  async #ask(name, details = {}, place = new Error()) {
    this.#unfinished.add(place);
    try {
      await this.#prepared;
      return await this.#order(name, await details, place);
    } finally {
      this.#unfinished.delete(place);
      // What the test did not wait for has been reported. Its own error would only hide that.
      if (this.#ended) await new Promise(() => {});
    }
  }

  /** @type {(name: string, details: object) => Promise<void>} */
  #prepare(name, details) {
    const place = new Error();
    const done = this.#prepared.then(() => this.#order(name, details, place));
    return (this.#prepared = done.catch((error) => void this.#failures.push(error)));
  }

  /**
   * @param {string} name
   * @param {object} [details]
   * @param {Error} [place]
   * @returns {Promise<any>}
   */
  async #order(name, details = {}, place = new Error()) {
    try {
      return await this.#host.mcp.callTool(name, details);
    } catch (/** @type {any} */ error) {
      const message = error.message.replace("a tool's arguments", "what the test gave");
      throw errorAt(place, error.hint?.startsWith("did you") ? `${message}; ${error.hint}` : message);
    }
  }

  /** Answers the plugin's requests until the test ends. One reply may wait for another request. */
  async #serve() {
    for (let next; (next = await this.#order("next"));) void this.#answer(next.id, next.question);
  }

  /** @type {(id: number, question: any) => Promise<void>} */
  async #answer(id, { http, host }) {
    try {
      const request = http ? httpRequest(http) : host;
      (http ? this.requests : this.hostRequests).push(request);
      const description = http ? `${http.method} ${http.url}` : `${host.name} ${JSON.stringify(host.params)}`;
      const { reply, place } = await (http ? this.#http : this.#services).reply(request, description);
      const answer = await (http ? httpAnswer(reply) : Promise.resolve(reply).then(hostAnswer)).catch((error) => {
        throw errorAt(place, error.message);
      });
      await this.#prepared;
      await this.#order("reply", { id, answer }, place);
    } catch (error) {
      // The plugin may catch its own error, so the test's is kept here.
      this.#failures.push(error);
      await this.#order("reply", { id, answer: new Fault("failed", "the test has no reply for this request").answer });
    }
  }
}
