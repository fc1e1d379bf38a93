// The requests that a test expects, and the replies that it has for them.

import { errorAt } from "./values.js";

/** @import { HttpRequest } from "switchboard/test" */

/**
 * @typedef {object} Entry
 * @property {string} route
 * @property {(request: any) => boolean} accepts
 * @property {unknown[]} replies Those still to give.
 * @property {boolean} always Its last reply is given any number of times.
 * @property {Error} place Where the test declared it.
 */

export class Script {
  /** @type {Entry[]} */
  #entries = [];

  /**
   * @param {string} route
   * @param {Entry["accepts"]} accepts
   * @param {unknown[]} replies
   */
  add(route, accepts, replies) {
    if (replies.length === 0) throw new TypeError(`give a reply for ${route}`);
    const entry = { route, accepts, replies, always: false, place: new Error() };
    this.#entries.push(entry);
    return { always: () => void (entry.always = true) };
  }

  /**
   * The oldest reply that waits for this request, or else the newest that is always given.
   * @param {unknown} request
   * @param {string} description
   */
  async reply(request, description) {
    const fitting = this.#entries.filter((entry) => entry.replies.length > 0 && entry.accepts(request));
    const entry = fitting.find((entry) => waiting(entry) > 0) ?? fitting.at(-1);
    if (!entry) {
      const routes = this.#entries.filter((entry) => entry.replies.length > 0).map(({ route }) => `\n  ${route}`);
      const known = routes.length > 0 ? `\nthe test has replies for:${routes.join("")}` : "";
      throw Object.assign(new Error(`unexpected request: ${description}${known}`), { stack: "" });
    }
    const reply = waiting(entry) > 0 ? entry.replies.shift() : entry.replies[0];
    return { reply: typeof reply === "function" ? await reply(request) : reply, place: entry.place };
  }

  /** An error for each expected request that never came. */
  unmet() {
    const unmet = this.#entries.filter((entry) => waiting(entry) > 0);
    return unmet.map(({ route, place }) => errorAt(place, `an expected request never came: ${route}`));
  }
}

/** @param {Entry} entry */
function waiting({ replies, always }) {
  return replies.length - Number(always);
}

/**
 * @param {string} pattern In which `*` stands for any run of characters.
 * @param {string} any What such a run may hold.
 */
function glob(pattern, any) {
  const parts = pattern.split(/\*+/).map((part) => part.replace(/[^\w]/g, "\\$&"));
  return new RegExp(`^${parts.join(`${any}*`)}$`, "s");
}

/**
 * Reads `GET https://host/path?name=value`. Without a host it fits any, and other parameters are free.
 * @param {string} route
 * @returns {(request: HttpRequest) => boolean}
 */
export function httpRoute(route) {
  const [, method, target] = /^([A-Z]+) +((?:\/|https?:\/\/).*)$/s.exec(route) ?? [];
  if (!target) throw new TypeError(`write a route as "GET https://host/path" or "GET /path", not "${route}"`);
  const isPath = target.startsWith("/");
  const wanted = new URL(isPath ? `https://any.invalid${target}` : target);
  const path = glob(wanted.pathname, "[^/]");
  return (request) =>
    request.method === method &&
    (isPath || new URL(request.url).origin === wanted.origin) &&
    path.test(request.path) &&
    [...wanted.searchParams].every(([name, value]) =>
      [request.query[name] ?? []].flat().some((sent) => glob(value, ".").test(sent)),
    );
}
