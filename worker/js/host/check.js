// Checks on what a plugin passes to `host`.

/**
 * @param {unknown} value
 * @param {string} what Names the value in an error.
 */
export function text(value, what) {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${describe(value)}`);
  // Two such names would reach the broker as one.
  if (!value.isWellFormed()) throw new TypeError(`${what} holds half of a surrogate pair`);
  return value;
}

/** @param {unknown} value */
export function describe(value) {
  if (typeof value === "string") return JSON.stringify(value);
  return Object(value) === value ? "an object" : String(value);
}
