// Log records as rows of a timeline.

import { may } from "./api.js";
import { aside, code, h, label, muted } from "./dom.js";
import { count, moment, shortId } from "./format.js";
import { pagedTable } from "./list.js";
import { grantHref, href, taskHref } from "./route.js";
import { badge } from "./widgets.js";

/** @typedef {import("./api.js").LogRecord} LogRecord */

/** How much a receipt proves. @type {Record<string, [import("./widgets.js").Tone, string]>} */
const OUTCOMES = {
  opened: ["good", "opened"],
  changed: ["good", "changed"],
  asked: ["plain", "dry run"],
  handed: ["plain", "handed on"],
  checked: ["info", "only checked"],
  ran: ["warn", "ran with access, not observed"],
};

/** @type {Record<string, [import("./widgets.js").Tone, string, string]>} */
const APPROVAL_STEPS = {
  ask: ["warn", "held", "Approval was asked for"],
  approve: ["good", "approved", "The request was approved"],
  refuse: ["bad", "refused", "The request was refused"],
  cancel: ["plain", "cancelled", "The request was cancelled"],
  expire: ["plain", "timed out", "The request was closed unanswered"],
  collect: ["plain", "collected", "The token was collected"],
};

/** @param {{verdict?: string, use?: string | null, action?: string, observed?: boolean}} receipt */
export function outcome({ verdict, use, action, observed }) {
  if (action === "exit") return badge("plain", verdict === "allowed" ? "ended" : "failed");
  if (verdict !== "allowed") return badge("bad", "denied");
  if (action === "close") return badge("plain", "closed");
  // Of a command, "ran" is a fact; only its use of files is not observed.
  if (use === "ran" && action !== "read" && action !== "write") return badge("good", "ran");
  if (use === "ran" && observed) return badge("info", "ran with access, reads not observed");
  return badge(...(OUTCOMES[use ?? ""] ?? ["good", "allowed"]));
}

/** @param {{action?: string, target?: string, operation?: string}} receipt */
export const describeAction = ({ action, target, operation = "open" }) =>
  h("span", {}, muted(`${operation === "open" ? action : operation} `), target && code(target));

/** @param {LogRecord} record */
export const details = (record) => [
  record.arguments && aside("with ", code(record.arguments)),
  record.inspected && aside("each request is checked"),
  record.credential && aside("with the credential ", label(record.credential)),
  (record.sent !== undefined || record.received !== undefined) &&
    aside(
      `${count(record.sent ?? 0, "byte")} sent, ${count(record.received ?? 0, "byte")} received`,
    ),
  record.reason && aside(label(record.reason)),
  record.exemption && aside("guarded: ", label(record.exemption)),
];

export const idLink = (/** @type {string} */ id) =>
  h("a", { href: grantHref(id) }, code(shortId(id)));

/** @param {LogRecord} record @returns {[HTMLElement, import("./dom.js").Child]} */
function describe(record) {
  const by = record.by && muted(" by ", label(record.by));
  switch (record.type) {
    case "receipt":
      return [
        outcome(record),
        [describeAction(record), record.status !== undefined && ` status ${record.status}`],
      ];
    case "grant":
      if (record.renews) return [badge("plain", "renewed"), ["Renews ", idLink(record.renews)]];
      return [badge("plain", "granted"), "A token was issued"];
    case "closure":
      return [badge("bad", "closed"), [count(record.lines ?? 0, "expired line"), " closed", by]];
    case "freeze": {
      const who = record.target === "all" ? "Everyone" : label(record.user);
      if (record.action === "thaw") return [badge("plain", "thawed"), [who, " was thawed", by]];
      return [badge("bad", "frozen"), [who, " was frozen", by]];
    }
    case "refusal":
      return [badge("bad", "refused"), "A token was asked for"];
    case "approval": {
      const [tone, word, sentence] = APPROVAL_STEPS[record.action ?? ""] ?? ["plain", "approval"];
      return [badge(tone, word), [sentence, by]];
    }
    case "hop":
      return [badge("plain", "delegated"), "A narrowed token was first seen"];
    case "revocation": {
      const what = record.hop_id ? `Hop ${shortId(record.hop_id)}` : "The grant";
      return [badge("bad", "revoked"), [what, " was revoked", by]];
    }
    default: {
      const version = record.action === "policy" && ` version ${record.client?.policy_version}`;
      return [badge("plain", record.type), [describeAction(record), version, by]];
    }
  }
}

/**
 * @param {{user?: string | null, task?: string | null}} owner
 * @param {import("./api.js").Client} client
 */
export const taskLink = (owner, client) =>
  may(client, "audit") && owner.task
    ? h("a", { class: "task", href: taskHref(owner) }, "whole task")
    : null;

/**
 * The user, and the way to all that the task did.
 * @param {{user?: string | null, task?: string | null}} owner
 * @param {import("./api.js").Client} client
 */
export function ownerNote(owner, client) {
  const link = taskLink(owner, client);
  return aside(label(owner.user), link && [" · ", link]);
}

/**
 * @param {{grant?: string, task?: string | null, user?: string | null, type?: string}} record
 * @param {import("./api.js").Client} client
 */
export function grantLink(record, client) {
  const { grant, task, type } = record;
  if (!grant) return task ? [label(task), ownerNote(record, client)] : muted("no grant");
  const target = type === "approval" ? href(`approvals/${grant}`) : grantHref(grant);
  return [h("a", { href: target }, label(task || shortId(grant))), ownerNote(record, client)];
}

/**
 * Ask it for `order: "desc"`. A grant's own timeline needs no column for the task.
 * @param {import("./api.js").Client} client
 * @param {{showsTask: boolean, none: () => HTMLElement}} options
 */
export const timeline = (client, { showsTask, none }) =>
  pagedTable({
    list: "records",
    none,
    columns: ["Time (UTC)", "Outcome", "What", "Agent", "Host", ...(showsTask ? ["Task"] : [])],
    cells(/** @type {LogRecord} */ record) {
      const [result, what] = describe(record);
      return [
        moment(record.time),
        result,
        [h("div", {}, what), ...details(record)],
        label(record.agent),
        label(record.host),
        ...(showsTask ? [grantLink(record, client)] : []),
      ];
    },
  });
