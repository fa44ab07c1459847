// Sums up a task's receipts. Each is read once, so an update costs only what is new.

import { get } from "./api.js";

/** @typedef {import("./api.js").LogRecord} LogRecord */
/** @typedef {"changed" | "ran" | "sent" | "denied"} Section */
/**
 * Receipts that say the same.
 * @typedef {{last: LogRecord, count: number, agents: Set<string>, sent?: number,
 *   received?: number}} Group
 */

/**
 * Each is a search of its own, so that no kind of receipt can crowd out another.
 * @type {[Section, import("./api.js").Query][]}
 */
const SEARCHES = [
  ["denied", { verdict: "denied" }],
  ["changed", { action: "write", verdict: "allowed" }],
  ["ran", { action: "exec", verdict: "allowed" }],
  ["ran", { action: "shell", verdict: "allowed" }],
  ["ran", { action: "exit" }],
  ["sent", { action: "net", verdict: "allowed" }],
  ["sent", { action: "close", verdict: "allowed" }],
  ["sent", { action: "http", verdict: "allowed" }],
  ["sent", { action: "tool", verdict: "allowed" }],
  ["sent", { action: "credential", verdict: "allowed" }],
];

/** How many receipts one search reads before it must be asked to go on. */
const BUDGET = 20_000;

/**
 * A dry run did nothing, and what was handed on or observed has receipts of its own.
 * @param {LogRecord} receipt
 */
const isNoAction = ({ verdict, use, action, observed }) =>
  verdict === "allowed" &&
  (use === "asked" || use === "handed" || (use === "ran" && action === "write" && observed));

export class Tally {
  /** @type {Record<Section, Map<string, Group>>} */
  groups = { changed: new Map(), ran: new Map(), sent: new Map(), denied: new Map() };
  /** The exit status of each run. @type {Map<string | undefined, number | undefined>} */
  exits = new Map();
  #task;
  #searches = SEARCHES.map(([section, query]) => ({
    section,
    query,
    cursor: "",
    budget: BUDGET,
    isCut: false,
  }));

  /** @param {{user: string, task: string}} task */
  constructor(task) {
    this.#task = task;
  }

  isCut = (/** @type {Section} */ section) =>
    this.#searches.some((search) => search.section === section && search.isCut);

  /** @param {Section} section */
  allowMore(section) {
    for (const search of this.#searches) if (search.section === section) search.budget = BUDGET;
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<{records: LogRecord[], warnings?: string[], archived?: {seq: number}}>} the
   *   task's newest record, and what its receipts may lack
   */
  async update(signal) {
    const newest = await get("/v1/audit", { ...this.#task, order: "desc", limit: "1" }, signal);
    const head = newest.records[0]?.seq ?? 0;
    for (const search of this.#searches) {
      // A cursor with a dot is inside a list of changes.
      const isBehind = () => search.cursor.includes(".") || Number(search.cursor) < head;
      while (isBehind() && search.budget > 0) {
        const query = { ...this.#task, ...search.query, type: "receipt", cursor: search.cursor };
        const { records, next } = await get("/v1/audit", { ...query, limit: "1000" }, signal);
        // Another update has begun, from the same cursor.
        signal.throwIfAborted();
        for (const receipt of records) this.#add(search.section, receipt);
        search.budget -= records.length;
        search.cursor = String(next ?? Math.max(head, records.at(-1)?.seq ?? 0));
        if (next === null) search.budget = Math.max(search.budget, 1);
      }
      search.isCut = isBehind();
    }
    return newest;
  }

  /** @param {Section} section @param {LogRecord} receipt */
  #add(section, receipt) {
    if (receipt.action === "exit") return void this.exits.set(receipt.run, receipt.status);
    if (isNoAction(receipt)) return;
    // The bytes of a tunnel are known when it closes.
    const isClose = receipt.action === "close";
    const last = isClose ? { ...receipt, action: "net", use: "opened" } : receipt;
    const { action, operation = "open", target, use, credential, exemption } = last;
    const key = JSON.stringify([
      action,
      operation,
      target,
      use,
      credential,
      exemption,
      last.arguments,
    ]);
    const group = this.groups[section].get(key) ?? { last, count: 0, agents: new Set() };
    this.groups[section].set(key, group);
    if (last.time >= group.last.time) group.last = last;
    if (!isClose) group.count++;
    if (last.agent) group.agents.add(last.agent);
    if (last.sent !== undefined) group.sent = (group.sent ?? 0) + last.sent;
    if (last.received !== undefined) group.received = (group.received ?? 0) + last.received;
  }
}
