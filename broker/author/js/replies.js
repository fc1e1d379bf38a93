// What a test gives as a reply, checked and put in the form that broker/author/src/test/fakes.rs reads.

import { decode, encode } from "./values.js";

/** @import { FaultOptions, HttpRequest } from "switchboard/test" */

const CONNECTION_FAULTS = ["timeout", "unreachable", "reset"];
const BODIES = ["json", "text", "bytes", "base64"];
const FIELDS = ["status", "headers", ...BODIES];

/** Takes the place of a reply. */
export class Fault {
  /**
   * @param {string} code
   * @param {string} [message]
   * @param {FaultOptions} [options]
   */
  constructor(code, message, { hint, retryAfter } = {}) {
    const isOfConnection = CONNECTION_FAULTS.includes(code) && message === undefined;
    this.answer = isOfConnection ? code : { error: { code, message: message ?? code, hint, retryAfter } };
  }
}

/** @param {any} reply */
export async function httpAnswer(reply) {
  if (reply instanceof Fault) return reply.answer;
  if (reply?.constructor !== Object) {
    if (!(reply instanceof Response)) throw new TypeError("a reply is an object such as { json: … }, or a fault");
    reply = { status: reply.status, headers: reply.headers, bytes: await reply.clone().arrayBuffer() };
  }
  const unknown = Object.keys(reply).find((key) => !FIELDS.includes(key));
  if (unknown) throw new TypeError(`a reply has no field "${unknown}": put its body under json, text or bytes`);
  if (BODIES.filter((key) => key in reply).length > 1) throw new TypeError("a reply has only one body");

  const { status = 200, json, text = "", bytes, base64 } = reply;
  const given = reply.headers ?? {};
  const pairs = Symbol.iterator in given ? [...given] : Object.entries(given);
  const headers = Object.fromEntries(pairs.map(([name, value]) => [name.toLowerCase(), String(value)]));
  if ("json" in reply) headers["content-type"] ??= "application/json";
  const binary = bytes ? encode(new Uint8Array(bytes)) : base64 && { base64 };
  return { http: { status, headers, ...(binary || { text: "json" in reply ? JSON.stringify(json) : text }) } };
}

/**
 * Bytes cross as a list of numbers.
 * @param {unknown} reply
 */
export function hostAnswer(reply) {
  if (reply instanceof Fault) return reply.answer;
  const json = JSON.stringify(reply ?? null, (_key, value) => (value instanceof Uint8Array ? [...value] : value));
  return { result: JSON.parse(json) };
}

/**
 * A repeated name gets a list.
 * @param {URLSearchParams} parameters
 */
function toObject(parameters) {
  const all = [...new Set(parameters.keys())].map((name) => /** @type {const} */ ([name, parameters.getAll(name)]));
  return Object.fromEntries(all.map(([name, values]) => [name, values.length === 1 ? values[0] : values]));
}

/**
 * @param {{ method: string, url: string, headers: Record<string, string> } & import("./values.js").Bytes} sent
 * @returns {HttpRequest}
 */
export function httpRequest(sent) {
  const { method, url, headers } = sent;
  const { pathname: path, searchParams } = new URL(url);
  /** @type {HttpRequest} */
  const request = { method, url, path, query: toObject(searchParams), headers };
  if (!("text" in sent)) return { ...request, bytes: decode(sent) };
  if (sent.text === "") return request;
  request.text = sent.text;
  const type = headers["content-type"] ?? "";
  if (type.includes("x-www-form-urlencoded")) request.form = toObject(new URLSearchParams(sent.text));
  if (/[/+]json\b/.test(type)) request.json = JSON.parse(sent.text);
  return request;
}
