// Finds a locale's date and time patterns, in the form that js/lazy/intl/date-pattern.cjs reads.

/** @typedef {Record<string, string | undefined>} Options */

/** Every field has one digit here, which shows whether a pattern pads it. */
const SAMPLE = Date.UTC(2024, 2, 5, 3, 4, 6);
const TEXT = ["long", "short", "narrow"];
const DIGITS = ["numeric", "2-digit"];
const STYLES = ["full", "long", "medium", "short"];

/** @type {Record<string, string>} */
const CODES = {
  ...{ numeric: "n", "2-digit": "2", long: "l", short: "s", narrow: "w" },
  ...{ h12: "a", h23: "b", shortOffset: "o", longOffset: "p" },
};
/** @type {Record<string, string>} */
const NUMERIC_FIELDS = { day: "d", hour: "h", minute: "m", second: "s" };
/**
 * For each field that is a name: its letter, and an instant for each of its values.
 * @type {Record<string, [string, number[]]>}
 */
const NAMED_FIELDS = {
  era: ["G", [Date.UTC(-5, 2, 5), SAMPLE]],
  month: ["M", Array.from({ length: 12 }, (_, month) => Date.UTC(2024, month, 5))],
  weekday: ["E", Array.from({ length: 7 }, (_, day) => Date.UTC(2024, 2, 3 + day))],
  dayPeriod: ["a", [SAMPLE, SAMPLE + 12 * 3_600_000]],
};

/**
 * Every way to pick one value for each option.
 * @param {Record<string, (string | undefined)[]>} choices
 * @returns {Options[]}
 */
function combine(choices) {
  return Object.entries(choices).reduce(
    (all, [name, values]) => all.flatMap((options) => values.map((value) => ({ ...options, [name]: value }))),
    [{}],
  );
}

/** @param {string[]} values */
const maybe = (values) => [undefined, ...values];
/** @type {(options: Options, names: string[]) => string} */
const keyOf = (options, names) => names.map((name) => CODES[options[name] ?? ""] ?? "-").join("");
/** @param {Options} options */
const dateKey = (options) => keyOf(options, ["weekday", "era", "year", "month", "day"]);
/** @param {Options} options */
const timeKey = (options) => keyOf(options, ["hourCycle", "hour", "minute", "second", "timeZoneName"]);

const DATES = [
  ...combine({ weekday: maybe(TEXT), year: maybe(DIGITS), month: maybe([...DIGITS, ...TEXT]), day: maybe(DIGITS) }),
  ...combine({ era: TEXT, year: ["numeric"], month: maybe([...DIGITS, "long", "short"]), day: maybe(DIGITS) }),
  ...combine({ era: TEXT }),
].filter(({ weekday, year, month, day }) => {
  // A year and day without a month, or a weekday and month without a day, have no pattern of their own.
  const gap = (year && day && !month) || (weekday && (year || month) && !day);
  return !gap;
});

const ZONE_STYLES = ["short", "long", "shortOffset", "longOffset"];
const timeZoneName = maybe(ZONE_STYLES);
const hourCycle = ["h12", "h23"];
const TIMES = [
  ...combine({ hourCycle, hour: DIGITS, timeZoneName }),
  ...combine({ hourCycle, hour: DIGITS, minute: DIGITS, second: maybe(DIGITS), timeZoneName }),
];
const LONE_ZONES = combine({ timeZoneName: ZONE_STYLES });
/** These go with no date. */
const LONE_TIMES = combine({ minute: maybe(DIGITS), second: maybe(DIGITS) }).slice(1);

/** @param {string} locale */
export function dates(locale) {
  /** @type {string[]} */
  const names = [];

  /** @param {Options} options */
  function patternOf(options) {
    const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: "UTC" });
    const tokens = format.formatToParts(SAMPLE).map(({ type, value }) => {
      if (type === "literal") return value.replaceAll("\u202f", " ");
      if (type === "timeZoneName") return "{z0}";
      if (type === "year") return value.length === 2 ? "{y2}" : "{y1}";
      if (NUMERIC_FIELDS[type]) return `{${NUMERIC_FIELDS[type]}${value.length}}`;
      const [letter, instants = []] = NAMED_FIELDS[type] ?? [];
      const values = instants.map((instant) => format.formatToParts(instant).find((part) => part.type === type)?.value);
      const list = values.join("|").replaceAll("\u202f", " ");
      if (!names.includes(list)) names.push(list);
      return `{${letter}${names.indexOf(list)}}`;
    });
    return tokens.join("");
  }

  /** @type {Record<string, string>} */
  const times = Object.fromEntries([...TIMES, ...LONE_TIMES].map((time) => [timeKey(time), patternOf(time)]));
  for (const zone of LONE_ZONES) times[timeKey(zone)] = "{z0}";

  /** @type {Record<string, string>} */
  const days = {};
  /** @type {Record<string, string>} */
  const joins = {};
  /** @type {Record<string, string>} */
  const exceptions = {};
  for (const date of DATES.slice(1)) {
    const day = (days[dateKey(date)] = patternOf(date));
    const wholes = [...TIMES, ...LONE_ZONES].map((time) => {
      const whole = patternOf({ ...date, ...time });
      return { time, whole, join: whole.replace(day, "<").replace(times[timeKey(time)] ?? "", ">") };
    });
    // The usual way to join this date to a time is kept once, and any other pattern in full.
    const join = wholes.find((candidate) => !candidate.join.includes("{"))?.join ?? "< >";
    joins[dateKey(date)] = join;
    for (const { time, whole, join: own } of wholes) {
      if (own !== join) exceptions[dateKey(date) + timeKey(time)] = whole;
    }
  }

  const styles = combine({ dateStyle: maybe(STYLES), timeStyle: maybe(STYLES), hourCycle })
    .filter(({ dateStyle, timeStyle }) => dateStyle ?? timeStyle)
    .map((style) => [[style["dateStyle"], style["timeStyle"], style["hourCycle"]].join("/"), patternOf(style)]);

  return {
    hourCycle: new Intl.DateTimeFormat(locale, { hour: "numeric" }).resolvedOptions().hourCycle,
    names,
    days: byValue(days),
    times: byValue(times),
    joins: byValue(joins),
    wholes: byValue({ ...exceptions, ...Object.fromEntries(styles) }),
  };
}

/**
 * Turns a table inside out, since few values serve many keys: each value, with its keys between spaces.
 * @param {Record<string, string>} table
 */
function byValue(table) {
  /** @type {Record<string, string>} */
  const keys = {};
  for (const [key, value] of Object.entries(table)) keys[value] = `${keys[value] ?? " "}${key} `;
  return keys;
}
