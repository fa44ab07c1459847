// A grant and the hops below it, each with what it was granted beside what it used.

import { code, h, joined, label, muted } from "./dom.js";
import { moment, now, number, plainTime, shortId } from "./format.js";
import { describeAction, outcome } from "./records.js";
import { revokeButton } from "./revoke.js";
import { grantRules, hopRules } from "./scope.js";
import { badge, notice } from "./widgets.js";

/** @typedef {import("./api.js").Use} Use */
/** @typedef {import("./api.js").Hop} Hop */
/** @typedef {import("./dom.js").Child} Child */

const USES_SHOWN = 6;

/** Deeper hops are no longer indented, which would leave them no room. Each names its parent. */
const DEPTH_MAX = 8;

/** @param {Use[]} uses */
const useList = (uses) =>
  h(
    "ul",
    { class: "uses" },
    uses.map((use) =>
      h(
        "li",
        {
          title: `Last at ${plainTime(use.last)} UTC`,
          "data-key": [use.action, use.target, use.use, use.verdict].join(),
        },
        h("span", {}, describeAction(use), use.count > 1 && muted(` ×${number(use.count)}`)),
        outcome(use),
      ),
    ),
  );

/** @param {import("./api.js").Detail} grant */
function explainNoUses(grant) {
  if (!grant.used_is_complete) return "Not listed here";
  return grant.awaited_hosts.length > 0 ? "None received so far" : "No receipts";
}

/** What the tree may lack. @param {import("./api.js").Detail} grant */
const gaps = ({ used_is_complete: isComplete, totals, awaited_hosts: awaited }) => [
  !isComplete &&
    notice(
      "warn",
      "Not every hop or use is listed",
      `In all, ${number(totals.allowed)} allowed and ${number(totals.denied)} denied. `,
      "The timeline has them all.",
    ),
  awaited.length > 0 &&
    notice(
      "info",
      "Receipts may be missing",
      "More may come from ",
      joined(awaited.map(label)),
      ".",
    ),
];

/**
 * Denials come first, so that they are the last to be folded away.
 * @param {Use[]} uses
 * @param {string} none
 */
function usage(uses, none) {
  if (uses.length === 0) return muted(none);
  const rank = (/** @type {Use} */ use) => (use.verdict === "allowed" ? 1 : 0);
  const sorted = uses.toSorted((a, b) => rank(a) - rank(b) || b.count - a.count);
  const rest = sorted.slice(USES_SHOWN);
  return [
    useList(sorted.slice(0, USES_SHOWN)),
    rest.length > 0 &&
      h("details", {}, h("summary", {}, `${number(rest.length)} more`), useList(rest)),
  ];
}

/** @param {Child} title @param {Child} granted @param {Child} used */
const node = (title, granted, used) =>
  h(
    "article",
    { class: "node" },
    h("header", {}, title),
    h("div", {}, h("h3", {}, "Granted"), granted),
    h("div", { class: "used" }, h("h3", {}, "Used"), used),
  );

/** @param {Hop} hop */
const hasExpired = ({ caveats }) =>
  caveats.some((caveat) => Date.parse(/^time-before (.*)$/.exec(caveat)?.[1] ?? "") <= now());

/** @param {import("./api.js").Detail} grant @param {import("./api.js").Client} client */
export function delegationTree(grant, client) {
  // A receipt or hop whose parent never arrived is shown under the grant, not dropped.
  const known = new Set(grant.hops.map((hop) => hop.prefix));
  const place = (/** @type {string | null | undefined} */ prefix) =>
    prefix && known.has(prefix) ? prefix : "";
  const children = Map.groupBy(grant.hops, (hop) => place(hop.parent));
  const uses = Map.groupBy(
    grant.used.filter((use) => use.action !== "exit" && use.action !== "close"),
    (use) => place(use.hop),
  );

  const usedBy = (/** @type {string} */ prefix) =>
    usage(uses.get(prefix) ?? [], explainNoUses(grant));

  /** @param {Hop} hop @param {Hop[]} above its ancestors */
  function hopState(hop, above) {
    if (hop.revoked_at) return badge("bad", "revoked");
    if (grant.status === "revoked" || above.some((other) => other.revoked_at))
      return badge("bad", "revoked above");
    if ([hop, ...above].some(hasExpired)) return badge("plain", "expired");
    // Revoking a hop of an expired grant still ends it under the renewals.
    return [
      grant.status === "expired" && badge("plain", "expired"),
      revokeButton(client, grant, hop),
    ];
  }

  /** @param {Hop} hop @param {Hop[]} above */
  function hopTitle(hop, above) {
    const parent = above.at(-1);
    return [
      h("strong", {}, label(hop.agent || "Unnamed holder")),
      muted(
        hop.agent && "its own claim · ",
        ["hop ", code(shortId(hop.id))],
        parent && [
          ` · level ${above.length + 1}, from `,
          label(parent.agent || shortId(parent.id)),
        ],
        [" · first seen ", moment(hop.time)],
      ),
      h("span", { class: "actions" }, hopState(hop, above)),
    ];
  }

  /** @param {Hop[]} above @returns {HTMLElement | undefined} */
  function branches(above) {
    const items = children
      .get(above.at(-1)?.prefix ?? "")
      ?.map((hop) =>
        h(
          "li",
          { "data-key": hop.prefix },
          node(hopTitle(hop, above), hopRules(hop.caveats), usedBy(hop.prefix)),
          branches([...above, hop]),
        ),
      );
    const style = above.length < DEPTH_MAX ? "branches" : "branches deep";
    return items && h("ul", { class: style }, items);
  }

  const title = [
    h("strong", {}, label(grant.agent || "The grant")),
    muted("sealed by the service"),
  ];
  return h(
    "div",
    { class: "tree" },
    gaps(grant),
    node(title, grantRules(grant), usedBy("")),
    branches([]),
  );
}
