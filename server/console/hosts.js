// Tool hosts, and up to when their receipts are complete.

import { get } from "./api.js";
import { label, muted } from "./dom.js";
import { moment, relative } from "./format.js";
import { empty, table } from "./widgets.js";

/** @typedef {import("./api.js").Host} Host */

/** @param {AbortSignal} signal @returns {Promise<Host[]>} */
export const fetchHosts = async (signal) => (await get("/v1/hosts", {}, signal)).hosts;

/** @param {string | null} time @param {string} otherwise */
const when = (time, otherwise) => (time ? [moment(time), muted(` ${relative(time)}`)] : otherwise);

/** @param {Host[]} hosts */
export const hostTable = (hosts) =>
  hosts.length === 0
    ? empty("No tool hosts", "None is enrolled.")
    : table(
        ["Host", "Audience", "Receipts complete until (UTC)", "Last heard from (UTC)"],
        hosts.map((host) => [
          [label(host.name), host.removed_at && muted(" removed ", relative(host.removed_at))],
          label(host.audience),
          when(host.complete_until, "unknown"),
          when(host.seen_at, "never"),
        ]),
      );
