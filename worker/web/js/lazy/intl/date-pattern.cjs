// Finds the pattern for a DateTimeFormat's options in its locale's data.
//
// In a pattern, "{d2}" is a field: a letter and, for a number, its width or, for a name, the list that has it.

const { notSupported } = require("ext:web/idl.js");

/**
 * @typedef {Record<string, string>} Table Each pattern, with the keys that it serves between spaces.
 * @typedef {{ hourCycle: string, names: string[], days: Table, times: Table, joins: Table, wholes: Table }} Dates
 * @typedef {{ type: string, text?: string, width?: number, names?: string[] }} Token
 */

/** @type {Record<string, string>} */
const CODES = {
  ...{ numeric: "n", "2-digit": "2", long: "l", short: "s", narrow: "w" },
  ...{ h12: "a", h23: "b", shortOffset: "o", longOffset: "p" },
};

/**
 * The key of some options' values in a table.
 * @param {(string | undefined)[]} values
 */
const keyOf = (values) => values.map((value) => CODES[value ?? ""] ?? "-").join("");

/** @type {Record<string, string>} */
const NUMBERS = { y: "year", d: "day", h: "hour", m: "minute", s: "second", z: "timeZoneName" };
/** @type {Record<string, string>} */
const NAMES = { G: "era", M: "month", E: "weekday", a: "dayPeriod" };
const NOTHING = "-----";

/** @type {(table: Table, key: string) => string | undefined} */
const find = (table, key) => Object.keys(table).find((pattern) => table[pattern]?.includes(` ${key} `));

/**
 * @param {Dates} dates
 * @param {import("ext:web/lazy/intl/shared.cjs").Options} options
 */
function findPattern(dates, options) {
  const { weekday, era, year, month, day, hour, minute, second, timeZoneName, dateStyle, timeStyle } = options;
  const cycle = /h1/.test(options["hourCycle"]) ? "h12" : "h23";
  if (dateStyle || timeStyle) return find(dates.wholes, `${dateStyle ?? ""}/${timeStyle ?? ""}/${cycle}`);
  const dateKey = keyOf([weekday, era, year, month, day]);
  const timeKey = keyOf([hour && cycle, hour, minute, second, timeZoneName]);
  const [date, time] = [find(dates.days, dateKey), find(dates.times, timeKey)];
  if (timeKey === NOTHING) return date;
  if (dateKey === NOTHING) return time;
  if (!date || !time || (!hour && (minute || second))) return undefined;
  return find(dates.wholes, dateKey + timeKey) ?? find(dates.joins, dateKey)?.replace("<", date).replace(">", time);
}

/**
 * @param {Dates} dates
 * @param {import("ext:web/lazy/intl/shared.cjs").Options} options
 * @returns {Token[]}
 */
function patternFor(dates, options) {
  const pattern = findPattern(dates, options);
  if (pattern === undefined) throw notSupported("this combination of date and time fields");
  return Array.from(pattern.matchAll(/\{(\w)(\d+)\}|[^{]+/g), ([text, letter = "", number]) => {
    if (NUMBERS[letter]) return { type: NUMBERS[letter], width: Number(number) };
    if (NAMES[letter]) return { type: NAMES[letter], names: dates.names[Number(number)]?.split("|") ?? [] };
    return { type: "literal", text };
  });
}

module.exports = { patternFor };
