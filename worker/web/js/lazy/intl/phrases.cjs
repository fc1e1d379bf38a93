// Intl.PluralRules, for any language, and Intl.RelativeTimeFormat and Intl.ListFormat.

const { core } = require("ext:core/mod.js");
const { notSupported } = require("ext:web/idl.js");
const { digitOptions, round, toDecimal } = require("ext:web/lazy/intl/decimal.cjs");
const { NumberFormat, fill } = require("ext:web/lazy/intl/number-format.cjs");
const shared = require("ext:web/lazy/intl/shared.cjs");

const { DEFAULT_LOCALE, baseName, canonicalTags, choice, chooseLocale, describe, pluralPattern, textOf } = shared;
const { op_web_plural } = core.ops;

/**
 * @typedef {import("ext:web/lazy/intl/shared.cjs").Options} Options
 * @typedef {import("ext:web/lazy/intl/shared.cjs").Part} Part
 */

const STYLES = ["long", "short", "narrow"];
const PLAIN_DIGITS = { least: 0, most: 3 };

class PluralRules {
  #options;

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options = {}) {
    if ((options["notation"] ?? "standard") !== "standard") throw notSupported("a notation in plural rules");
    this.#options = {
      locale: baseName(canonicalTags(locales)[0] ?? DEFAULT_LOCALE),
      type: choice(options, "type", ["cardinal", "ordinal"]) ?? "cardinal",
      ...digitOptions(options, PLAIN_DIGITS),
    };
  }

  /**
   * @param {string} numeral
   * @returns {string}
   */
  #ask(numeral) {
    return op_web_plural(this.#options.locale, this.#options.type === "ordinal", numeral);
  }

  /** @param {unknown} input */
  select(input) {
    const count = Number(input);
    return Number.isFinite(count) ? this.#ask(round(toDecimal(count), this.#options).numeral) : "other";
  }
  selectRange() {
    throw notSupported("the plural category of a range");
  }
  resolvedOptions() {
    return { ...this.#options, pluralCategories: this.#ask("").split(" ") };
  }
}

class RelativeTimeFormat {
  #options;
  #units;
  #numbers;

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options = {}) {
    const { locale, data } = chooseLocale(locales, options);
    const style = choice(options, "style", STYLES) ?? "long";
    const numeric = choice(options, "numeric", ["always", "auto"]) ?? "always";
    this.#options = { locale, style, numeric, numberingSystem: "latn" };
    this.#units = new Map(Object.entries(data.relativeTimes[style]));
    this.#numbers = new NumberFormat(locale);
  }

  /**
   * @param {unknown} input
   * @param {string} unitName
   * @returns {Part[]}
   */
  formatToParts(input, unitName) {
    const count = Number(input);
    if (!Number.isFinite(count)) throw new RangeError("a relative time needs a finite number");
    const unit = `${unitName}`.replace(/s$/, "");
    if (!this.#units.has(unit)) throw new RangeError(`${unitName} is not a unit of relative time`);
    const { past, future, words } = this.#units.get(unit);
    if (this.#options.numeric === "auto" && words[count]) return [{ type: "literal", value: words[count] }];
    const decimal = toDecimal(count);
    const { numeral } = round(decimal, digitOptions({}, PLAIN_DIGITS));
    const number = this.#numbers.formatToParts(numeral).map((part) => ({ ...part, unit }));
    return fill(pluralPattern(decimal.negative ? past : future, this.#options.locale, numeral), number);
  }

  /**
   * @param {unknown} count
   * @param {string} unit
   */
  format(count, unit) {
    return textOf(this.formatToParts(count, unit));
  }
  resolvedOptions() {
    return { ...this.#options };
  }
}

/**
 * Spanish changes "y" and "o" before a word that starts with the same sound.
 * @param {string} separator
 * @param {string} next
 */
function inSpanish(separator, next) {
  if (separator === " y " && /^(i|hi(?![ae]))/i.test(next)) return " e ";
  return separator === " o " && /^(h?o|8|11( |$))/i.test(next) ? " u " : separator;
}

class ListFormat {
  #options;
  /** @type {[string, string, string, string]} */
  #separators;

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options = {}) {
    const { locale, data } = chooseLocale(locales, {});
    const type = choice(options, "type", ["conjunction", "disjunction", "unit"]) ?? "conjunction";
    const style = choice(options, "style", STYLES) ?? "long";
    this.#options = { locale, type, style };
    this.#separators = data.lists[type][style];
  }

  /**
   * @param {Iterable<unknown>} [list]
   * @returns {Part[]}
   */
  formatToParts(list = []) {
    const items = [...list];
    const [two, first, middle, last] = this.#separators;
    return items.flatMap((value, index) => {
      if (typeof value !== "string") throw new TypeError("a list's items must be strings");
      const separator = items.length === 2 ? two : index === 1 ? first : index < items.length - 1 ? middle : last;
      const before = /^es\b/.test(this.#options.locale) ? inSpanish(separator, value) : separator;
      return [...(index > 0 && before ? [{ type: "literal", value: before }] : []), { type: "element", value }];
    });
  }

  /** @param {Iterable<unknown>} [list] */
  format(list) {
    return textOf(this.formatToParts(list));
  }
  resolvedOptions() {
    return { ...this.#options };
  }
}

describe(PluralRules, () => true);
describe(RelativeTimeFormat);
describe(ListFormat);
module.exports = { ListFormat, PluralRules, RelativeTimeFormat };
