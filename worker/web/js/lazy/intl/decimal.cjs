// Rounds numbers as the decimals that they print as, by the digit options of Intl.

const { notSupported } = require("ext:web/idl.js");
const { choice, integer } = require("ext:web/lazy/intl/shared.cjs");

/**
 * @typedef {{ negative: boolean, digits: bigint, exponent: number }} Decimal Stands for digits * 10 ** exponent.
 * @typedef {ReturnType<typeof digitOptions>} DigitOptions
 */

const MODES = "ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven".split(" ");

/**
 * @param {number | bigint | string} value Finite. A string keeps all of its digits.
 * @returns {Decimal}
 */
function toDecimal(value) {
  const found = /^([+-]?)(\d*)\.?(\d*)(?:e([+-]?\d{1,3}))?$/i.exec(Object.is(value, -0) ? "-0" : `${value}`.trim());
  if (!found) return toDecimal(Number(value));
  const [, sign, whole, fraction = "", exponent = 0] = found;
  return { negative: sign === "-", digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

/**
 * The power of ten of the first digit.
 * @param {Decimal} decimal
 */
function magnitudeOf({ digits, exponent }) {
  return digits === 0n ? 0 : `${digits}`.length - 1 + exponent;
}

/**
 * @param {import("ext:web/lazy/intl/shared.cjs").Options} options
 * @param {{ least: number, most: number, compact?: boolean }} defaults For the digits of the fraction.
 */
function digitOptions(options, { least, most, compact }) {
  if ((options["roundingIncrement"] ?? 1) !== 1) throw notSupported("roundingIncrement");
  const minFraction = integer(options, "minimumFractionDigits", 0, 100);
  const maxFraction = integer(options, "maximumFractionDigits", minFraction ?? 0, 100);
  const minSignificant = integer(options, "minimumSignificantDigits", 1, 21);
  const maxSignificant = integer(options, "maximumSignificantDigits", minSignificant ?? 1, 21);
  const priority = choice(options, "roundingPriority", ["auto", "morePrecision", "lessPrecision"]) ?? "auto";
  const bySignificant = (minSignificant ?? maxSignificant) !== undefined;
  const short = compact && priority === "auto" && !bySignificant && (minFraction ?? maxFraction) === undefined;
  const fraction = {
    minimumFractionDigits: short ? 0 : (minFraction ?? Math.min(least, maxFraction ?? least)),
    maximumFractionDigits: short ? 0 : (maxFraction ?? Math.max(most, minFraction ?? most)),
  };
  const significant = {
    minimumSignificantDigits: minSignificant ?? 1,
    maximumSignificantDigits: maxSignificant ?? (short ? 2 : 21),
  };
  const both = short || priority !== "auto";
  return {
    minimumIntegerDigits: integer(options, "minimumIntegerDigits", 1, 21) ?? 1,
    ...((both || !bySignificant) && fraction),
    ...((both || bySignificant) && significant),
    roundingMode: choice(options, "roundingMode", MODES) ?? "halfExpand",
    roundingPriority: short ? "morePrecision" : priority,
    trailingZeroDisplay: choice(options, "trailingZeroDisplay", ["auto", "stripIfInteger"]) ?? "auto",
  };
}

/**
 * @param {Decimal} decimal
 * @param {number} exponent The power of ten of the last digit to keep.
 * @param {string} mode
 * @returns {Decimal}
 */
function roundAt(decimal, exponent, mode) {
  if (decimal.exponent >= exponent) return decimal;
  const { negative, digits } = decimal;
  const unit = 10n ** BigInt(exponent - decimal.exponent);
  const [kept, twiceRest] = [digits / unit, (digits % unit) * 2n];
  const direction = mode.replace("half", "").toLowerCase();
  const away = { ceil: !negative, floor: negative, expand: true, even: kept % 2n === 1n }[direction] ?? false;
  const up = mode.startsWith("half") && twiceRest !== unit ? twiceRest > unit : twiceRest > 0n && away;
  return { negative, digits: up ? kept + 1n : kept, exponent };
}

/**
 * The rounded value, and the digits to show before and after the point.
 * @param {Decimal} decimal
 * @param {DigitOptions} options
 */
function round(decimal, options) {
  const { maximumFractionDigits, maximumSignificantDigits } = options;
  const lastOfFraction = -(maximumFractionDigits ?? 0);
  const lastSignificant = magnitudeOf(decimal) + 1 - (maximumSignificantDigits ?? 0);
  const bySignificant =
    options.roundingPriority === "auto"
      ? maximumSignificantDigits !== undefined
      : lastSignificant <= lastOfFraction === (options.roundingPriority === "morePrecision");
  const value = roundAt(decimal, bySignificant ? lastSignificant : lastOfFraction, options.roundingMode);

  const places = Math.max(-value.exponent, 0);
  const all = `${value.digits * 10n ** BigInt(Math.max(value.exponent, 0))}`.padStart(places + 1, "0");
  const needed = all.slice(all.length - places).replace(/(?<!0)0+$/, "");
  const wanted = bySignificant
    ? (options.minimumSignificantDigits ?? 1) - 1 - magnitudeOf(value)
    : (options.minimumFractionDigits ?? 0);
  const fraction = needed === "" && options.trailingZeroDisplay === "stripIfInteger" ? "" : needed.padEnd(wanted, "0");
  const whole = all.slice(0, all.length - places).padStart(options.minimumIntegerDigits, "0");
  return { value, whole, fraction, numeral: fraction ? `${whole}.${fraction}` : whole };
}

module.exports = { digitOptions, magnitudeOf, round, toDecimal };
