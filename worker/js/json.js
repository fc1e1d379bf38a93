// Values as JSON text, with files beside it. What JSON would quietly lose is an error.

import { Blob, File, adoptBytes, blobBytes } from "ext:web/blob.js";

/** @import { Payload } from "ext:core/mod.js" */

/** Objects that JSON holds in full. */
const PLAIN = new Set(["Object", "Module", "String", "Number", "Boolean"]);

/** @type {Record<string, string>} */
const ADVICE = {
  ArrayBuffer: "return bytes as a Blob, or encode them as text",
  BigInt: "convert it with String() or Number()",
  Map: "convert it with Object.fromEntries()",
  Promise: "await it first",
  Response: "read its body with json(), text() or blob()",
  Set: "convert it with Array.from()",
  Uint8Array: "return bytes as a Blob, or encode them as text",
};

/**
 * `undefined` is left out of an object, and is `null` anywhere else.
 * @param {unknown} root
 * @param {string} what Names the value in an error.
 * @param {(blob: Blob, pointer: string) => string} [takeFile] Gives the text that stands for a file.
 * @returns {string}
 */
export function toJson(root, what, takeFile) {
  // The objects from the root down to the latest one, and the key of each in the one before.
  /** @type {object[]} */
  const holders = [];
  /** @type {string[]} */
  const keys = [];
  let depth = 0;

  /** @type {(holder: object, key: string) => string} */
  const pointerTo = (holder, key) => {
    const path = [...keys.slice(0, holders.slice(0, depth).indexOf(holder) + 1), key].slice(1);
    return path.map((step) => `/${step.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
  };

  /** @type {(this: object, key: string, value: any) => unknown} */
  function check(key, value) {
    // Half a surrogate pair, as slicing an emoji leaves, is not valid in JSON that Rust reads.
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "number") {
      if (Number.isFinite(value)) return value;
      throw unfit(what, String(value), pointerTo(this, key));
    }
    if (value === null || value === undefined || typeof value === "boolean") return value;
    if (value.constructor === Object || Array.isArray(value) || PLAIN.has(kindOf(value))) {
      while (depth > 0 && holders[depth - 1] !== this) depth--;
      holders[depth] = value;
      keys[depth++] = key;
      return value;
    }
    if (takeFile && value instanceof Blob) return takeFile(value, pointerTo(this, key));
    throw unfit(what, `a value of type ${kindOf(value)}`, pointerTo(this, key), ADVICE[kindOf(value)]);
  }

  return JSON.stringify(root, check) ?? "null";
}

/** @param {unknown} value */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/**
 * @param {string} what
 * @param {string} found
 * @param {string} pointer
 * @param {string} [advice]
 */
function unfit(what, found, pointer, advice) {
  const message = `${what} has ${found}${pointer && ` at ${pointer}`}, which JSON cannot hold`;
  return new TypeError(advice ? `${message}; ${advice}` : message);
}

/**
 * A command's result, with each `Blob` and `File` taken out of it.
 * @param {unknown} result
 * @returns {Payload}
 */
export function toPayload(result) {
  /** @type {Payload["files"]} */
  const files = [];
  const json = toJson(result, "the result", (blob, pointer) => {
    const name = blob instanceof File ? blob.name : "";
    files.push({ pointer, name, mediaType: blob.type, bytes: blobBytes(blob) });
    return name;
  });
  return { json, files };
}

/**
 * A command's arguments, with a `File` in the place of each file's name.
 * @param {Payload} payload
 * @returns {any}
 */
export function fromPayload({ json, files }) {
  const root = { "": JSON.parse(json) };
  for (const { pointer, name, mediaType, bytes } of files.splice(0)) {
    const path = pointer.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const key = path.pop() ?? "";
    const holder = path.reduce(own, root);
    if (typeof own(holder, key) !== "string") throw new TypeError(`no file belongs at ${pointer} in the arguments`);
    holder[key] = adoptBytes(new File([], name, { type: mediaType }), bytes);
  }
  return root[""];
}

/**
 * A caller writes the pointers, so they must not lead into a prototype.
 * @param {any} holder
 * @param {string} key
 */
function own(holder, key) {
  return typeof holder === "object" && holder !== null && Object.hasOwn(holder, key) ? holder[key] : undefined;
}
