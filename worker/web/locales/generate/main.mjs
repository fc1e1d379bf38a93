// Writes the files in locales/ by asking Node's Intl, and so Unicode's CLDR, for each pattern that plugins can use.
//
// ICU4X's formatters would add their data's pointers, as relocations, to every start of the executable.
// Run as `node worker/web/locales/generate/main.mjs`, on a system with /usr/share/zoneinfo/tzdata.zi.

import { writeFileSync } from "node:fs";
import { versions } from "node:process";
import { dates } from "./dates.mjs";
import { currencyDigits, lists, numbers, relativeTimes } from "./numbers.mjs";
import { zoneAliases, zoneNames } from "./zones.mjs";

const LOCALES = [
  ...["en-US", "en-AU", "en-CA", "en-GB", "en-IN", "de-DE", "es-ES", "es-MX", "fr-FR", "it-IT"],
  ...["ja-JP", "ko-KR", "nl-NL", "pl-PL", "pt-BR", "ru-RU", "sv-SE", "zh-CN"],
];

/**
 * @param {string} name
 * @param {object} data
 */
function write(name, data) {
  const lines = Object.entries(data).map(([key, value]) => `"${key}":${JSON.stringify(value)}`);
  writeFileSync(new URL(`../${name}.json`, import.meta.url), `{\n${lines.join(",\n")}\n}\n`);
}

write("common", {
  source: `Unicode CLDR ${versions["cldr"]}, under the Unicode License v3`,
  locales: LOCALES,
  currencyDigits: currencyDigits(),
  zones: Intl.supportedValuesOf("timeZone"),
  zoneAliases: zoneAliases(),
});

for (const locale of LOCALES) {
  write(locale, {
    dates: dates(locale),
    zones: zoneNames(locale),
    numbers: numbers(locale),
    relativeTimes: relativeTimes(locale),
    lists: lists(locale),
    week: Reflect.get(new Intl.Locale(locale), "weekInfo"),
  });
}
