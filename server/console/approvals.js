// The requests that wait for a person, above those that were closed.

import { collect, get } from "./api.js";
import { approvalBadge, approvalCard, approvalLink } from "./approval.js";
import { aside, button, code, h, label } from "./dom.js";
import { moment } from "./format.js";
import { pagedTable } from "./list.js";
import { ownerNote } from "./records.js";
import { refresh } from "./route.js";
import { scopeSummary } from "./scope.js";
import { card, empty, heading } from "./widgets.js";

/** @typedef {import("./api.js").Approval} Approval */
/** @typedef {import("./api.js").Client} Client */
/** @typedef {import("./route.js").View} View */

/** So many closed requests may keep their place before the oldest gives it up. */
const CLOSED_MAX = 50;

/** @param {string} id @param {AbortSignal} signal @returns {Promise<Approval>} */
const fetchApproval = (id, signal) => get(`/v1/approvals/${encodeURIComponent(id)}`, {}, signal);

/**
 * A new request joins at the end, and one that is closed elsewhere keeps its place, so no button
 * ever moves to where another was.
 * @param {Client} client
 * @returns {import("./live.js").Producer}
 */
function queue(client) {
  /** @type {Map<string, Approval>} */
  const shown = new Map();
  const closed = () => [...shown.values()].filter(({ status }) => status !== "pending");
  function clear() {
    for (const { id } of closed()) shown.delete(id);
    refresh();
  }

  /** @param {Approval[]} waiting @param {AbortSignal} signal */
  async function settle(waiting, signal) {
    const ids = new Set(waiting.map(({ id }) => id));
    // An approved request may yet be collected, or lose its grant.
    const open = [...shown.values()].filter(
      ({ id, status, grant_status }) =>
        !ids.has(id) && (status === "pending" || grant_status === "active"),
    );
    if (open.length === 0) return;
    const { items } = await collect(
      "approvals",
      { status: "closed" },
      shown.size + CLOSED_MAX,
      signal,
    );
    for (const { id, status } of open) {
      let found = items.find((item) => item.id === id);
      if (status === "pending") found ??= await fetchApproval(id, signal);
      if (found && shown.has(id)) shown.set(id, found);
    }
  }

  return async (signal) => {
    const { items } = await collect("approvals", {}, Infinity, signal);
    await settle(items, signal);
    signal.throwIfAborted();
    for (const approval of items.reverse()) shown.set(approval.id, approval);
    for (const { id } of closed().slice(0, -CLOSED_MAX)) shown.delete(id);
    const hint = ["A request that overlaps a policy's ", code("approve"), " shows here."];
    return [
      ...[...shown.values()].map((each) => approvalCard(each, client, () => shown.delete(each.id))),
      closed().length > 0 && button("Clear the closed requests above", clear, "more"),
      items.length === 0 && h("section", { class: "card" }, empty("Nothing waits", hint)),
    ];
  };
}

/** @param {Client} client */
const closedTable = (client) =>
  pagedTable({
    list: "approvals",
    none: () => empty("None yet", "Answered, cancelled and timed-out requests show here."),
    columns: ["Task", "Outcome", "By", "Scope", "Asked (UTC)"],
    cells: (/** @type {Approval} */ approval) => [
      [approvalLink(approval), ownerNote(approval, client)],
      approvalBadge(approval),
      [
        label(approval.decided_by),
        approval.decision_reason && aside(label(approval.decision_reason)),
      ],
      scopeSummary(approval.allow),
      moment(approval.created_at),
    ],
  });

/** @param {View} view @returns {import("./visit.js").Page} */
export function approvalsPage({ client }) {
  const closed = closedTable(client);
  return [
    heading("Approvals", "Requests that a policy holds until a person answers, oldest first."),
    queue(client),
    async (signal) => card("closed", "Closed", await closed({ status: "closed" }, signal)),
  ];
}

/** @param {View} view @returns {import("./visit.js").Page} */
export const approvalPage = ({ id, client }) => [
  heading("Request for approval", "Nothing is issued unless a person approves."),
  async (signal) => approvalCard(await fetchApproval(id, signal), client),
];
