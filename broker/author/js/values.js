// Bytes, files and failures, in the forms that broker/author/src reads and writes.

/**
 * @typedef {{ text: string } | { base64: string }} Bytes
 * @typedef {Bytes & { pointer: string, name: string, type: string }} Attached
 * @typedef {{ value: unknown, files?: Attached[] }} Content
 * @typedef {{ message: string, stack: string, expected?: string, actual?: string }} Failure
 */

/** @param {Uint8Array} bytes */
export function encode(bytes) {
  return { base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

/** @param {Bytes} bytes */
export function decode(bytes) {
  if ("text" in bytes) return new TextEncoder().encode(bytes.text);
  return Uint8Array.from(atob(bytes.base64), (character) => character.charCodeAt(0));
}

/**
 * Arguments, with each `Blob` and `File` taken out of them.
 * @param {unknown} args
 * @returns {Promise<Content>}
 */
export async function toContent(args) {
  /** @type {Promise<Attached>[]} */
  const files = [];
  /** @type {(value: any, pointer: string) => unknown} */
  const take = (value, pointer) => {
    if (value instanceof Blob) {
      const about = { pointer, name: value instanceof File ? value.name : "", type: value.type };
      files.push(value.arrayBuffer().then((buffer) => ({ ...about, ...encode(new Uint8Array(buffer)) })));
      return about.name;
    }
    if (Array.isArray(value)) return value.map((item, index) => take(item, `${pointer}/${index}`));
    if (value?.constructor !== Object) return value;
    const step = (/** @type {string} */ key) => `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, take(item, step(key))]));
  };
  return { value: take(args, ""), files: await Promise.all(files) };
}

/**
 * A value, with a `File` in the place of each file's name.
 * @param {Content} content
 * @returns {any}
 */
export function fromContent({ value, files = [] }) {
  const root = { "": files.length > 0 ? structuredClone(value) : value };
  for (const file of files) {
    const keys = file.pointer.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const holder = keys.slice(0, -1).reduce((/** @type {any} */ holder, key) => holder[key], root);
    holder[keys[keys.length - 1]] = new File([decode(file)], file.name, { type: file.type });
  }
  return root[""];
}

/**
 * An error that points at an earlier place in the test. A stack made after an `await` would not.
 * @param {Error} place
 * @param {string} message
 */
export function errorAt(place, message) {
  return Object.assign(new Error(message), { stack: place.stack });
}

/** An expectation that did not hold. */
export class Mismatch extends Error {
  /** @type {{ expected: string, actual: string } | undefined} */
  sides;
}

/**
 * @param {any} thrown
 * @returns {Failure}
 */
export function toFailure(thrown) {
  if (!(thrown instanceof Error)) return { message: `the test threw ${String(thrown)}`, stack: "" };
  const frames = `${thrown.stack}`.split("\n").filter((line) => /^\s+at /.test(line));
  const message = thrown.name === "Error" ? thrown.message : `${thrown.name}: ${thrown.message}`;
  return { message, stack: frames.join("\n"), ...(thrown instanceof Mismatch && thrown.sides) };
}
