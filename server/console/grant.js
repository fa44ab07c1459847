// One grant: its facts, its tree and what was done with it.

import { get } from "./api.js";
import { activityChart } from "./chart.js";
import { aside, code, h, label, muted } from "./dom.js";
import { count, moment, number } from "./format.js";
import { statusBadge } from "./grants.js";
import { hostTable } from "./hosts.js";
import { idLink, timeline } from "./records.js";
import { revokeButton } from "./revoke.js";
import { href } from "./route.js";
import { grantRules, provenBy, rule } from "./scope.js";
import { delegationTree } from "./tree.js";
import { card, empty, heading, load, notice, table } from "./widgets.js";

/** @typedef {import("./api.js").Detail} Detail */

/** @param {Detail} grant */
const facts = (grant) =>
  h(
    "dl",
    { class: "card facts" },
    rule("User", [
      h("a", { href: href("grants", { user: grant.user ?? "" }) }, label(grant.user)),
      grant.proof && grant.status !== "refused" && provenBy(grant.proof),
    ]),
    rule("Harness", [
      label(grant.client),
      grant.policy_version !== null && aside(`policy version ${grant.policy_version}`),
    ]),
    grant.approved_by &&
      rule(
        "Approved by",
        h("a", { href: href(`approvals/${grant.id}`) }, label(grant.approved_by)),
      ),
    grant.renews && rule("Renews", idLink(grant.renews)),
    grant.line_grants && rule("Line", code(grant.line ?? "")),
    rule("Audience", label(grant.audience)),
    rule("Issued (UTC)", moment(grant.created_at)),
    grant.expires_at && rule("Expiry (UTC)", moment(grant.expires_at)),
    grant.revoked_at && rule("Revoked (UTC)", moment(grant.revoked_at)),
    grant.changed.paths > 0 &&
      rule("Changed", [
        h(
          "a",
          { href: href("activity", { grant: grant.id, action: "write", verdict: "allowed" }) },
          `${grant.changed.is_complete ? "" : "at least "}${count(grant.changed.paths, "path")}`,
        ),
        grant.changed.guarded.length > 0 && aside(`${grant.changed.guarded.length} guarded`),
      ]),
    grant.request_reason && rule("Stated reason", label(grant.request_reason)),
  );

/** @param {Detail} grant */
const refusal = (grant) => [
  notice("warn", "No token was issued", label(grant.reason)),
  grant.allow &&
    card("asked", "What was asked for", h("div", { class: "tree" }, grantRules(grant))),
];

/**
 * The newest grant of its line, this one, and those under which something was done.
 * @param {Detail} grant
 */
function lineCard({ id, line, line_grants: all }) {
  if (!line || !all) return null;
  const shown = all.filter(
    (other, at) => at === 0 || other.id === id || other.allowed + other.denied + other.hops > 0,
  );
  const rows = shown.map((other) => [
    [idLink(other.id), other.id === id && aside("this one")],
    statusBadge(other),
    moment(other.created_at),
    ...[other.allowed, other.denied, other.hops].map(number),
  ]);
  return card(
    "line",
    "In this line",
    table(["Grant", "Status", "Issued (UTC)", "Allowed", "Denied", "Hops"], rows),
    h(
      "span",
      {},
      h("a", { href: href("grants", { line }) }, `All ${count(all.length, "grant")}`),
      " · ",
      h("a", { href: href("activity", { line }) }, "All records"),
    ),
  );
}

/** @param {Detail} grant @param {import("./route.js").View} view */
function history(grant, { client, signal }) {
  const until = Math.min(Date.now(), Date.parse(grant.expires_at ?? grant.created_at));
  const period = { grant: grant.id, since: Date.parse(grant.created_at), until };
  const none = empty("Nothing on record", "The log holds nothing about this grant.");
  const filter = h("a", { href: href("activity", { grant: grant.id }) }, "Filter");
  return [
    card(
      "tree",
      "Delegation tree",
      delegationTree(grant, client),
      muted("A hop appears once it is used"),
    ),
    lineCard(grant),
    card("chart", "Actions over time", activityChart(period, signal)),
    card(
      "timeline",
      "Timeline",
      timeline({ grant: grant.id }, { showsTask: false, none, signal }),
      filter,
    ),
    card("hosts", "Tool hosts", hostTable(grant.hosts)),
  ];
}

/** @param {import("./route.js").View} view */
export const grantPage = (view) =>
  load(async () => {
    /** @type {Detail} */
    const grant = await get(`/v1/grants/${encodeURIComponent(view.id)}`, {}, view.signal);
    return [
      heading(
        [label(grant.task), statusBadge(grant)],
        ["Grant ", code(grant.id)],
        revokeButton(view.client, grant),
      ),
      facts(grant),
      ...(grant.status === "refused" ? refusal(grant) : history(grant, view)),
    ];
  });
