// The requests that wait for a person, above those that were closed.

import { collect, get } from "./api.js";
import { approvalBadge, approvalCard, approvalLink } from "./approval.js";
import { aside, button, code, h, label } from "./dom.js";
import { moment } from "./format.js";
import { refresh } from "./route.js";
import { scopeSummary } from "./scope.js";
import { card, empty, heading, load, pagedTable } from "./widgets.js";

/** @typedef {import("./route.js").View} View */

/** @param {View} view */
async function waiting({ client, signal }) {
  const { items } = await collect("approvals", {}, Infinity, signal);
  if (items.length > 0) return items.reverse().map((each) => approvalCard(each, client));
  const none = empty(
    "Nothing waits",
    "A request that overlaps a policy's ",
    code("approve"),
    " shows here.",
  );
  return h("section", { class: "card" }, none);
}

/** @param {View} view */
const closed = ({ signal }) =>
  pagedTable({
    list: "approvals",
    query: { status: "closed" },
    signal,
    none: empty("None yet", "Answered, cancelled and timed-out requests show here."),
    columns: ["Task", "Outcome", "By", "Scope", "Asked (UTC)"],
    cells: (/** @type {import("./api.js").Approval} */ approval) => [
      [approvalLink(approval), aside(label(approval.user))],
      approvalBadge(approval),
      [
        label(approval.decided_by),
        approval.decision_reason && aside(label(approval.decision_reason)),
      ],
      scopeSummary(approval.allow),
      moment(approval.created_at),
    ],
  });

/** @param {View} view */
export const approvalsPage = (view) => [
  heading(
    "Approvals",
    "Requests that a policy holds until a person answers, oldest first.",
    button("Refresh", refresh),
  ),
  load(() => waiting(view)),
  card("closed", "Closed", closed(view)),
];

/** @param {View} view */
export const approvalPage = ({ id, client, signal }) => [
  heading("Request for approval", "Nothing is issued unless a person approves."),
  load(async () =>
    approvalCard(await get(`/v1/approvals/${encodeURIComponent(id)}`, {}, signal), client),
  ),
];
