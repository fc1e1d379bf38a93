// Intl.NumberFormat, and toLocaleString for numbers and arrays.

const { notSupported } = require("ext:web/idl.js");
const { digitOptions, magnitudeOf, round, toDecimal } = require("ext:web/lazy/intl/decimal.cjs");
const shared = require("ext:web/lazy/intl/shared.cjs");

const { callable, choice, chooseLocale, dataOf, describe, pluralPattern, rememberLast, textOf } = shared;

/**
 * @typedef {import("ext:web/lazy/intl/shared.cjs").Options} Options
 * @typedef {import("ext:web/lazy/intl/shared.cjs").Part} Part
 * @typedef {{ decimal: string, group: string, signs: string[], laterGroups: [number, number] }} Shape
 */

const WIDTHS = ["long", "short", "narrow"];
/** Where a shape has the pattern for each sign. Those for accounting follow. */
const [NO_SIGN, MINUS, PLUS, ACCOUNTING] = [0, 1, 2, 3];

/**
 * Fills in a pattern, where "#" is the number, U+00A4 the currency and "{type:text}" any other part.
 * @param {string} pattern
 * @param {Part[]} number
 * @param {string} [currency]
 * @returns {Part[]}
 */
function fill(pattern, number, currency = "") {
  return Array.from(pattern.matchAll(/\{(\w+):([^}]*)\}|[#\xa4]|[^#\xa4{]+/g)).flatMap(([token, type, value]) => {
    if (token === "#") return number;
    if (token === "\xa4") return { type: "currency", value: currency };
    return { type: type ?? "literal", value: value ?? token };
  });
}

/** @param {Options} options */
function styleOptions(options) {
  const style = choice(options, "style", ["decimal", "percent", "currency", "unit"]) ?? "decimal";
  if (style === "decimal" || style === "percent") return { style };
  if (options[style] === undefined) throw new TypeError(`the style ${style} needs the option ${style}`);
  if (style === "unit") {
    return { style, unit: `${options["unit"]}`, unitDisplay: choice(options, "unitDisplay", WIDTHS) ?? "short" };
  }
  const currency = `${options["currency"]}`.toUpperCase();
  if (!/^[A-Z]{3}$/.test(currency)) throw new RangeError(`Invalid currency code: ${options["currency"]}`);
  const currencyDisplay = choice(options, "currencyDisplay", ["symbol", "narrowSymbol", "code", "name"]) ?? "symbol";
  if (currencyDisplay === "name") throw notSupported("a currency's name");
  const currencySign = choice(options, "currencySign", ["standard", "accounting"]) ?? "standard";
  return { style, currency, currencyDisplay, currencySign };
}

/**
 * @param {Options} options
 * @param {string} notation
 */
function groupingOption(options, notation) {
  const given = options["useGrouping"];
  if (given === true) return "always";
  if (given !== undefined && !given) return false;
  return choice(options, "useGrouping", ["always", "auto", "min2"]) ?? (notation === "compact" ? "min2" : "auto");
}

class NumberFormat {
  #options;
  #data;
  /** @type {Shape} */
  #shape;
  #symbol = "";
  /** @type {import("ext:web/lazy/intl/shared.cjs").PluralPatterns | undefined} */
  #unit;
  /**
   * For each magnitude, the power of ten to divide by and the pattern.
   * @type {[number, string][] | undefined}
   */
  #compact;
  #format = (/** @type {unknown} */ value) => textOf(this.formatToParts(value));

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options = {}) {
    const { locale, data } = chooseLocale(locales, options);
    const styled = styleOptions(options);
    const { style, currency, unit } = styled;
    const notation = choice(options, "notation", ["standard", "scientific", "engineering", "compact"]) ?? "standard";
    const compact = notation === "compact";
    const compactDisplay = choice(options, "compactDisplay", ["short", "long"]) ?? "short";
    const places = currency ? (dataOf("common").currencyDigits[currency] ?? 2) : 0;
    this.#options = {
      ...{ locale, numberingSystem: "latn", ...styled },
      ...digitOptions(options, { least: places, most: currency || style === "percent" ? places : 3, compact }),
      ...{ useGrouping: groupingOption(options, notation), notation, ...(compact && { compactDisplay }) },
      signDisplay: choice(options, "signDisplay", ["auto", "never", "always", "exceptZero", "negative"]) ?? "auto",
    };

    this.#data = data.numbers;
    this.#shape = style === "percent" ? this.#data.percent : this.#data.decimal;
    if (currency) {
      const [symbol, shape] = this.#data.currency.displays[styled.currencyDisplay][currency] ?? [currency, 0];
      this.#symbol = symbol;
      this.#shape = this.#data.currency.shapes[shape];
    }
    if (unit !== undefined) {
      this.#unit = this.#data.units[unit]?.[WIDTHS.indexOf(styled.unitDisplay)];
      if (!this.#unit) throw notSupported(`the unit ${unit}`);
    }
    // Elsewhere, the patterns do not simply nest.
    const nests = /^en(-US)?$/.test(locale) && style === "currency" && compactDisplay === "short";
    if (notation !== "standard" && style !== "decimal" && !(nests && styled.currencySign === "standard")) {
      throw notSupported(`the notation ${notation} with the style ${style} in ${locale}`);
    }
    this.#compact = compact ? this.#data.compact[compactDisplay] : undefined;
    if (compact && !this.#compact) throw notSupported(`the long compact notation in ${locale}`);
  }

  get #accounting() {
    return this.#options.currencySign === "accounting" && this.#options.signDisplay !== "never";
  }

  get format() {
    return this.#format;
  }

  /** @param {any} input */
  formatToParts(input) {
    const value = typeof input === "bigint" || typeof input === "string" ? input : Number(input);
    const { parts, numeral, zero, negative } = this.#numberParts(value);
    const { signDisplay, locale } = this.#options;
    const sign = negative ? MINUS : PLUS;
    const shown = {
      auto: negative,
      never: false,
      always: true,
      exceptZero: !zero,
      negative: negative && !zero,
    }[signDisplay];
    const pattern = this.#shape.signs[(shown ? sign : NO_SIGN) + (this.#accounting ? ACCOUNTING : 0)];
    const signed = fill(pattern ?? "#", parts, this.#symbol);
    return this.#unit ? fill(pluralPattern(this.#unit, locale, numeral), signed) : signed;
  }

  /** @param {number | bigint | string} value */
  #numberParts(value) {
    const approximate = Number(value);
    if (typeof value !== "bigint" && !Number.isFinite(approximate)) {
      const zero = Number.isNaN(approximate);
      const part = zero ? { type: "nan", value: this.#data.nan } : { type: "infinity", value: "\u221e" };
      return { parts: [part], numeral: undefined, zero, negative: approximate < 0 };
    }
    const decimal = toDecimal(value);
    if (this.#options.style === "percent") decimal.exponent += 2;
    /** @param {number} magnitude */
    const scaled = (magnitude) => {
      const [power, pattern] = this.#scaleAt(magnitude);
      return { power, pattern, ...round({ ...decimal, exponent: decimal.exponent - power }, this.#options) };
    };
    let rounded = scaled(magnitudeOf(decimal));
    // Rounding may carry into the next scale, as from 999.9K to 1M.
    const reached = magnitudeOf(rounded.value) + rounded.power;
    if (rounded.value.digits !== 0n && reached > magnitudeOf(decimal)) rounded = scaled(reached);

    const parts = this.#grouped(rounded.whole);
    if (rounded.fraction) {
      parts.push({ type: "decimal", value: this.#shape.decimal }, { type: "fraction", value: rounded.fraction });
    }
    const { numeral, pattern } = rounded;
    return { parts: fill(pattern, parts), numeral, zero: rounded.value.digits === 0n, negative: decimal.negative };
  }

  /**
   * The power of ten by which the notation divides a number of this magnitude, and the pattern that says so.
   * @param {number} magnitude
   * @returns {[number, string]}
   */
  #scaleAt(magnitude) {
    const { notation } = this.#options;
    if (this.#compact) return this.#compact[Math.min(magnitude, this.#compact.length - 1)] ?? [0, "#"];
    if (notation === "standard") return [0, "#"];
    const power = notation === "scientific" ? magnitude : Math.floor(magnitude / 3) * 3;
    const minus = power < 0 ? this.#data.decimal.signs[MINUS].replace("minus", "exponentMinus").replace("#", "") : "";
    return [power, `#{exponentSeparator:${this.#data.exponent}}${minus}{exponentInteger:${Math.abs(power)}}`];
  }

  /**
   * @param {string} whole
   * @returns {Part[]}
   */
  #grouped(whole) {
    const { useGrouping } = this.#options;
    const minimum = useGrouping === "always" ? 1 : useGrouping === "min2" ? 2 : this.#data.minimumGrouping;
    if (!useGrouping || whole.length < 3 + minimum) return [{ type: "integer", value: whole }];
    const laterSize = this.#shape.laterGroups[this.#accounting ? 1 : 0];
    const parts = [];
    for (let end = whole.length, size = 3; end > 0; end -= size, size = laterSize) {
      parts.push({ type: "integer", value: whole.slice(Math.max(end - size, 0), end) });
      if (end > size) parts.push({ type: "group", value: this.#shape.group });
    }
    return parts.reverse();
  }

  formatRange() {
    throw notSupported("formatting a range");
  }
  formatRangeToParts() {
    this.formatRange();
  }
  resolvedOptions() {
    return { ...this.#options };
  }
}

/** @type {(locales: unknown, options?: Options) => NumberFormat} */
const formatFor = rememberLast((locales, options) => new NumberFormat(locales, options));

/** @type {(number: number | bigint, method: string, locales?: unknown, options?: Options) => string} */
const formatNumber = (number, _method, locales, options) => formatFor(locales, options).format(number.valueOf());

/** @type {(array: ArrayLike<any>, method: string, locales?: unknown, options?: Options) => string} */
const formatArray = (array, _method, locales, options) =>
  Array.from(array, (item) => item?.toLocaleString(locales, options) ?? "").join(",");

describe(NumberFormat);
module.exports = { NumberFormat: callable(NumberFormat), fill, formatArray, formatNumber };
