// What the classes of Intl share: choosing a locale, its data, and reading options.

const { core } = require("ext:core/mod.js");
const { define, notSupported, toText } = require("ext:web/idl.js");

const { op_web_file, op_web_locale, op_web_plural } = core.ops;

/**
 * @typedef {{ type: string, value: string }} Part
 * @typedef {Record<string, any>} Options
 * @typedef {string | Record<string, string>} PluralPatterns One pattern, or one for each category that has its own.
 */

const DEFAULT_LOCALE = "en-US";

/** @type {Map<string, any>} */
const files = new Map();

/**
 * A file of locales/, whose generator describes its parts.
 * @param {string} name
 */
function dataOf(name) {
  if (!files.has(name)) files.set(name, JSON.parse(op_web_file(`locales/${name}.json`)));
  return files.get(name);
}

/**
 * @param {any} locales
 * @returns {string[]}
 */
function canonicalTags(locales = []) {
  const single = typeof locales === "string" || locales[Symbol.toStringTag] === "Intl.Locale";
  // "default" is no language, and is the customary way to ask for the default.
  const tags = Array.from(single ? [locales] : locales, toText).filter((tag) => tag !== "default");
  return [...new Set(tags.map((tag) => op_web_locale(tag, "")))];
}

/** @param {string} tag */
const baseName = (tag) => tag.replace(/-[a-z0-9]-.*/, "");

/**
 * The settings in a tag's "-u-" extension.
 * @param {string} tag
 * @returns {Record<string, string | undefined>}
 */
function keywordsOf(tag) {
  const extension = /-u((?:-\w{2,})+)/.exec(tag.replace(/-x-.*/, ""))?.[1] ?? "";
  const found = extension.matchAll(/-(\w\w)\b((?:-\w{3,})*)/g);
  return Object.fromEntries(Array.from(found, ([, key, value = ""]) => [key, value.slice(1) || "true"]));
}

/**
 * The file that has a tag's data, if there is one.
 * @param {string} tag
 * @returns {string | undefined}
 */
function fileOf(tag) {
  const likely = op_web_locale(baseName(tag), "maximize");
  const name = likely.replace(/-[A-Z][a-z]{3}\b/, "");
  return dataOf("common").locales.includes(name) && op_web_locale(name, "maximize") === likely ? name : undefined;
}

/**
 * The first of `locales` that has data. Falling back to English would be a quiet wrong answer.
 * @param {unknown} locales
 * @param {Options} options
 */
function chooseLocale(locales, options) {
  const tags = canonicalTags(locales);
  const tag = tags.length === 0 ? DEFAULT_LOCALE : tags.find(fileOf);
  if (!tag) throw notSupported(`the locale ${tags[0]}`, `there is data for ${dataOf("common").locales.join(", ")}`);
  const keywords = keywordsOf(tag);
  const digits = options["numberingSystem"] ?? keywords["nu"] ?? "latn";
  if (digits !== "latn") throw notSupported(`the numbering system ${digits}`);
  return { locale: baseName(tag), keywords, data: dataOf(fileOf(tag) ?? DEFAULT_LOCALE) };
}

/**
 * @template {string} T
 * @param {Options} options
 * @param {string} name
 * @param {readonly T[]} allowed
 * @returns {T | undefined}
 */
function choice(options, name, allowed) {
  if (options[name] === undefined) return undefined;
  const value = allowed.find((known) => known === `${options[name]}`);
  if (value === undefined) throw new RangeError(`${name} is one of ${allowed.join(", ")}, not ${options[name]}`);
  return value;
}

/**
 * @param {Options} options
 * @param {string} name
 * @param {number} least
 * @param {number} most
 */
function integer(options, name, least, most) {
  if (options[name] === undefined) return undefined;
  const value = Number(options[name]);
  if (!(value >= least && value <= most)) throw new RangeError(`${name} is from ${least} to ${most}`);
  return Math.floor(value);
}

/**
 * @param {PluralPatterns} patterns
 * @param {string} locale
 * @param {string | undefined} numeral None for what is not a finite number.
 */
function pluralPattern(patterns, locale, numeral) {
  if (typeof patterns === "string") return patterns;
  return patterns[numeral ? op_web_plural(locale, false, numeral) : "other"] ?? patterns["other"] ?? "#";
}

/** @param {Part[]} parts */
const textOf = (parts) => parts.map((part) => part.value).join("");

/** @param {object} options */
const withoutUndefined = (options) => Object.fromEntries(Object.entries(options).filter(([, v]) => v !== undefined));

/**
 * Makes a class a member of Intl.
 * @param {Function} member
 * @param {(tag: string) => unknown} [supports]
 */
function describe(member, supports = fileOf) {
  Object.defineProperty(member.prototype, Symbol.toStringTag, { value: `Intl.${member.name}`, configurable: true });
  define(member, { supportedLocalesOf: (/** @type {unknown} */ locales) => canonicalTags(locales).filter(supports) });
}

/**
 * The three oldest classes can be called without `new`.
 * @template {new (...args: any[]) => object} T
 * @param {T} member
 */
function callable(member) {
  return new Proxy(member, { apply: (_member, _this, args) => new member(...args) });
}

/**
 * Keeps what `make` made last, since a loop calls toLocaleString or localeCompare with the same arguments each time.
 * @template {unknown[]} Args
 * @template T
 * @param {(...args: Args) => T} make
 * @returns {(...args: Args) => T}
 */
function rememberLast(make) {
  /** @type {{ key: string, made: T } | undefined} */
  let last;
  return (...args) => {
    // Only for these does the JSON say all that there is to say.
    const plain = args.every((arg) => typeof arg !== "object" || Object.getPrototypeOf(arg) === Object.prototype);
    if (!plain) return make(...args);
    const key = JSON.stringify(args);
    if (last?.key !== key) last = { key, made: make(...args) };
    return last.made;
  };
}

module.exports = {
  DEFAULT_LOCALE,
  baseName,
  callable,
  canonicalTags,
  choice,
  chooseLocale,
  dataOf,
  describe,
  integer,
  keywordsOf,
  pluralPattern,
  rememberLast,
  textOf,
  withoutUndefined,
};
