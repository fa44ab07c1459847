// One grant: its facts, its tree and what was done with it.

import { get, may } from "./api.js";
import { activityChart } from "./chart.js";
import { aside, code, h, label, muted } from "./dom.js";
import { count, moment, now, number } from "./format.js";
import { statusBadge } from "./grants.js";
import { hostTable } from "./hosts.js";
import { idLink, timeline } from "./records.js";
import { revokeButton } from "./revoke.js";
import { href, taskHref } from "./route.js";
import { grantRules, provenBy, rule } from "./scope.js";
import { delegationTree } from "./tree.js";
import { card, empty, heading, notice, table } from "./widgets.js";

/** @typedef {import("./api.js").Detail} Detail */

/** @param {boolean} isAllowed @param {string} target @param {Node | string} text */
const linkIf = (isAllowed, target, text) => (isAllowed ? h("a", { href: target }, text) : text);

/** @param {Detail} grant @param {boolean} readsLog */
const facts = (grant, readsLog) =>
  h(
    "dl",
    { class: "card facts" },
    rule("User", [
      h("a", { href: href("grants", { user: grant.user ?? "" }) }, label(grant.user)),
      grant.proof && grant.status !== "refused" && provenBy(grant.proof),
    ]),
    rule("Harness", [
      linkIf(readsLog, href(`clients/${encodeURIComponent(grant.client)}`), label(grant.client)),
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
        linkIf(
          readsLog,
          href("activity", { grant: grant.id, action: "write", verdict: "allowed" }),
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
 * @param {boolean} readsLog
 */
function lineCard({ id, line, line_grants: all }, readsLog) {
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
    table(
      ["Grant", "Status", "Issued (UTC)", "Allowed", "Denied", "Hops"],
      rows,
      shown.map((other) => other.id),
    ),
    h(
      "span",
      {},
      h("a", { href: href("grants", { line }) }, `All ${count(all.length, "grant")}`),
      readsLog && [" · ", h("a", { href: href("activity", { line }) }, "All records")],
    ),
  );
}

/** @param {Detail} grant @param {ReturnType<typeof timeline>} log @param {AbortSignal} signal */
async function records({ id, created_at, expires_at }, log, signal) {
  const until = Math.min(now(), Date.parse(expires_at ?? created_at));
  // All its receipts count, even from a host whose clock is behind.
  const [chart, rows] = await Promise.all([
    activityChart({ grant: id }, { since: Date.parse(created_at), until }, signal),
    log({ grant: id, order: "desc" }, signal),
  ]);
  const filter = h("a", { href: href("activity", { grant: id }) }, "Filter");
  return [card("chart", "Actions over time", chart), card("timeline", "Timeline", rows, filter)];
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export function grantPage({ id, client }) {
  const readsLog = may(client, "audit");
  const none = () => empty("Nothing on record", "The log holds nothing about this grant.");
  const log = timeline(client, { showsTask: false, none });
  return [
    async (signal) => {
      /** @type {Detail} */
      const grant = await get(`/v1/grants/${encodeURIComponent(id)}`, {}, signal);
      const actions = h(
        "div",
        { class: "actions" },
        readsLog && grant.task && h("a", { class: "button", href: taskHref(grant) }, "Whole task"),
        revokeButton(client, grant),
      );
      const top = [
        heading([label(grant.task), statusBadge(grant)], ["Grant ", code(grant.id)], actions),
        facts(grant, readsLog),
      ];
      if (grant.status === "refused") return [...top, ...refusal(grant)];
      const hint = muted("A hop appears once it is used");
      return [
        ...top,
        card("tree", "Delegation tree", delegationTree(grant, client), hint),
        lineCard(grant, readsLog),
        ...(readsLog ? await records(grant, log, signal) : []),
        card("hosts", "Tool hosts", hostTable(grant.hosts)),
      ];
    },
  ];
}
