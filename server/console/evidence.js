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

  /** @param {"grants" | "records"} list @param {import("./api.js").Query} query */
  async function read(list, query) {
    const { items, next } = await collect(list, query, ITEMS_MAX, signal);
    isCut ||= next !== null;
    return items;
  }

  /** Write access includes read. @param {import("./api.js").Query} query @returns {Promise<LogRecord[]>} */
  async function receipts(query) {
    const actions = action === "read" ? ["read", "write"] : [action];
    const common = { ...query, type: "receipt", path, order: "desc" };
    return (
      await Promise.all(actions.map((each) => read("records", { ...common, action: each })))
    ).flat();
  }

  /** A command's receipts bear its start, which may lie before the period. @param {Grant[]} grants */
  async function stillRunning(grants) {
    const start = Date.parse(since ?? "");
    const older = grants.filter((grant) => Date.parse(grant.created_at) < start);
    if (older.length === 0) return [];
    const ids = new Set(older.map((grant) => grant.id));
    const before = { since: older.map((grant) => grant.created_at).sort()[0], until: since };
    const isEarlier = (/** @type {LogRecord} */ record) => Date.parse(record.time) < start;
    const started = (await receipts({ ...before, verdict: "allowed" })).filter(
      (receipt) => receipt.use === "ran" && ids.has(receipt.grant ?? "") && isEarlier(receipt),
    );
    if (started.length === 0) return [];
    const exits = await read("records", { ...before, action: "exit" });
    const ended = new Set(exits.filter(isEarlier).map((exit) => exit.run));
    return started.filter(({ run }) => !run || !ended.has(run));
  }

  // Read first: receipts that arrive later must not be vouched for.
  const hosts = await fetchHosts(signal);
  /** @type {[Grant[], LogRecord[]]} */
  const [grants, within] = await Promise.all([
    read("grants", { could: action, target: path, since, until }),
    receipts({ since, until }),
  ]);
  const earlier = await stillRunning(grants);
  const behind = hosts.filter(
    (host) => !(Date.parse(host.complete_until ?? "") > Date.parse(until ?? "")),
  );
  return { hosts, behind, grants, receipts: [...within, ...earlier], isCut };
}
