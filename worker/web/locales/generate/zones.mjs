// Finds what a locale calls each time zone, in the form that js/lazy/intl/zones.cjs reads.

import { readFileSync } from "node:fs";

const FIRST_YEAR = 1970;
const LAST_YEAR = 2030;

/** Each name in the IANA database that CLDR knows by another. */
export function zoneAliases() {
  const database = readFileSync("/usr/share/zoneinfo/tzdata.zi", "utf8");
  const names = Array.from(database.matchAll(/^(?:Z|L \S+) (\S+)/gm), ([, name = ""]) => name);
  const pairs = names
    .filter((name) => name !== "Factory")
    .map((timeZone) => [timeZone, new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone]);
  return Object.fromEntries(pairs.filter(([name, known]) => name !== known));
}

/**
 * @param {string} locale
 * @param {string} timeZone
 * @param {Intl.DateTimeFormatOptions["timeZoneName"]} timeZoneName
 */
function namer(locale, timeZone, timeZoneName) {
  const format = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName });
  return (instant = Date.UTC(LAST_YEAR, 0)) =>
    format.formatToParts(instant).find(({ type }) => type === "timeZoneName")?.value ?? "";
}

/**
 * A zone's name at each offset, "" where it is the offset itself, and the year since when that has held.
 * @param {string} locale
 * @param {string} zone
 * @param {"short" | "long"} width
 */
function history(locale, zone, width) {
  const nameAt = namer(locale, zone, width);
  const fallbackAt = namer(locale, zone, `${width}Offset`);
  const offsetAt = namer("en", zone, "shortOffset");
  /** @type {Record<string, string>} */
  const names = {};
  for (let year = LAST_YEAR; year >= FIRST_YEAR; year--) {
    for (const instant of [Date.UTC(year, 6, 15), Date.UTC(year, 0, 15)]) {
      const name = nameAt(instant) === fallbackAt(instant) ? "" : nameAt(instant);
      const offset = offsetAt(instant).slice("GMT".length) || "+0";
      // The change may have come as late as the next January.
      if ((names[offset] ??= name) !== name) return { since: year + 2, names };
    }
  }
  return Object.values(names).some(Boolean) ? { since: FIRST_YEAR, names } : undefined;
}

/**
 * @param {string} locale
 * @param {"short" | "long"} width
 */
function groups(locale, width) {
  /** @type {Map<string, { since: number, names: object, zones: string }>} */
  const alike = new Map();
  for (const zone of Intl.supportedValuesOf("timeZone")) {
    const found = history(locale, zone, width);
    if (!found) continue;
    const key = JSON.stringify(found);
    alike.set(key, { ...found, zones: `${alike.get(key)?.zones ?? " "}${zone} ` });
  }
  return [...alike.values()];
}

/** @param {string} locale */
export function zoneNames(locale) {
  return {
    east: namer(locale, "Etc/GMT-1", "shortOffset")().slice(0, -1),
    west: namer(locale, "Etc/GMT+1", "shortOffset")().slice(0, -1),
    utc: { short: namer(locale, "UTC", "short")(), long: namer(locale, "UTC", "long")() },
    short: groups(locale, "short"),
    // Long names would double the size of every file.
    long: locale === "en-US" || locale === "en-GB" ? groups(locale, "long") : undefined,
  };
}
