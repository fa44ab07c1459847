// One request that needs a person: all that is asked, for whom and why, and the answer.

import { may, post } from "./api.js";
import { confirmChange } from "./confirm.js";
import { aside, button, code, h, label, muted } from "./dom.js";
import { duration, moment, relative, shortId } from "./format.js";
import { taskLink } from "./records.js";
import { grantHref, href } from "./route.js";
import { grantRules, provenBy, rule } from "./scope.js";
import { badge, notice } from "./widgets.js";

/** @typedef {import("./api.js").Approval} Approval */
/** @typedef {import("./api.js").Client} Client */

/** @type {Record<string, import("./widgets.js").Tone>} */
const TONES = { pending: "warn", approved: "good", collected: "good", refused: "bad" };

/** @param {Approval} approval */
export const approvalBadge = ({ status, grant_status }) => [
  badge(TONES[status] ?? "plain", status === "expired" ? "timed out" : status),
  grant_status === "revoked" && badge("bad", "grant revoked"),
  grant_status === "expired" && badge("plain", "grant expired"),
];

export const approvalLink = (/** @type {Approval} */ { id, task }) =>
  h("a", { href: href(`approvals/${id}`) }, label(task));

/** @param {Approval} approval @param {boolean} approves @param {() => void} answered */
const confirmAnswer = (approval, approves, answered) =>
  confirmChange({
    title: approves ? "Approve this request?" : "Refuse this request?",
    subject: [
      h("strong", {}, label(approval.task)),
      " for ",
      label(approval.user),
      aside("Request ", code(shortId(approval.id))),
    ],
    effect: approves
      ? `The harness gets all that it asked for, not only what was held, for ${duration(approval.ttl)} from now.`
      : "No token is issued. The harness is told, and may ask again.",
    verb: approves ? "Approve" : "Refuse",
    style: approves ? "primary" : "danger solid",
    reasonFor: approves ? "the log" : "the requester and the log",
    failed: "The answer was not confirmed",
    send: (reason) =>
      post(`/v1/approvals/${approval.id}`, {
        decision: approves ? "approve" : "refuse",
        reason,
      }).then(answered),
  });

/** @param {Approval} approval */
const facts = (approval) =>
  h(
    "dl",
    { class: "facts" },
    rule("User", [label(approval.user), provenBy(approval.proof)]),
    rule("Agent", label(approval.agent)),
    rule("Harness", [label(approval.client), aside(`policy version ${approval.policy_version}`)]),
    rule("Audience", label(approval.audience)),
    approval.renews && rule("Renews", code(approval.renews)),
    rule("Lasts", [duration(approval.ttl), aside("from approval")]),
    rule("Asked (UTC)", [moment(approval.created_at), aside(relative(approval.created_at))]),
  );

/** @param {Approval} approval */
const grounds = ({ held, reason }) =>
  h(
    "div",
    { class: "used" },
    h("h3", {}, "Why the policy holds it"),
    h(
      "ul",
      { class: "held" },
      held.map(({ asked, approve }) =>
        h("li", {}, code(asked), muted(" overlaps "), code(approve)),
      ),
    ),
    h("h3", {}, "The requester's reason, unchecked"),
    reason ? h("p", { class: "subject" }, label(reason)) : muted("None was given"),
  );

/** @param {Approval} approval @param {Client} client */
function outcome(approval, client) {
  const { status, decided_at, decided_by, decision_reason, collected_at } = approval;
  const wasApproved = status === "approved" || status === "collected";
  if (status === "expired" || !decided_at) {
    const ends = status === "expired" ? "Timed out" : "Times out";
    return muted(`${ends} ${relative(approval.deadline)}`);
  }
  return h(
    "div",
    {},
    `${wasApproved ? "Approved" : status === "refused" ? "Refused" : "Cancelled"} by `,
    label(decided_by),
    " at ",
    moment(decided_at),
    decision_reason && [": ", label(decision_reason)],
    wasApproved &&
      aside(
        collected_at ? ["Collected at ", moment(collected_at)] : "Not collected",
        may(client, "list") && [" · ", h("a", { href: grantHref(approval.id) }, "The grant")],
      ),
  );
}

/** @param {Approval} approval @param {Client} client @param {() => void} answered */
function answers(approval, client, answered) {
  if (approval.status !== "pending") return null;
  const isOwn = client.user === approval.user;
  const why = isOwn && muted("This request is your own, so someone else must approve it.");
  if (!may(client, "answer")) return why;
  return [
    why,
    button("Refuse", () => confirmAnswer(approval, false, answered), "danger"),
    !isOwn && button("Approve", () => confirmAnswer(approval, true, answered), "primary"),
  ];
}

/** @param {Approval} approval @param {Client} client */
export function approvalCard(approval, client, answered = () => {}) {
  const task = taskLink(approval, client);
  return h(
    "section",
    { class: "card request", "data-key": approval.id },
    h(
      "header",
      {},
      h("h2", {}, approvalLink(approval), approvalBadge(approval)),
      muted(code(approval.id), task && [" · ", task]),
    ),
    facts(approval),
    h(
      "div",
      { class: "node" },
      h("div", {}, h("h3", {}, "What is asked for"), grantRules(approval)),
      grounds(approval),
    ),
    approval.warnings.map((warning) => notice("warn", "Warning", label(warning))),
    h("footer", {}, outcome(approval, client), answers(approval, client, answered)),
  );
}
