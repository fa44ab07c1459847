// Allowed and denied actions over time, as stacked bars.

import { get } from "./api.js";
import { h } from "./dom.js";
import { DAY, HOUR, MINUTE, number, plainTime, rfc3339 } from "./format.js";
import { archiveNotice, empty, notice } from "./widgets.js";

/** @typedef {{time: string, allowed: number, denied: number}} Bucket */

const BARS_MIN = 30;
const BARS_MAX = 120;

/** @param {number} span @returns {[string, number]} */
function bucketFor(span) {
  if (span <= BARS_MAX * MINUTE) return ["minute", MINUTE];
  return span <= BARS_MAX * HOUR ? ["hour", HOUR] : ["day", DAY];
}

/**
 * The service leaves empty buckets out.
 * @param {Bucket[]} buckets
 * @param {number} since
 * @param {number} until
 * @param {number} size
 */
function spread(buckets, since, until, size) {
  const start = Math.floor(since / size) * size;
  const needed = Math.floor((until - start) / size) + 1;
  const step = size * Math.ceil(needed / (BARS_MAX + 2));
  const length = Math.max(Math.floor((until - start) / step) + 1, step === MINUTE ? BARS_MIN : 1);
  const bars = Array.from({ length }, (_, at) => ({
    time: rfc3339(start + at * step),
    allowed: 0,
    denied: 0,
  }));
  for (const { time, allowed, denied } of buckets) {
    const bar =
      bars[Math.min(Math.max(Math.floor((Date.parse(time) - start) / step), 0), length - 1)];
    bar.allowed += allowed;
    bar.denied += denied;
  }
  return bars;
}

/** @param {Bucket} bar @param {number} top */
function drawBar(bar, top) {
  const parts = /** @type {const} */ (["denied", "allowed"])
    .filter((verdict) => bar[verdict] > 0)
    .map((verdict) => {
      const part = h("span", { class: verdict });
      part.style.height = `${(100 * bar[verdict]) / top}%`;
      return part;
    });
  const title = `${plainTime(bar.time)}: ${bar.allowed} allowed, ${bar.denied} denied`;
  return h("div", { title }, parts);
}

/** @param {Bucket[]} bars */
function draw(bars) {
  const top = Math.max(...bars.map((bar) => bar.allowed + bar.denied));
  const total = (/** @type {"allowed" | "denied"} */ verdict) => {
    const sum = bars.reduce((sofar, bar) => sofar + bar[verdict], 0);
    return h("span", {}, h("i", { class: verdict }), h("strong", {}, number(sum)), ` ${verdict}`);
  };
  const ticks = [bars[0], bars[bars.length - 1]].map(({ time }) => plainTime(time).slice(0, -3));
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, total("allowed"), total("denied")),
    h(
      "div",
      { class: "bars", role: "img", "aria-label": "Actions over time", "data-top": number(top) },
      bars.map((bar) => drawBar(bar, top)),
    ),
    h(
      "div",
      { class: "ticks" },
      ticks.map((tick) => h("span", {}, tick)),
    ),
  );
}

/**
 * The chart runs past `until` if actions do: a dead token is still tried.
 * @param {import("./api.js").Query} filters
 * @param {{since: number, until: number}} period
 * @param {AbortSignal} signal
 */
export async function activityChart(filters, { since, until }, signal) {
  const [bucket, size] = bucketFor(until - since);
  /** @type {{buckets: Bucket[], truncated?: boolean, archived?: {seq: number}}} */
  const { buckets, truncated, archived } = await get(
    "/v1/audit/activity",
    { ...filters, bucket },
    signal,
  );
  const last = buckets.findLast((each) => each.allowed + each.denied > 0);
  return [
    !filters.grant && archiveNotice(archived),
    truncated && notice("warn", "The chart is cut short", "Later actions are not counted."),
    last
      ? draw(spread(buckets, since, Math.max(until, Date.parse(last.time)), size))
      : empty("No actions on record", "They appear as tool hosts send their receipts."),
  ];
}
