// Formats with seeded random options in every locale that has data, for comparison with Node.

import common from "../../worker/web/locales/common.json";

const TEXT = ["long", "short", "narrow"];
const DIGITS = ["numeric", "2-digit"];
const NUMBERS = [0, -0, 1, -1, 2, 5, 21, 0.5, 1.5, 1.005, 0.00042, 99.95, 999.5, 1234, -12345.678, 999999, 2.5e6, 1e15];

let state = 1;
const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
const pick = (values) => values[below(values.length)];
const maybe = (values) => (below(2) ? pick(values) : undefined);
const rarely = (values) => (below(5) ? undefined : pick(values));

function date(locale) {
  const styles = ["full", "long", "medium", "short"];
  const day = { weekday: rarely(TEXT), year: maybe(DIGITS), month: pick([...DIGITS, ...TEXT]), day: pick(DIGITS) };
  const clock = { hour: pick(DIGITS), minute: pick(DIGITS), second: maybe(DIGITS) };
  const timeZoneName = maybe(["short", "long", "shortOffset", "longOffset"]);
  const options = {
    ...pick([
      { dateStyle: maybe(styles), timeStyle: maybe(styles) },
      { weekday: maybe(TEXT), ...maybe([clock, { hour: "numeric" }]) },
      { year: maybe(DIGITS), month: maybe(TEXT), era: rarely(TEXT) },
      { ...clock, second: "2-digit", fractionalSecondDigits: pick([1, 2, 3]) },
      { ...maybe([day]), ...maybe([clock]), timeZoneName },
      { ...day, ...clock, timeZoneName },
    ]),
    hourCycle: rarely(["h11", "h12", "h23", "h24"]),
    timeZone: pick(["UTC", "America/New_York", "Europe/Berlin", pick(common.zones)]),
  };
  // Times before 2025 do not depend on the edition of the zone database.
  const time = below(1_700_000_000) * 1000 + below(1000);
  return [[time, options], () => new Date(time).toLocaleString(locale, options)];
}

function number(locale) {
  const currency = pick(["USD", "EUR", "JPY", "GBP", "INR", "CHF", "BHD", "SEK", "BRL"]);
  const currencyDisplay = maybe(["symbol", "narrowSymbol", "code"]);
  const options = {
    ...pick([
      { notation: maybe(["scientific", "engineering", "compact"]), compactDisplay: maybe(["long"]) },
      { style: "percent" },
      { style: "currency", currency, currencyDisplay, currencySign: rarely(["accounting"]) },
      { style: "unit", unit: pick(["hour", "megabyte", "celsius", "mile-per-hour"]), unitDisplay: pick(TEXT) },
    ]),
    ...rarely([{ minimumFractionDigits: 2 }, { maximumFractionDigits: 1 }, { maximumSignificantDigits: 3 }]),
    roundingMode: rarely(["ceil", "floor", "trunc", "expand", "halfEven", "halfFloor"]),
    signDisplay: rarely(["always", "never", "exceptZero", "negative"]),
    useGrouping: rarely([false, true, "min2"]),
  };
  const value = pick(NUMBERS);
  return [[value, options], () => value.toLocaleString(locale, options)];
}

function relativeTime(locale) {
  const options = { style: pick(TEXT), numeric: maybe(["auto"]) };
  const args = [pick([-22, -2, -1, -0, 0, 1, 1.5, 2, 5, 1234]), pick(["year", "week", "days", "hour", "second"])];
  return [[args, options], () => new Intl.RelativeTimeFormat(locale, options).format(...args)];
}

function list(locale) {
  const options = { style: pick(TEXT), type: pick(["conjunction", "disjunction", "unit"]) };
  const items = ["a", "i", "o", "d", "e"].slice(0, below(6));
  return [[items, options], () => new Intl.ListFormat(locale, options).format(items)];
}

export function sweep(rounds) {
  const lines = [];
  for (let round = 0; round < rounds; round++) {
    for (const make of [date, date, number, number, relativeTime, list]) {
      const locale = pick(common.locales);
      const [input, format] = make(locale);
      try {
        lines.push([locale, input, format()]);
      } catch (error) {
        lines.push([locale, input, `throws ${error.name}`]);
      }
    }
  }
  return lines;
}
