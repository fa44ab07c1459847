// Revocation cannot be undone, so it is confirmed first.

import { confirmChange } from "./confirm.js";
import { button, code, h, label } from "./dom.js";
import { shortId } from "./format.js";

/** @param {import("./api.js").Grant} grant @param {import("./api.js").Hop} [hop] */
const confirmRevocation = (grant, hop) =>
  confirmChange({
    title: hop ? "Revoke this hop?" : "Revoke this grant?",
    subject: [
      ...(hop ? ["Hop ", code(shortId(hop.id)), " (", label(hop.agent || "unnamed"), ") of "] : []),
      h("strong", {}, label(grant.task)),
      " for ",
      label(grant.user),
    ],
    effect: [
      "Its token and all that were made from it stop working, and their sandboxed commands are ended. ",
      hop ? "Its parent and siblings keep working. " : "Its renewals end too, and none follows. ",
      "This cannot be undone.",
    ],
    verb: "Revoke",
    style: "danger solid",
    reasonFor: "the log",
    failed: "The revocation was not confirmed",
    path: "/v1/revocations",
    body: { grant: grant.id, hop: hop?.id },
  });

/**
 * @param {import("./api.js").Client} client
 * @param {import("./api.js").Detail} grant
 * @param {import("./api.js").Hop} [hop]
 */
export const revokeButton = (client, grant, hop) =>
  client.role === "admin" &&
  (grant.line_grants?.every(({ status }) => status !== "revoked") ?? grant.status === "active") &&
  button(
    hop ? "Revoke hop" : "Revoke grant",
    () => confirmRevocation(grant, hop),
    hop ? "danger small" : "danger",
  );
