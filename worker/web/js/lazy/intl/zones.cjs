// Time zones: their identifiers, their offsets, and what a locale calls them.

const { core } = require("ext:core/mod.js");
const { notSupported, toText } = require("ext:web/idl.js");
const { dataOf } = require("ext:web/lazy/intl/shared.cjs");

const { op_web_zone_name, op_web_zone_offset } = core.ops;

/**
 * @typedef {{ since: number, names: Record<string, string>, zones: string }} Group Zones with the same names.
 * @typedef {{ east: string, west: string, utc: Record<string, string>, short: Group[], long?: Group[] }} ZoneNames
 */

const FIXED = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/;

/**
 * @param {unknown} given
 * @returns {string}
 */
function zoneId(given = "UTC") {
  const [, sign, hours, minutes = "00"] = FIXED.exec(`${given}`) ?? [];
  if (sign) return `${sign}${hours}:${minutes}`;
  const id = op_web_zone_name(toText(given));
  return dataOf("common").zoneAliases[id] === "UTC" ? "UTC" : id;
}

/**
 * Seconds east of UTC.
 * @param {string} id
 * @param {number} time
 * @returns {number}
 */
function offsetAt(id, time) {
  if (id === "UTC") return 0;
  const [, sign, hours, minutes] = FIXED.exec(id) ?? [];
  if (sign) return Number(`${sign}60`) * (Number(hours) * 60 + Number(minutes));
  return op_web_zone_offset(id, Math.floor(time / 1000));
}

/**
 * "5:30" and "1", or in the long form "05:30" and "01:00".
 * @param {number} offset
 * @param {string} width
 */
function clock(offset, width) {
  const long = new Date(Math.abs(offset) * 1000).toISOString().slice(11, 19).replace(/:00$/, "");
  return width === "long" ? long : long.replace(/^0/, "").replace(/:00$/, "");
}

/**
 * @param {ZoneNames} data
 * @param {string} style A value of the option timeZoneName.
 * @param {{ id: string, offset: number, year: number }} moment
 */
function zoneName(data, style, { id, offset, year }) {
  const width = style.startsWith("long") ? "long" : "short";
  const byOffset = `${offset < 0 ? data.west : data.east}${clock(offset, width)}`;
  if (style !== width || FIXED.test(id) || id.startsWith("Etc/")) return byOffset;
  if (id === "UTC") return data.utc[width] ?? id;
  const hint = `use the timeZoneName ${width}Offset`;
  const known = dataOf("common").zoneAliases[id] ?? id;
  const groups = data[width];
  if (!groups || !dataOf("common").zones.includes(known)) throw notSupported(`the ${width} name of ${id} here`, hint);
  const group = groups.find(({ zones }) => zones.includes(` ${known} `));
  if (!group) return byOffset;
  const name = group.names[`${offset < 0 ? "-" : "+"}${clock(offset, "short")}`];
  if (name === undefined || year < group.since) throw notSupported(`the name of ${id} in ${year}`, hint);
  return name || byOffset;
}

module.exports = { offsetAt, zoneId, zoneName };
