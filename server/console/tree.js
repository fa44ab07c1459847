// A grant and the hops below it, each with what it was granted beside what it used.

import { append, code, h, label, muted } from "./dom.js";
import { moment, number, plainTime, shortId } from "./format.js";
import { deed, outcome } from "./records.js";
import { revokeButton } from "./revoke.js";
import { grantRules, hopRules } from "./scope.js";
import { badge, notice } from "./widgets.js";

/** @typedef {import("./api.js").Use} Use */
/** @typedef {import("./api.js").Hop} Hop */
/** @typedef {import("./dom.js").Child} Child */

const USES_SHOWN = 6;

/** Deeper hops are no longer indented, which would leave them no room. */
const DEPTH_MAX = 6;

/** @param {Use[]} uses */
const useList = (uses) =>
  h(
    "ul",
    { class: "uses" },
    uses.map((use) =>
      h(
        "li",
        { title: `Last at ${plainTime(use.last)} UTC` },
        h("span", {}, deed(use), use.count > 1 && muted(` ×${number(use.count)}`)),
        outcome(use),
      ),
    ),
  );

/** Denials come first, so that they are the last to be folded away. @param {Use[]} uses */
function usage(uses) {
  if (uses.length === 0) return muted("No receipts");
  const rank = (/** @type {Use} */ use) => (use.verdict === "allowed" ? 1 : 0);
  const sorted = uses.toSorted((a, b) => rank(a) - rank(b) || b.count - a.count);
  const rest = sorted.slice(USES_SHOWN);
  return [
    useList(sorted.slice(0, USES_SHOWN)),
    rest.length > 0 &&
      h("details", {}, h("summary", {}, `${number(rest.length)} more`), useList(rest)),
  ];
}

/** @param {Child} title @param {Child} granted @param {Use[]} uses */
const node = (title, granted, uses) =>
  h(
    "article",
    { class: "node" },
    h("header", {}, title),
    h("div", {}, h("h3", {}, "Granted"), granted),
    h("div", { class: "used" }, h("h3", {}, "Used"), usage(uses)),
  );

/** @param {import("./api.js").Detail} grant @param {import("./api.js").Client} client */
export function delegationTree(grant, client) {
  // A receipt or hop whose parent never arrived is shown under the grant, not dropped.
  const known = new Set(grant.hops.map((hop) => hop.prefix));
  const place = (/** @type {string | null | undefined} */ prefix) =>
    prefix && known.has(prefix) ? prefix : "";
  const children = Map.groupBy(grant.hops, (hop) => place(hop.parent));
  const uses = Map.groupBy(
    grant.used.filter((use) => use.action !== "exit"),
    (use) => place(use.hop),
  );

  /** @param {Hop} hop @param {boolean} isCutOff */
  function hopTitle(hop, isCutOff) {
    const title = [
      h("strong", {}, label(hop.agent || "Unnamed holder")),
      muted(
        hop.agent && "its own claim · ",
        "hop ",
        code(shortId(hop.id)),
        " · first seen ",
        moment(hop.time),
      ),
    ];
    if (hop.revoked_at) return [...title, badge("bad", "revoked")];
    return [...title, isCutOff ? badge("bad", "revoked above") : revokeButton(client, grant, hop)];
  }

  /** @param {string} prefix @param {boolean} isCutOff @param {number} depth @returns {Child} */
  function branches(prefix, isCutOff, depth) {
    const items = children
      .get(prefix)
      ?.map((hop) =>
        h(
          "li",
          {},
          node(hopTitle(hop, isCutOff), hopRules(hop.caveats), uses.get(hop.prefix) ?? []),
          branches(hop.prefix, isCutOff || Boolean(hop.revoked_at), depth + 1),
        ),
      );
    return items && h("ul", { class: depth < DEPTH_MAX ? "branches" : "branches deep" }, items);
  }

  const title = [
    h("strong", {}, label(grant.agent || "The grant")),
    muted("sealed by the service"),
  ];
  const tree = h("div", { class: "tree" });
  if (!grant.used_is_complete) {
    append(tree, notice("warn", "Not every hop or use is listed", "The timeline has them all."));
  }
  append(
    tree,
    node(title, grantRules(grant), uses.get("") ?? []),
    branches("", grant.status === "revoked", 0),
  );
  return tree;
}
