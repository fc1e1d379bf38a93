// The console, whose every level goes to the instance's log. It cannot be lazy: the engine reads it as it boots.

import { core } from "ext:core/mod.js";
import { hooks } from "ext:web/hooks.js";
import { load } from "ext:web/lazy.js";

const { op_web_now } = core.ops;

/** @param {unknown} value */
const inspect = (value) => load("ext:web/lazy/inspect.cjs").inspect(value);
/** @param {unknown} value */
const show = (value) => (typeof value === "string" ? value : inspect(value));
/** @param {(value: any) => number} convert */
const numeric = (convert) => (/** @type {unknown} */ value) =>
  show(typeof value === "bigint" ? value : typeof value === "symbol" ? NaN : convert(value));

/** @type {Partial<Record<string, (value: unknown) => string>>} */
const SPECIFIERS = {
  s: show,
  d: numeric(Number),
  i: numeric(parseInt),
  f: numeric(parseFloat),
  j: (value) => JSON.stringify(value),
  o: inspect,
  O: inspect,
  c: () => "",
};

/** @param {unknown[]} values */
function format(values) {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(show).join(" ");
  const filled = first.replace(/%(.)/g, (whole, letter) => {
    const specifier = SPECIFIERS[letter];
    if (letter === "%") return "%";
    return specifier && rest.length > 0 ? specifier(rest.shift()) : whole;
  });
  return [filled, ...rest.map(show)].join(" ");
}

let depth = 0;
/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const starts = new Map();

/** @param {...unknown} values */
function log(...values) {
  const text = format(values);
  hooks.log(depth === 0 ? text : text.replace(/^/gm, "  ".repeat(depth)));
}

/** @param {...unknown} label */
function group(...label) {
  if (label.length > 0) log(...label);
  depth++;
}

/**
 * @param {string} [label]
 * @param {...unknown} values
 */
function timeLog(label = "default", ...values) {
  const start = starts.get(label);
  if (start === undefined) log(`No such timer: ${label}`);
  else log("%s: %sms", label, (op_web_now() - start).toFixed(3), ...values);
}

export const console = {
  log,
  debug: log,
  info: log,
  warn: log,
  error: log,
  dirxml: log,
  dir: (/** @type {unknown} */ value) => log(inspect(value)),
  table: (/** @type {unknown} */ rows) => log(rows),
  /** @param {...unknown} values */
  trace(...values) {
    const error = new Error(format(values));
    error.name = "Trace";
    log(error);
  },
  /**
   * @param {unknown} condition
   * @param {...unknown} values
   */
  assert(condition, ...values) {
    if (!condition) log(values.length > 0 ? `Assertion failed: ${format(values)}` : "Assertion failed");
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default") => void counts.delete(label),
  group,
  groupCollapsed: group,
  groupEnd: () => void (depth = Math.max(depth - 1, 0)),
  time: (label = "default") => void starts.set(label, op_web_now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    starts.delete(label);
  },
  clear() {},
};
