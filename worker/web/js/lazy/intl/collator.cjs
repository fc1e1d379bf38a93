// Intl.Collator, for any language, and the methods of String that depend on one.

const { core } = require("ext:core/mod.js");
const { notSupported, toText } = require("ext:web/idl.js");
const shared = require("ext:web/lazy/intl/shared.cjs");

const { DEFAULT_LOCALE, baseName, callable, canonicalTags, choice, describe, keywordsOf, rememberLast } = shared;
const { op_web_collate } = core.ops;

/** @typedef {import("ext:web/lazy/intl/shared.cjs").Options} Options */

class Collator {
  #resolved;
  #compare;

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options = {}) {
    const [tag = DEFAULT_LOCALE] = canonicalTags(locales);
    const locale = baseName(tag);
    const keywords = keywordsOf(tag);
    const usage = choice(options, "usage", ["sort", "search"]) ?? "sort";
    // Other languages have search rules of their own, which the engine's data leaves out.
    if (usage === "search" && !/^en\b/.test(locale)) throw notSupported(`collation for searching in ${locale}`);
    const sensitivity = choice(options, "sensitivity", ["base", "accent", "case", "variant"]) ?? "variant";
    const ignorePunctuation = !!(options["ignorePunctuation"] ?? /^th\b/.test(locale));
    const collation = options["collation"] ?? keywords["co"];
    const numeric = !!(options["numeric"] ?? keywords["kn"] === "true");
    const caseFirst = choice(options, "caseFirst", ["upper", "lower", "false"]) ?? keywords["kf"];
    this.#resolved = {
      ...{ locale, usage, sensitivity, ignorePunctuation, collation: collation ?? "default", numeric },
      caseFirst: caseFirst ?? (/^(da|mt)\b/.test(locale) ? "upper" : "false"),
    };

    const extension = `${collation ? `-co-${collation}` : ""}${caseFirst ? `-kf-${caseFirst}` : ""}-kn-${numeric}`;
    const description = `${locale}-u${extension} ${sensitivity} ${ignorePunctuation}`;
    /** @type {(left: unknown, right: unknown) => number} */
    this.#compare = (left, right) => op_web_collate(description, toText(left), toText(right));
  }

  get compare() {
    return this.#compare;
  }
  resolvedOptions() {
    return { ...this.#resolved };
  }
}

const defaultCompare = new Collator().compare;
/** @type {(locales: unknown, options?: Options) => Collator} */
const collatorFor = rememberLast((locales, options) => new Collator(locales, options));

/**
 * @param {string} text
 * @param {string} _method
 * @param {unknown} other
 * @param {unknown} [locales]
 * @param {Options} [options]
 */
function compareString(text, _method, other, locales, options) {
  if (locales === undefined && options === undefined) return defaultCompare(text, other);
  return collatorFor(locales, options).compare(text, other);
}

/**
 * @param {string} text
 * @param {"toLocaleLowerCase" | "toLocaleUpperCase"} method
 * @param {unknown} [locales]
 */
function changeCase(text, method, locales) {
  const [tag = DEFAULT_LOCALE] = canonicalTags(locales);
  const upper = method === "toLocaleUpperCase";
  if (/^lt\b/.test(tag) || (upper && /^(el|hy)\b/.test(tag))) throw notSupported(`${method} in ${tag}`);
  if (!/^(tr|az)\b/.test(tag)) return upper ? `${text}`.toUpperCase() : `${text}`.toLowerCase();
  // In Turkish and Azerbaijani, the dotted and the dotless i are two letters.
  if (upper) return `${text}`.replaceAll("i", "\u0130").toUpperCase();
  return `${text}`.replace(/\u0130|I\u0307/g, "i").replaceAll("I", "\u0131").toLowerCase();
}

describe(Collator, () => true);
module.exports = { Collator: callable(Collator), changeCase, compareString };
