// The few cheap requests that say whether anything has happened.

import { get, may } from "./api.js";

/**
 * `version` changes when anything does. It is absent if that cannot be told.
 * @typedef {{waiting: string, freezes?: import("./api.js").Freeze[], version?: string}} Pulse
 */

const COUNTED_MAX = 100;
const TIMEOUT = 10_000;

/**
 * A hidden tab asks only for the count in its title.
 * @param {import("./api.js").Client} client
 * @param {AbortSignal} signal
 * @returns {Promise<Pulse>}
 */
export async function readPulse(client, signal) {
  const readsLog = may(client, "audit") && !document.hidden;
  const [{ approvals, next }, log, frozen] = await Promise.all([
    get("/v1/approvals", { limit: String(COUNTED_MAX) }, signal, TIMEOUT),
    readsLog && get("/v1/audit", { order: "desc", limit: "1" }, signal, TIMEOUT),
    readsLog && get("/v1/freezes", {}, signal, TIMEOUT),
  ]);
  const waiting = approvals.length > 0 ? `${approvals.length}${next ? "+" : ""}` : "";
  if (!readsLog) return { waiting };
  const version = JSON.stringify([waiting, log.records[0]?.seq, frozen.freezes]);
  return { waiting, freezes: frozen.freezes, version };
}
