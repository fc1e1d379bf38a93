// Describes any value for a person reading the log, much as Node does.

const { core } = require("ext:core/mod.js");

const MAX_DEPTH = 4;
const MAX_ITEMS = 100;
const LINE_WIDTH = 80;

/**
 * The getters worth showing of the web's classes, whose state is private.
 * @type {Record<string, string[]>}
 */
const WEB_FIELDS = {
  AbortController: ["signal"],
  AbortSignal: ["aborted"],
  ArrayBuffer: ["byteLength"],
  Blob: ["size", "type"],
  CryptoKey: ["type", "algorithm", "usages"],
  CustomEvent: ["type", "detail"],
  DataView: ["byteLength", "byteOffset"],
  Event: ["type"],
  File: ["name", "size", "type"],
  ReadableStream: ["locked"],
  Request: ["method", "url", "headers"],
  Response: ["status", "statusText", "url", "headers"],
  URL: ["href"],
};
const MAP_LIKE = ["Map", "Headers", "URLSearchParams", "FormData"];

/** @param {string} text */
function quote(text) {
  const escaped = JSON.stringify(text);
  return text.includes("'") ? escaped : `'${escaped.slice(1, -1).replaceAll('\\"', '"')}'`;
}

/** @param {string | symbol} key */
function showKey(key) {
  if (typeof key === "symbol") return `[${key.toString()}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? key : quote(key);
}

/** @param {Error} error */
function showError(error) {
  const heading = error.message ? `${error.name}: ${error.message}` : error.name;
  const frames = `${error.stack ?? ""}`.split("\n").filter((line) => /^\s+at /.test(line) && !line.includes("ext:"));
  return [heading, ...frames].join("\n");
}

/**
 * The text of an object that reads as one value, such as a date.
 * @param {any} value
 * @param {string} kind
 */
function showAtom(value, kind) {
  if (typeof value === "function") {
    const name = typeof value.name === "string" && value.name;
    if (/^class\b/.test(Function.prototype.toString.call(value))) return `[class ${name || "(anonymous)"}]`;
    return name ? `[${kind}: ${name}]` : `[${kind} (anonymous)]`;
  }
  if (value instanceof Error) return showError(value);
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (value instanceof RegExp) return `${value}`;
  if (core.isBoxedPrimitive(value)) return `[${kind}: ${inspect(value.valueOf())}]`;
  if (kind.startsWith("Temporal.")) return `${kind} <${value}>`;
  return undefined;
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {number | undefined} count
 * @param {(item: T) => string} show
 */
function showItems(items, count, show) {
  const shown = Iterator.from(items).take(MAX_ITEMS).map(show).toArray();
  if (count !== undefined && count > MAX_ITEMS) shown.push(`... ${count - MAX_ITEMS} more items`);
  return shown;
}

/**
 * What an object holds besides its properties.
 * @param {any} value
 * @param {string} kind
 * @param {(value: unknown) => string} show
 * @returns {string[]}
 */
function showContents(value, kind, show) {
  if (isList(value) || kind === "Set") return showItems(value, value.length ?? value.size, show);
  if (MAP_LIKE.includes(kind)) return showItems(value, value.size, ([key, item]) => `${show(key)} => ${show(item)}`);
  if (core.isPromise(value)) {
    const [state, result] = core.getPromiseDetails(value);
    return [state === 0 ? "<pending>" : `${state === 2 ? "<rejected> " : ""}${show(result)}`];
  }
  if (value instanceof Error && "cause" in value && !Object.keys(value).includes("cause")) {
    return [`[cause]: ${show(value.cause)}`];
  }
  if (value instanceof AggregateError) return [`[errors]: ${show(value.errors)}`];
  return Object.hasOwn(WEB_FIELDS, kind) ? (WEB_FIELDS[kind] ?? []).map((key) => `${key}: ${show(value[key])}`) : [];
}

/**
 * Getters are named and never run.
 * @param {object} value
 * @param {(value: unknown) => string} show
 */
function showProperties(value, show) {
  // Listing the keys of a long list would cost as much as printing it.
  if (isList(value) && value.length > MAX_ITEMS) return [];
  const indexed = isList(value) || value instanceof String;
  const keys = Reflect.ownKeys(value).filter(
    (key) => Object.prototype.propertyIsEnumerable.call(value, key) && !(indexed && /^\d+$/.test(key.toString())),
  );
  return showItems(keys, keys.length, (key) => {
    const { get, set, value: item } = Object.getOwnPropertyDescriptor(value, key) ?? {};
    const accessor = [get && "Getter", set && "Setter"].filter(Boolean).join("/");
    return `${showKey(key)}: ${accessor ? `[${accessor}]` : show(item)}`;
  });
}

/**
 * @param {unknown} value
 * @returns {value is ArrayLike<unknown> & Iterable<unknown>}
 */
function isList(value) {
  return Array.isArray(value) || core.isTypedArray(value);
}

/**
 * @param {any} value
 * @param {object[]} parents
 */
function showObject(value, parents) {
  if (parents.includes(value)) return "[Circular]";
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  const prototype = Object.getPrototypeOf(value);
  const name = prototype === null ? "[Object: null prototype]" : prototype.constructor?.name || kind;
  const atom = showAtom(value, kind);
  if (parents.length > MAX_DEPTH) return atom ?? `[${name}]`;

  const show = (/** @type {unknown} */ item) => inspect(item, [...parents, value]);
  const entries = [...showContents(value, kind, show), ...showProperties(value, show)];
  if (atom !== undefined && entries.length === 0) return atom;
  const size = isList(value) ? value.length : kind === "Map" || kind === "Set" ? value.size : undefined;
  const label = atom ?? (name === "Object" || name === "Array" ? "" : size === undefined ? name : `${name}(${size})`);
  const [open, close] = isList(value) ? "[]" : "{}";
  const start = label ? `${label} ${open}` : open;
  if (entries.length === 0) return `${start}${close}`;
  const line = `${start} ${entries.join(", ")} ${close}`;
  const numbers = isList(value) && typeof value[0] === "number";
  if (!line.includes("\n") && (numbers || line.length + 2 * parents.length <= LINE_WIDTH)) return line;
  return `${start}\n${entries.join(",\n").replace(/^/gm, "  ")}\n${close}`;
}

/**
 * @param {unknown} value
 * @param {object[]} [parents]
 * @returns {string}
 */
function inspect(value, parents = []) {
  if (typeof value === "string") return quote(value);
  if (typeof value === "bigint") return `${value}n`;
  if (Object(value) !== value) return Object.is(value, -0) ? "-0" : String(value);
  try {
    return showObject(value, parents);
  } catch (error) {
    // A revoked proxy or a bare prototype must not make logging fail.
    return `[unreadable: ${error instanceof Error ? error.message : "it threw"}]`;
  }
}

module.exports = { inspect };
