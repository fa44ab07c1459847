// Gathers the answer to "who could, and who did?", and notes what it may lack.

import { collect } from "./api.js";
import { fetchHosts } from "./hosts.js";

/** @typedef {import("./api.js").Grant} Grant */
/** @typedef {import("./api.js").LogRecord} LogRecord */
/** @typedef {{action: string, path: string, since?: string, until?: string}} Question */

const ITEMS_MAX = 5000;

/** @param {Question} question @param {AbortSignal} signal */
export async function gather({ action, path, since, until }, signal) {
  let isCut = false;
  /** @type {{seq: number} | undefined} */
  let archived;

  /** @param {"grants" | "records"} list @param {import("./api.js").Query} query */
  async function read(list, query) {
    const page = await collect(list, query, ITEMS_MAX, signal);
    isCut ||= page.next !== null;
    archived ??= page.archived;
    return page.items;
  }

  // Read first: receipts that arrive later must not be vouched for.
  const hosts = await fetchHosts(signal);
  /** @type {[Grant[], LogRecord[]]} */
  const [grants, receipts] = await Promise.all([
    read("grants", { could: action, target: path, since, until }),
    read("records", { type: "receipt", action, path, since, until, order: "desc" }),
  ]);
  // A removed host holds no receipts if it never reported, or was gone before the period.
  const wasGone = (/** @type {import("./api.js").Host} */ host) =>
    host.removed_at &&
    (!host.seen_at ||
      Date.parse(host.removed_at) + 1000 * host.stale_after < Date.parse(since ?? ""));
  const behind = hosts.filter(
    (host) => !wasGone(host) && !(Date.parse(host.complete_until ?? "") > Date.parse(until ?? "")),
  );
  return { hosts, behind, grants, receipts, isCut, archived };
}
