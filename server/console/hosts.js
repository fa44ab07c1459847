// Tool hosts: whether they are in touch, and up to when their receipts are complete.

import { get } from "./api.js";
import { aside, h, label, muted } from "./dom.js";
import { duration, moment, now, relative } from "./format.js";
import { badge, empty, notice, table } from "./widgets.js";

/** @typedef {import("./api.js").Host} Host */

/** Several of the periods in which a host reports. */
const SILENCE = 30_000;

/** @param {AbortSignal} signal @returns {Promise<Host[]>} */
export const fetchHosts = async (signal) => (await get("/v1/hosts", {}, signal)).hosts;

/** @param {Host} host */
const isSilent = ({ is_stale, removed_at, seen_at }) =>
  is_stale || (!removed_at && now() - Date.parse(seen_at ?? "") > SILENCE);

/** @param {string | null} time @param {string} otherwise */
const when = (time, otherwise) => (time ? [moment(time), aside(relative(time))] : muted(otherwise));

/** @param {Host} host */
function state(host) {
  if (host.removed_at) return [badge("plain", "removed"), aside(relative(host.removed_at))];
  if (!host.seen_at) return badge("plain", "never reported");
  if (host.is_stale)
    return [badge("bad", "stale"), aside(`silent for over ${duration(host.stale_after)}`)];
  if (!isSilent(host)) return badge("good", "in touch");
  return [badge("warn", "silent"), host.stale_at && aside(`stale ${relative(host.stale_at)}`)];
}

/** @param {Host[]} hosts */
export const hostTable = (hosts) =>
  hosts.length === 0
    ? empty("No tool hosts", "None is enrolled.")
    : table(
        ["Host", "State", "Audience", "Receipts complete until (UTC)", "Last heard from (UTC)"],
        hosts.map((host) => [
          label(host.name),
          state(host),
          label(host.audience),
          when(host.complete_until, "unknown"),
          when(host.seen_at, "never"),
        ]),
        hosts.map(({ name }) => name),
      );

/** For whoever is about to revoke. @param {Host[]} hosts */
export function silenceWarning(hosts) {
  const items = hosts
    .filter(isSilent)
    .map(({ name, seen_at, stale_at, is_stale }) =>
      h(
        "li",
        {},
        [label(name), " has been silent since ", moment(seen_at ?? ""), " UTC. "],
        is_stale || !stale_at
          ? "Its list is stale, so it should be refusing every token."
          : ["It may accept this token until ", moment(stale_at), " UTC."],
      ),
    );
  return items.length > 0 && notice("warn", "Not every host will hear at once", h("ul", {}, items));
}
