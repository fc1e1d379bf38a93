// Intl.Locale, and Intl's two functions.

const { core } = require("ext:core/mod.js");
const { notSupported, toText } = require("ext:web/idl.js");
const { baseName, canonicalTags, chooseLocale, dataOf, keywordsOf } = require("ext:web/lazy/intl/shared.cjs");

const { op_web_locale } = core.ops;

const KEYWORDS = { calendar: "ca", caseFirst: "kf", collation: "co", hourCycle: "hc", numberingSystem: "nu" };

/** @param {string} tag */
function subtagsOf(tag) {
  const found = /^([a-z]+)(?:-([A-Z][a-z]{3}))?(?:-([A-Z]{2}|\d{3})\b)?(?:-(.+))?$/.exec(baseName(tag)) ?? [];
  return { language: found[1], script: found[2], region: found[3], variants: found[4] };
}

class Locale {
  /** @type {string} */
  #tag;

  static {
    /** @type {(name: string, read: (tag: string) => unknown) => void} */
    const getter = (name, read) => {
      /** @this {Locale} */
      const get = function () {
        return read(this.#tag);
      };
      Object.defineProperty(this.prototype, name, { get, configurable: true });
    };
    for (const name of Object.keys(subtagsOf(""))) getter(name, (tag) => Reflect.get(subtagsOf(tag), name));
    for (const [name, key] of Object.entries(KEYWORDS)) getter(name, (tag) => keywordsOf(tag)[key]);
    getter("numeric", (tag) => keywordsOf(tag)["kn"] === "true");
    getter("baseName", baseName);
    Object.defineProperty(this.prototype, Symbol.toStringTag, { value: "Intl.Locale", configurable: true });
  }

  /**
   * @param {unknown} tag
   * @param {import("ext:web/lazy/intl/shared.cjs").Options} [options]
   */
  constructor(tag, options = {}) {
    const given = op_web_locale(toText(tag), "");
    const subtags = Object.entries(subtagsOf(given)).map(([name, subtag]) => options[name] ?? subtag);
    const keywords = keywordsOf(given);
    for (const [name, key] of Object.entries({ ...KEYWORDS, numeric: "kn" })) {
      if (options[name] !== undefined) keywords[key] = `${options[name]}`;
    }
    const extension = Object.entries(keywords).flat();
    const others = given.slice(baseName(given).length).replace(/(?<!-x-.*)-u(?:-\w{2,})+/, "");
    const parts = [...subtags, ...(extension.length > 0 ? ["u", ...extension] : [])];
    this.#tag = op_web_locale(parts.filter(Boolean).join("-") + others, "");
  }

  maximize() {
    return new Locale(op_web_locale(this.#tag, "maximize"));
  }
  minimize() {
    return new Locale(op_web_locale(this.#tag, "minimize"));
  }
  getWeekInfo() {
    if (keywordsOf(this.#tag)["fw"]) throw notSupported("a locale with its own first day of the week");
    const { week } = chooseLocale(this.#tag, {}).data;
    return { ...week, weekend: [...week.weekend] };
  }
  toString() {
    return this.#tag;
  }
}

/** @param {string} key */
function supportedValuesOf(key) {
  if (key === "timeZone") return [...dataOf("common").zones];
  if (key === "calendar") return ["gregory"];
  if (key === "numberingSystem") return ["latn"];
  throw notSupported(`Intl.supportedValuesOf("${key}")`);
}

module.exports = { Locale, getCanonicalLocales: canonicalTags, supportedValuesOf };
