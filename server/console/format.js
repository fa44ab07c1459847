// Times are shown in UTC, so that they read the same here, in the log and in a shared link.

import { h } from "./dom.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const RELATIVE = new Intl.RelativeTimeFormat("en");

/** A smaller difference may be only the time that an answer took. */
const SKEW_MIN = 5000;
let skew = 0;

/** By the service's clock, which decides what has expired. */
export const now = () => Date.now() + skew;

/** @param {number} time NaN if an answer did not say */
export function setServiceTime(time) {
  const difference = time - Date.now();
  if (!Number.isNaN(difference)) skew = Math.abs(difference) < SKEW_MIN ? 0 : difference;
}

export const rfc3339 = (/** @type {number} */ time) =>
  new Date(time).toISOString().replace(/\.\d+Z$/, "Z");

export const plainTime = (/** @type {string} */ time) => time.replace("T", " ").replace("Z", "");

/** @param {string} time */
export function relative(time) {
  const distance = Date.parse(time) - now();
  const size = Math.abs(distance);
  if (!(size >= MINUTE)) return distance > 0 ? "within a minute" : "just now";
  if (size < 2 * HOUR) return RELATIVE.format(Math.round(distance / MINUTE), "minute");
  if (size < 2 * DAY) return RELATIVE.format(Math.round(distance / HOUR), "hour");
  return RELATIVE.format(Math.round(distance / DAY), "day");
}

export const moment = (/** @type {string} */ time) =>
  h("time", { datetime: time, title: relative(time) }, plainTime(time));

export const number = (/** @type {number} */ value) => value.toLocaleString("en");

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const shortId = (/** @type {string} */ id) => id.slice(0, 8);

/** Exactly, as "1 hour 30 minutes". @param {number} seconds */
export function duration(seconds) {
  const parts = [];
  let rest = seconds * 1000;
  for (const [unit, size] of Object.entries({
    day: DAY,
    hour: HOUR,
    minute: MINUTE,
    second: 1000,
  })) {
    if (rest >= size) parts.push(count(Math.floor(rest / size), unit));
    rest %= size;
  }
  return parts.join(" ");
}
