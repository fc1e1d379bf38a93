// Intl.Segmenter, by Unicode's rules for all languages.

const { core } = require("ext:core/mod.js");
const { notSupported, toText } = require("ext:web/idl.js");
const { DEFAULT_LOCALE, baseName, canonicalTags, choice, describe } = require("ext:web/lazy/intl/shared.cjs");

const { op_web_segment } = core.ops;

/** Scripts without spaces, whose words only a dictionary can find. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

class Segmenter {
  #locale;
  #granularity;

  /**
   * @param {unknown} [locales]
   * @param {import("ext:web/lazy/intl/shared.cjs").Options} [options]
   */
  constructor(locales, options = {}) {
    this.#locale = baseName(canonicalTags(locales)[0] ?? DEFAULT_LOCALE);
    this.#granularity = choice(options, "granularity", ["grapheme", "word", "sentence"]) ?? "grapheme";
  }

  /** @param {unknown} text */
  segment(text) {
    const input = `${text}`;
    const byWord = this.#granularity === "word";
    if (byWord && UNSPACED.test(input)) throw notSupported("finding the words of a script without spaces");
    /** @type {[number, boolean][]} */
    const ends = JSON.parse(op_web_segment(toText(input), this.#granularity));
    /** @param {number} position */
    const at = (position) => {
      const [index] = ends[position - 1] ?? [0];
      const [end, isWordLike] = ends[position] ?? [];
      return { segment: input.slice(index, end), index, input, ...(byWord && { isWordLike }) };
    };
    return {
      containing(index = 0) {
        if (index < 0 || index >= input.length) return undefined;
        let [low, high] = [0, ends.length - 1];
        while (low < high) {
          const middle = (low + high) >> 1;
          if ((ends[middle]?.[0] ?? 0) > index) high = middle;
          else low = middle + 1;
        }
        return at(low);
      },
      [Symbol.iterator]: () => ends.keys().map(at),
    };
  }

  resolvedOptions() {
    return { locale: this.#locale, granularity: this.#granularity };
  }
}

describe(Segmenter, () => true);
module.exports = { Segmenter };
