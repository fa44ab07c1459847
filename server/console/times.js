// Times as people type them. Without a zone they are in UTC, like all that the console shows.

import { DAY, HOUR, MINUTE, now, rfc3339 } from "./format.js";

/** @type {Record<string, number>} */
const UNITS = { s: 1000, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

const AGO = /^(\d{1,5}) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?( ago)?$/;
const DAY_AND_TIME =
  /^(today|yesterday|\d{4}-\d\d?-\d\d?)(?:[t ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?)? ?(?:z|utc|([+-]\d\d):?(\d\d))?$/;

/** @param {string} day */
function startOf(day) {
  if (day === "today" || day === "yesterday")
    return (Math.floor(now() / DAY) - (day === "today" ? 0 : 1)) * DAY;
  const [year, month, date] = day.split("-").map(Number);
  const start = new Date(Date.UTC(year, month - 1, date));
  // 31 February would become a day in March.
  return start.getUTCMonth() === month - 1 ? start.getTime() : NaN;
}

/** @param {string} text @param {boolean} isEnd */
function parse(text, isEnd) {
  if (text === "now") return now();
  const ago = AGO.exec(text);
  if (ago) return now() - Number(ago[1]) * UNITS[ago[2][0]];
  const [, day, hour, minute, second, zoneHour, zoneMinute] = DAY_AND_TIME.exec(text) ?? [];
  if (!day) return NaN;
  const clock = hour ? `${hour.padStart(2, "0")}:${minute}:${second ?? "00"}` : null;
  const zone = zoneHour ? `${zoneHour}:${zoneMinute}` : "Z";
  const time = clock ?? (isEnd ? "23:59:59" : "00:00:00");
  return startOf(day) + Date.parse(`1970-01-01T${time}${zone}`);
}

/**
 * RFC 3339, or null. A day alone means its start, or its end.
 * @param {string} text
 * @param {boolean} isEnd
 */
export function parseTime(text, isEnd) {
  const time = parse(text.toLowerCase().replace(/\s+/g, " "), isEnd);
  return Number.isNaN(time) ? null : rfc3339(time);
}
