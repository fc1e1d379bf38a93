// `expect`: the few matchers that tests of commands need, under their usual names.

import { Mismatch } from "./values.js";

/** Stands, in an expected value, for every value that passes a test. */
class Pattern {
  /**
   * @param {string} description
   * @param {(value: any) => boolean} accepts
   */
  constructor(description, accepts) {
    this.description = description;
    this.accepts = accepts;
  }
}

/** @param {unknown} value */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/**
 * The keys that count, in an order that does not.
 * @param {Record<string, unknown>} object
 */
function keysOf(object) {
  return Object.keys(object)
    .filter((key) => object[key] !== undefined)
    .sort();
}

/**
 * Two values are equal when this gives the same text, so a difference always shows.
 * @param {any} value
 * @returns {string}
 */
function show(value, indent = "") {
  const kind = kindOf(value);
  /** @type {(open: string, items: string[], close: string) => string} */
  const block = (open, items, close) =>
    items.length === 0
      ? open + close
      : `${open}\n${items.map((it) => `${indent}  ${it},\n`).join("")}${indent}${close}`;
  const inner = (/** @type {unknown} */ item) => show(item, `${indent}  `);
  if (value instanceof Pattern) return value.description;
  // A text of several lines is compared line by line.
  if (typeof value === "string")
    return value
      .split(/(?<=\n)/)
      .map((line) => JSON.stringify(line))
      .join(` +\n${indent}  `);
  if (Object.is(value, -0)) return "-0";
  if (typeof value === "bigint") return `${value}n`;
  if (Object(value) !== value || kind === "RegExp") return String(value);
  if (Array.isArray(value)) return block("[", Array.from(value, inner), "]");
  if (kind === "Object")
    return block(
      "{",
      keysOf(value).map((key) => `${JSON.stringify(key)}: ${inner(value[key])}`),
      "}",
    );
  if (value instanceof Error) return `${value.name}(${inner(value.message)})`;
  if (typeof value.toJSON === "function") return `${kind}(${inner(value.toJSON())})`;
  if (Symbol.iterator in value) return block(`${kind} [`, Array.from(value, inner), "]");
  if (value instanceof Blob) throw new TypeError("a file cannot be compared whole: compare its name, type or text()");
  throw new TypeError(`a ${kind} cannot be compared`);
}

/**
 * The actual value as far as the expected one speaks of it, with each pattern that holds in place of what it matched.
 * @param {any} actual
 * @param {any} expected
 * @param {"whole" | "part"} extent
 * @returns {unknown}
 */
function align(actual, expected, extent) {
  if (expected instanceof Pattern) return expected.accepts(actual) ? expected : actual;
  if (expected instanceof RegExp) return typeof actual === "string" && actual.search(expected) >= 0 ? expected : actual;
  if (Array.isArray(actual)) return actual.map((item, index) => align(item, expected?.[index], extent));
  if (kindOf(expected) !== "Object" || Object(actual) !== actual) return actual;
  if (extent === "whole" && kindOf(actual) !== "Object") return actual;
  const keys = Object.keys(extent === "part" ? expected : actual);
  return Object.fromEntries(keys.map((key) => [key, align(actual[key], expected[key], extent)]));
}

/**
 * @typedef {{ expected: string, actual: string }} Sides
 * @param {unknown} actual
 * @param {unknown} expected
 * @param {"whole" | "part"} extent
 * @returns {Sides | undefined} Both as text, if they differ.
 */
export function difference(actual, expected, extent) {
  const sides = { expected: `${show(expected)}\n`, actual: `${show(align(actual, expected, extent))}\n` };
  return sides.expected === sides.actual ? undefined : sides;
}

/** @type {(actual: any, item: unknown) => boolean} */
function contains(actual, item) {
  if (typeof actual === "string" && typeof item === "string") return actual.includes(item);
  if (Object(item) === item && !listOf(actual).includes(item))
    throw new TypeError("toContain looks for the very same object: use toContainEqual");
  return listOf(actual).includes(item);
}

/** @param {unknown} value */
function listOf(value) {
  if (!Array.isArray(value)) throw new TypeError(`an item is looked for in a list, not in ${show(value)}`);
  return value;
}

/** @param {unknown} value */
function numeric(value) {
  if (typeof value === "number" || typeof value === "bigint") return value;
  throw new TypeError(`a number is needed, not ${show(value)}`);
}

/** @param {any} value */
function objectOf(value) {
  if (typeof value !== "object" || value === null) throw new TypeError(`an object is needed, not ${show(value)}`);
  return value;
}

/** @type {(actual: unknown, pattern: string | RegExp) => boolean} */
function matches(actual, pattern) {
  if (typeof actual !== "string") throw new TypeError(`toMatch needs a text, not ${show(actual)}`);
  if (typeof pattern === "string") return actual.includes(pattern);
  if (!(pattern instanceof RegExp)) throw new TypeError("toMatch takes a text or a regular expression");
  return actual.search(pattern) >= 0;
}

/**
 * Each gives `true` if it holds. If not, it may give the two sides to show.
 * @type {Record<string, (actual: any, expected: any) => boolean | Sides>}
 */
const MATCHERS = {
  toBe: (actual, expected) => Object.is(actual, expected) || (difference(actual, expected, "whole") ?? false),
  toEqual: (actual, expected) => difference(actual, expected, "whole") ?? true,
  toMatchObject: (actual, expected) => difference(objectOf(actual), objectOf(expected), "part") ?? true,
  toContain: contains,
  toContainEqual: (actual, item) => listOf(actual).some((candidate) => !difference(candidate, item, "whole")),
  toMatch: matches,
  toHaveLength: (actual, length) => numeric(actual?.length) === numeric(length),
  toBeGreaterThan: (actual, bound) => numeric(actual) > numeric(bound),
  toBeLessThan: (actual, bound) => numeric(actual) < numeric(bound),
  toBeNull: (actual) => actual === null,
  toBeUndefined: (actual) => actual === undefined,
  toBeDefined: (actual) => actual !== undefined,
  toBeTruthy: (actual) => Boolean(actual),
};

/**
 * @param {unknown} actual
 * @param {"" | "not."} negation
 */
function matchersFor(actual, negation) {
  /** @type {(name: string) => (...expected: unknown[]) => void} */
  const matcher =
    (name) =>
    (...expected) => {
      if (expected.length >= MATCHERS[name].length) throw new TypeError(`${name} was given too many arguments`);
      const verdict = MATCHERS[name](actual, expected[0]);
      if ((verdict === true) === (negation === "")) return;
      if (typeof verdict === "object") throw Object.assign(new Mismatch(`${name} does not hold`), { sides: verdict });
      throw new Mismatch(`expect(${show(actual)}).${negation}${name}(${expected.map((it) => show(it))}) does not hold`);
    };
  return Object.fromEntries(Object.keys(MATCHERS).map((name) => [name, matcher(name)]));
}

/** @param {unknown} actual */
export function expect(actual) {
  if (actual instanceof Promise) throw new TypeError("expect was given a promise: await it first");
  return strictly({ ...matchersFor(actual, ""), not: strictly(matchersFor(actual, "not.")) });
}

/**
 * Other libraries have more matchers, and the engine's own error would not name the one that is missing.
 * @param {Record<string, unknown>} matchers
 */
function strictly(matchers) {
  return new Proxy(matchers, {
    get(_, name) {
      if (typeof name === "symbol" || name === "then" || name in matchers) return Reflect.get(matchers, name);
      throw new TypeError(`expect has no ${name}; it has ${Object.keys(MATCHERS).join(", ")}`);
    },
  });
}

/** @param {Function} type */
expect.any = (type) =>
  new Pattern(`any ${type.name}`, (value) => {
    if (value == null) return false;
    return type === Object ? typeof value === "object" : Object(value) instanceof type;
  });

/** @param {object} part */
expect.objectContaining = (part) => {
  const fields = Object.entries(objectOf(part));
  return new Pattern(
    `containing ${show(part)}`,
    (it) => Object(it) === it && fields.every(([key, field]) => key in it && !difference(it[key], field, "whole")),
  );
};
