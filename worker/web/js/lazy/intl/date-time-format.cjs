// Intl.DateTimeFormat, and toLocale*String for Date and Temporal.

const { notSupported } = require("ext:web/idl.js");
const { patternFor } = require("ext:web/lazy/intl/date-pattern.cjs");
const shared = require("ext:web/lazy/intl/shared.cjs");
const { offsetAt, zoneId, zoneName } = require("ext:web/lazy/intl/zones.cjs");

const { callable, choice, chooseLocale, describe, integer, rememberLast, textOf, withoutUndefined } = shared;

/**
 * @typedef {import("ext:web/lazy/intl/shared.cjs").Options} Options
 * @typedef {import("ext:web/lazy/intl/shared.cjs").Part} Part
 * @typedef {{ asked: string[], defaults: string[] }} Fields The defaults apply unless one of `asked` is given.
 */

const TEXT = ["long", "short", "narrow"];
const DIGITS = ["numeric", "2-digit"];
const STYLES = ["full", "long", "medium", "short"];
const COMPONENTS = {
  ...{ weekday: TEXT, era: TEXT, year: DIGITS, month: [...DIGITS, ...TEXT], day: DIGITS },
  ...{ hour: DIGITS, minute: DIGITS, second: DIGITS },
  timeZoneName: ["short", "long", "shortOffset", "longOffset", "shortGeneric", "longGeneric"],
};

const DATE = ["year", "month", "day"];
const TIME = ["hour", "minute", "second"];
const ANY_DATE = [...DATE, "weekday"];
const ANY_TIME = [...TIME, "dayPeriod", "fractionalSecondDigits"];
const ANY = [...ANY_DATE, ...ANY_TIME];

/**
 * For each method of Date and each class of Temporal.
 * @type {Record<string, Fields>}
 */
const FIELDS = {
  format: { asked: ANY, defaults: DATE },
  toLocaleString: { asked: ANY, defaults: [...DATE, ...TIME] },
  toLocaleDateString: { asked: ANY_DATE, defaults: DATE },
  toLocaleTimeString: { asked: ANY_TIME, defaults: TIME },
  "Temporal.Instant": { asked: ANY, defaults: [...DATE, ...TIME] },
  "Temporal.ZonedDateTime": { asked: ANY, defaults: [...DATE, ...TIME] },
  "Temporal.PlainDateTime": { asked: ANY, defaults: [...DATE, ...TIME] },
  "Temporal.PlainDate": { asked: ANY_DATE, defaults: DATE },
  "Temporal.PlainTime": { asked: ANY_TIME, defaults: TIME },
};

/**
 * @param {Options} options
 * @param {Fields} fields
 */
const wantsDefaults = (options, { asked }) =>
  [...asked, "dateStyle", "timeStyle"].every((name) => options[name] === undefined);

/**
 * @param {Options} options
 * @param {string} kind A key of FIELDS.
 * @returns {Options}
 */
function withDefaults(options, kind) {
  const fields = /** @type {Fields} */ (FIELDS[kind]);
  if (options["timeStyle"] && !fields.asked.includes("hour")) throw new TypeError("a date has no timeStyle");
  if (options["dateStyle"] && !fields.asked.includes("day")) throw new TypeError("a time has no dateStyle");
  if (!wantsDefaults(options, fields)) return options;
  const defaults = fields.defaults.map((name) => [name, { value: "numeric" }]);
  return Object.create(options, Object.fromEntries(defaults));
}

class DateTimeFormat {
  /** @type {Options} */
  #options;
  #given;
  #data;
  #tokens;
  #format = (/** @type {unknown} */ date) => textOf(this.formatToParts(date));

  /**
   * @param {unknown} [locales]
   * @param {Options} [given]
   */
  constructor(locales, given = {}) {
    const options = withDefaults(given, "format");
    const { locale, keywords, data } = chooseLocale(locales, options);
    const calendar = options["calendar"] ?? keywords["ca"] ?? "gregory";
    if (calendar !== "gregory") throw notSupported(`the calendar ${calendar}`);
    if (options["dayPeriod"] !== undefined) throw notSupported("dayPeriod");
    const components = withoutUndefined({
      ...Object.fromEntries(Object.entries(COMPONENTS).map(([name, values]) => [name, choice(options, name, values)])),
      fractionalSecondDigits: integer(options, "fractionalSecondDigits", 1, 3),
    });
    const [dateStyle, timeStyle] = [choice(options, "dateStyle", STYLES), choice(options, "timeStyle", STYLES)];
    if ((dateStyle || timeStyle) && Object.keys(components).length > 0) {
      throw new TypeError(`${Object.keys(components)[0]} cannot be given with dateStyle or timeStyle`);
    }
    if (components["timeZoneName"]?.endsWith("Generic")) throw notSupported("a time zone's generic name");
    if (components["fractionalSecondDigits"] && !components["second"]) throw notSupported("a fraction with no second");

    const twelve = /^ja\b/.test(locale) ? "h11" : "h12";
    const asked = choice(options, "hourCycle", ["h11", "h12", "h23", "h24"]) ?? keywords["hc"] ?? data.dates.hourCycle;
    const hourCycle = options["hour12"] === undefined ? asked : options["hour12"] ? twelve : "h23";
    this.#options = withoutUndefined({
      ...{ locale, calendar, numberingSystem: "latn", timeZone: zoneId(options["timeZone"]) },
      ...((components["hour"] || timeStyle) && { hourCycle, hour12: hourCycle.startsWith("h1") }),
      ...{ ...components, dateStyle, timeStyle },
    });
    this.#given = { locales, options: given };
    this.#data = data;
    this.#tokens = patternFor(data.dates, this.#options);
  }

  get format() {
    return this.#format;
  }

  /**
   * @param {any} [date]
   * @returns {Part[]}
   */
  formatToParts(date = Date.now()) {
    const temporal = `${date?.[Symbol.toStringTag]}`.startsWith("Temporal.");
    if (temporal) return temporalParts(date, this.#given.locales, this.#given.options);
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const { timeZone: id, hourCycle, timeStyle, timeZoneName, fractionalSecondDigits } = this.#options;
    const offset = offsetAt(id, time);
    const wall = new Date(time + offset * 1000);
    if (Number.isNaN(wall.getTime())) throw new RangeError("Invalid time value");
    const [year, hour] = [wall.getUTCFullYear(), wall.getUTCHours()];
    /** @type {Record<string, number | undefined>} */
    const values = {
      era: Number(year > 0),
      year: year > 0 ? year : 1 - year,
      month: wall.getUTCMonth(),
      day: wall.getUTCDate(),
      weekday: wall.getUTCDay(),
      dayPeriod: Number(hour >= 12),
      hour: Reflect.get({ h11: hour % 12, h12: hour % 12 || 12, h24: hour || 24 }, hourCycle) ?? hour,
      minute: wall.getUTCMinutes(),
      second: wall.getUTCSeconds(),
    };
    return this.#tokens.flatMap(({ type, text, width, names }) => {
      if (type === "timeZoneName") {
        const style = timeZoneName ?? (timeStyle === "full" ? "long" : "short");
        return { type, value: zoneName(this.#data.zones, style, { id, offset, year }) };
      }
      const number = values[type] ?? 0;
      const part = { type, value: text ?? names?.[number] ?? (width === 2 ? `0${number}`.slice(-2) : `${number}`) };
      if (type !== "second" || !fractionalSecondDigits) return part;
      const fraction = `${wall.getUTCMilliseconds()}`.padStart(3, "0").slice(0, fractionalSecondDigits);
      const point = { type: "literal", value: this.#data.numbers.decimal.decimal };
      return [part, point, { type: "fractionalSecond", value: fraction }];
    });
  }

  formatRange() {
    throw notSupported("formatting a range");
  }
  formatRangeToParts() {
    this.formatRange();
  }

  /** A locale's pattern may pad a field that was not asked to be, and the reverse. */
  resolvedOptions() {
    const resolved = { ...this.#options };
    for (const { type, width, names } of this.#tokens) {
      const digits = width ?? (/^\d+$/.test(names?.[0] ?? "") ? names?.[0]?.length : undefined);
      if (digits && resolved[type]) resolved[type] = DIGITS[digits - 1];
    }
    return resolved;
  }
}

/** @type {(kind: string, locales: unknown, options?: Options) => DateTimeFormat} */
const formatFor = rememberLast(
  (kind, locales, options = {}) => new DateTimeFormat(locales, withDefaults(options, kind)),
);

/**
 * @param {any} value
 * @param {unknown} locales
 * @param {Options} options
 */
function temporalParts(value, locales, options) {
  const kind = value[Symbol.toStringTag];
  const fields = FIELDS[kind];
  if (!fields) throw notSupported(`formatting a ${kind} for a locale`);
  const { calendarId = "iso8601" } = value;
  if (calendarId !== "iso8601" && calendarId !== "gregory") throw notSupported(`the calendar ${calendarId}`);
  if (kind === "Temporal.Instant") return formatFor(kind, locales, options).formatToParts(value.epochMilliseconds);
  if (kind === "Temporal.ZonedDateTime") {
    if (options["timeZone"] !== undefined) throw new TypeError("a ZonedDateTime is formatted in its own zone");
    const timeZoneName = options["timeZoneName"] ?? (wantsDefaults(options, fields) ? "short" : undefined);
    const zoned = { ...options, timeZoneName, timeZone: value.timeZoneId };
    return formatFor(kind, locales, zoned).formatToParts(value.epochMilliseconds);
  }
  if (["full", "long"].includes(options["timeStyle"])) throw notSupported("a timeStyle with a zone for a plain time");
  // A plain value has no zone and only some of the fields, so it is formatted as that wall time in UTC.
  const missing = ANY.filter((name) => !fields.asked.includes(name)).map((name) => [name, undefined]);
  const plain = { ...options, ...Object.fromEntries(missing), timeZone: "UTC", timeZoneName: undefined };
  const wall = new Date(0);
  wall.setUTCFullYear(value.year ?? 1970, (value.month ?? 1) - 1, value.day ?? 1);
  wall.setUTCHours(value.hour ?? 0, value.minute ?? 0, value.second ?? 0, value.millisecond ?? 0);
  return formatFor(kind, locales, plain).formatToParts(wall);
}

/** @type {(value: object, method: string, locales?: unknown, options?: Options) => string} */
const formatTemporal = (value, _method, locales, options = {}) => textOf(temporalParts(value, locales, options));

/** @type {(date: Date, method: string, locales?: unknown, options?: Options) => string} */
const formatDate = (date, method, locales, options) =>
  Number.isNaN(date.getTime()) ? "Invalid Date" : formatFor(method, locales, options).format(date);

describe(DateTimeFormat);
module.exports = { DateTimeFormat: callable(DateTimeFormat), formatDate, formatTemporal };
