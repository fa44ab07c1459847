// The list of delegations.

import { aside, code, h, label } from "./dom.js";
import { filterForm, PERIOD, periodProblem, pick } from "./filters.js";
import { count, moment, relative } from "./format.js";
import { pagedTable } from "./list.js";
import { respeller } from "./names.js";
import { grantLink, idLink } from "./records.js";
import { href } from "./route.js";
import { scopeSummary } from "./scope.js";
import { badge, empty, heading } from "./widgets.js";

/** @typedef {import("./api.js").Grant} Grant */

/** @type {import("./filters.js").Field[]} */
const FIELDS = [
  { name: "q", title: "Search", hint: "Task, user, agent, path or day", wide: true },
  { name: "user", title: "User" },
  { name: "line", title: "Line" },
  {
    name: "status",
    title: "Status",
    choices: {
      "": "Live and past",
      active: "Active",
      expired: "Expired",
      revoked: "Revoked",
      refused: "Refused",
      all: "All, with refused",
    },
  },
  ...PERIOD,
];

/** @type {Record<string, import("./widgets.js").Tone>} */
const TONES = { active: "good", revoked: "bad", refused: "warn" };

export const statusBadge = (/** @type {{status: string}} */ { status }) =>
  badge(TONES[status] ?? "plain", status);

/** @param {Grant} grant */
function renewalNote({ renews, renewals, line }) {
  if (!renews || !line) return null;
  const text = renewals ? count(renewals, "renewal") : "a renewal";
  return aside(h("a", { href: href("grants", { line }) }, text));
}

export const GRANT_COLUMNS = ["Task", "Status", "Agent", "Scope", "Issued (UTC)"];

/** @param {Grant} grant @param {import("./api.js").Client} client */
export function grantCells(grant, client, namesTask = true) {
  const end = grant.revoked_at ?? grant.expires_at;
  return [
    namesTask ? grantLink({ ...grant, grant: grant.id }, client) : idLink(grant.id),
    [statusBadge(grant), end && aside(grant.status === "active" && "ends ", relative(end))],
    [label(grant.agent), aside(label(grant.audience))],
    grant.status === "refused" ? aside(label(grant.reason)) : scopeSummary(grant.allow),
    [moment(grant.created_at), renewalNote(grant)],
  ];
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export function grantsPage({ query, client }) {
  const filters = pick(FIELDS, query);
  const none = () =>
    Object.keys(filters).length > 0
      ? empty("No delegation matches", "Try a shorter search, or another status.")
      : empty("No delegations yet", "Make one with ", code("remit mint --task demo --read ."));
  // A search is about the past too, so it shows each renewal.
  const isSearch = filters.q || filters.line || filters.since || filters.until;
  const fold = !isSearch && (filters.status ?? "active") === "active" ? "true" : undefined;
  const respell = respeller("grants", filters, client);
  const list = pagedTable({
    list: "grants",
    columns: GRANT_COLUMNS,
    cells: (/** @type {Grant} */ grant) => grantCells(grant, client),
    none,
  });
  return [
    heading("Delegations", "The authority that agents hold now, and held before."),
    filterForm("grants", FIELDS, query, "Search"),
    periodProblem(filters) ??
      (async (signal) => {
        const { query, notes } = await respell(signal);
        const rows = await list({ ...query, fold }, signal);
        return [...notes, h("section", { class: "card", id: "grants" }, rows)];
      }),
  ];
}
