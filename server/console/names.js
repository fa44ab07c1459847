// The service matches names exactly. This finds the spelling on record for one that was typed.

import { get, may } from "./api.js";
import { code, h } from "./dom.js";
import { trim } from "./filters.js";
import { fetchHosts } from "./hosts.js";
import { href } from "./route.js";
import { notice } from "./widgets.js";

/** @typedef {import("./api.js").Query} Query */

const NAMES = ["user", "task", "agent", "host", "grant", "line"];
const GRANTS_READ = "200";
const TREES_READ = 3;

/** @param {string} text */
const fold = (text) => trim(text).normalize().toLowerCase();

/**
 * @param {string} field
 * @param {string} typed
 * @param {AbortSignal} signal
 * @returns {Promise<(string | null | undefined)[]>}
 */
async function candidates(field, typed, signal) {
  if (field === "host") return (await fetchHosts(signal)).map(({ name }) => name);
  const search = { q: typed, status: "all", limit: GRANTS_READ };
  /** @type {{grants: import("./api.js").Grant[]}} */
  const { grants } = await get("/v1/grants", search, signal);
  if (field === "user" || field === "task") return grants.map((grant) => grant[field]);
  if (field !== "agent") return grants.map(({ id }) => id);
  const names = grants.map(({ agent }) => agent);
  for (const { id } of grants.slice(0, TREES_READ)) {
    /** @type {{records: import("./api.js").LogRecord[]}} */
    const { records } = await get("/v1/audit", { type: "hop", grant: id, limit: "1000" }, signal);
    names.push(...records.map(({ agent }) => agent ?? null));
  }
  return names;
}

/**
 * The names on record that differ at most in case or outer spaces, and the ids that start so.
 * @param {string} field
 * @param {string} typed
 * @param {AbortSignal} signal
 */
export async function spellings(field, typed, signal) {
  const wanted = fold(typed);
  const isId = field === "grant" || field === "line";
  if (isId && (wanted.length === 32 || (field === "line" && wanted.length === 16))) return [wanted];
  const found = new Set(await candidates(field, typed, signal));
  return [...found]
    .filter((name) => typeof name === "string")
    .filter((name) => (isId ? name.startsWith(wanted) : fold(name) === wanted));
}

/**
 * Returns a function that gives `filters` as they are on record, and notes on what it changed.
 * @param {string} page @param {Query} filters @param {import("./api.js").Client} client
 */
export function respeller(page, filters, client) {
  /** @type {Record<string, string[]>} */
  const known = {};

  /** @param {string} field @param {string} typed @param {AbortSignal} signal */
  async function lookUp(field, typed, signal) {
    // An exact name wins, however old it is.
    if (field === "user" || field === "task") {
      const exact = await get("/v1/grants", { [field]: typed, status: "all", limit: "1" }, signal);
      if (exact.grants.length > 0) return [typed];
    }
    if (field === "agent") {
      const exact = await get("/v1/audit", { agent: typed, order: "desc", limit: "1" }, signal);
      if (exact.records.length > 0) return [typed];
    }
    return may(client, "audit") || field === "user" ? spellings(field, typed, signal) : [];
  }

  return async (/** @type {AbortSignal} */ signal) => {
    const query = { ...filters };
    const notes = [];
    for (const field of NAMES) {
      const typed = filters[field];
      if (!typed) continue;
      if (!known[field]?.length) known[field] = await lookUp(field, typed, signal);
      const [first, ...others] = known[field];
      if (!first || known[field].includes(typed)) continue;
      query[field] = first;
      const links = others.map((name) =>
        h(
          "p",
          {},
          "Also on record: ",
          h("a", { href: href(page, { ...filters, [field]: name }) }, code(name)),
        ),
      );
      notes.push(notice("info", `Showing the closest ${field}`, code(first), links));
    }
    return { query, notes };
  };
}
