// Replaces the engine's Intl and toLocale*String, which ignore their arguments, with ones that load on first use.

import { define, notSupported } from "ext:web/idl.js";
import { defineLazy, load } from "ext:web/lazy.js";

const MEMBERS = {
  "collator.cjs": ["Collator"],
  "date-time-format.cjs": ["DateTimeFormat"],
  "locale.cjs": ["Locale", "getCanonicalLocales", "supportedValuesOf"],
  "number-format.cjs": ["NumberFormat"],
  "phrases.cjs": ["ListFormat", "PluralRules", "RelativeTimeFormat"],
  "segmenter.cjs": ["Segmenter"],
};

/**
 * Replaces methods with a function of a lazy file, which gets the receiver, the method's name and its arguments.
 * @param {object} prototype
 * @param {string[]} methods
 * @param {string} file
 * @param {string} exported
 */
function delegate(prototype, methods, file, exported) {
  /** @type {Function | undefined} */
  let implementation;
  for (const method of methods) {
    define(prototype, {
      /** @param {...unknown} args */
      [method](...args) {
        implementation ??= /** @type {Function} */ (load(`ext:web/lazy/intl/${file}`)[exported]);
        return implementation(this, method, ...args);
      },
    });
  }
}

export function installIntl() {
  const intl = Object.defineProperty({}, Symbol.toStringTag, { value: "Intl", configurable: true });
  for (const [file, names] of Object.entries(MEMBERS)) defineLazy(intl, `ext:web/lazy/intl/${file}`, names);
  define(intl, {
    DisplayNames: function DisplayNames() {
      throw notSupported("Intl.DisplayNames");
    },
  });
  define(globalThis, { Intl: intl });

  for (const name of Object.getOwnPropertyNames(Temporal).filter((name) => name !== "Now")) {
    delegate(Reflect.get(Temporal, name).prototype, ["toLocaleString"], "date-time-format.cjs", "formatTemporal");
  }
}

/** A snapshot does not keep changes to the language's own objects, so each worker calls this as it starts. */
export function patchBuiltIns() {
  const dateMethods = ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"];
  delegate(Date.prototype, dateMethods, "date-time-format.cjs", "formatDate");
  delegate(String.prototype, ["localeCompare"], "collator.cjs", "compareString");
  delegate(String.prototype, ["toLocaleLowerCase", "toLocaleUpperCase"], "collator.cjs", "changeCase");
  for (const { prototype } of [Number, BigInt]) {
    delegate(prototype, ["toLocaleString"], "number-format.cjs", "formatNumber");
  }
  for (const { prototype } of [Array, Object.getPrototypeOf(Uint8Array)]) {
    delegate(prototype, ["toLocaleString"], "number-format.cjs", "formatArray");
  }
  define(Date.prototype, {
    /** @this {Date} */
    toTemporalInstant() {
      return Temporal.Instant.fromEpochMilliseconds(this.getTime());
    },
  });
}
