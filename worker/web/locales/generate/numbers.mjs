// Finds a locale's patterns for numbers, relative times and lists, in the form that js/lazy/intl/ reads.

const WIDTHS = /** @type {const} */ (["long", "short", "narrow"]);
const CURRENCY_SIGNS = /** @type {const} */ (["standard", "accounting"]);
const DIGIT_PARTS = ["integer", "group", "decimal", "fraction"];
/** Between them, these fall into every plural category of the locales. */
const PLURAL_SAMPLES = [1, 2, 5, 1.5, 100, 1_000_000];
const RATES = ["kilometer-per-hour", "mile-per-hour", "meter-per-second", "kilobyte-per-second", "megabyte-per-second"];
const RELATIVE_UNITS = /** @type {const} */ (["year", "quarter", "month", "week", "day", "hour", "minute", "second"]);

/**
 * @template {string | number} Key
 * @template Value
 * @param {readonly Key[]} keys
 * @param {(key: Key) => Value} valueOf
 */
const table = (keys, valueOf) => Object.fromEntries(keys.map((key) => [key, valueOf(key)]));

/**
 * "#" stands for the digits, "¤" for the currency, and "{type:text}" is any other part but a literal.
 * @param {{ type: string, value: string }[]} parts
 */
function patternOf(parts) {
  const tokens = parts.map(({ type, value }) => {
    if (DIGIT_PARTS.includes(type)) return "#";
    return type === "literal" ? value : type === "currency" ? "¤" : `{${type}:${value}}`;
  });
  return tokens.join("").replace(/#+/, "#");
}

/**
 * The pattern for each plural category, leaving out those that are the same as "other".
 * @param {string} locale
 * @param {(count: number) => { type: string, value: string }[]} partsOf
 */
function byPlural(locale, partsOf) {
  const rules = new Intl.PluralRules(locale);
  const all = Object.fromEntries(PLURAL_SAMPLES.map((count) => [rules.select(count), patternOf(partsOf(count))]));
  const special = Object.entries(all).filter(([, pattern]) => pattern !== all["other"]);
  return special.length === 0 ? all["other"] : { ...Object.fromEntries(special), other: all["other"] };
}

/**
 * The separators; the patterns with no sign, a minus and a plus, then the same three for accounting; and the size
 * of the groups before the last, likewise twice.
 * @param {string} locale
 * @param {Intl.NumberFormatOptions} options
 */
function shapeOf(locale, options) {
  /** @type {(more: Intl.NumberFormatOptions, value: number) => Intl.NumberFormatPart[]} */
  const parts = (more, value) => new Intl.NumberFormat(locale, { ...options, ...more }).formatToParts(value);
  const sample = parts({ minimumFractionDigits: 2 }, 1234567.5);
  const signs = CURRENCY_SIGNS.flatMap((currencySign) =>
    [parts({ currencySign }, 5), parts({ currencySign }, -5), parts({ currencySign, signDisplay: "always" }, 5)].map(
      patternOf,
    ),
  );
  const separators = table(["decimal", "group"], (type) => sample.find((part) => part.type === type)?.value);
  const laterGroups = CURRENCY_SIGNS.map(
    (currencySign) => parts({ currencySign }, 1e9).filter(({ type }) => type === "integer").at(-2)?.value.length,
  );
  return { ...separators, signs, laterGroups };
}

/** @param {string} locale */
function currencies(locale) {
  /** @type {string[]} */
  const shapes = [JSON.stringify(shapeOf(locale, { style: "currency", currency: "ZZZ" }))];
  const displays = table(/** @type {const} */ (["symbol", "narrowSymbol", "code"]), (currencyDisplay) => {
    const entries = Intl.supportedValuesOf("currency").flatMap((currency) => {
      const options = { style: /** @type {const} */ ("currency"), currency, currencyDisplay };
      const shape = JSON.stringify(shapeOf(locale, options));
      if (!shapes.includes(shape)) shapes.push(shape);
      const symbol = new Intl.NumberFormat(locale, options).formatToParts(1).find(({ type }) => type === "currency");
      if (symbol?.value === currency && shape === shapes[0]) return [];
      return [[currency, [symbol?.value, shapes.indexOf(shape)]]];
    });
    return Object.fromEntries(entries);
  });
  return { shapes: shapes.map((shape) => JSON.parse(shape)), displays };
}

/**
 * For each count of digits: the power of ten to divide by, and the pattern.
 * @param {string} locale
 * @param {"short" | "long"} compactDisplay
 */
function compact(locale, compactDisplay) {
  const format = new Intl.NumberFormat(locale, { notation: "compact", compactDisplay, useGrouping: false });
  return Array.from({ length: 20 }, (_, magnitude) => {
    const parts = format.formatToParts(2 * 10 ** magnitude);
    return [magnitude + 1 - (parts.find(({ type }) => type === "integer")?.value.length ?? 0), patternOf(parts)];
  });
}

/** @param {string} locale */
export function numbers(locale) {
  const plain = new Intl.NumberFormat(locale);
  return {
    nan: plain.format(NaN),
    minimumGrouping: plain.formatToParts(1000).length === 1 ? 2 : 1,
    exponent: new Intl.NumberFormat(locale, { notation: "scientific" }).formatToParts(1)[1]?.value,
    decimal: shapeOf(locale, {}),
    percent: shapeOf(locale, { style: "percent" }),
    currency: currencies(locale),
    // Other languages inflect the long words.
    compact: { short: compact(locale, "short"), long: locale.startsWith("en") ? compact(locale, "long") : undefined },
    units: table([...Intl.supportedValuesOf("unit"), ...RATES], (unit) =>
      WIDTHS.map((unitDisplay) => {
        const format = new Intl.NumberFormat(locale, { style: "unit", unit, unitDisplay });
        return byPlural(locale, (count) => format.formatToParts(count));
      }),
    ),
  };
}

/** The currencies that do not have two decimal places. */
export function currencyDigits() {
  const digits = table(Intl.supportedValuesOf("currency"), (currency) => {
    return new Intl.NumberFormat("en", { style: "currency", currency }).resolvedOptions().maximumFractionDigits;
  });
  return Object.fromEntries(Object.entries(digits).filter(([, count]) => count !== 2));
}

/** @param {string} locale */
export function relativeTimes(locale) {
  return table(WIDTHS, (style) => {
    const always = new Intl.RelativeTimeFormat(locale, { style });
    const auto = new Intl.RelativeTimeFormat(locale, { style, numeric: "auto" });
    return table(RELATIVE_UNITS, (unit) => ({
      past: byPlural(locale, (count) => always.formatToParts(-count, unit)),
      future: byPlural(locale, (count) => always.formatToParts(count, unit)),
      words: table(
        [-2, -1, 0, 1, 2].filter((count) => auto.format(count, unit) !== always.format(count, unit)),
        (count) => auto.format(count, unit),
      ),
    }));
  });
}

/**
 * What stands between two items, and first, in the middle and last among more.
 * @param {string} locale
 */
export function lists(locale) {
  return table(/** @type {const} */ (["conjunction", "disjunction", "unit"]), (type) =>
    table(WIDTHS, (style) => {
      const format = new Intl.ListFormat(locale, { type, style });
      return [2, 4].flatMap((length) => format.format(Array(length).fill("#")).split("#").slice(1, -1));
    }),
  );
}
