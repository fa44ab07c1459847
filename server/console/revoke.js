// Revocation cannot be undone, so it is confirmed first.

import { may, post } from "./api.js";
import { confirmChange } from "./confirm.js";
import { button, code, h, label } from "./dom.js";
import { shortId } from "./format.js";
import { silenceWarning } from "./hosts.js";

/** @param {import("./api.js").Detail} grant @param {import("./api.js").Hop} [hop] */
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
    warning: silenceWarning(grant.hosts),
    verb: "Revoke",
    style: "danger solid",
    reasonFor: "the log",
    failed: "The revocation was not confirmed",
    send: (reason) => post("/v1/revocations", { grant: grant.id, hop: hop?.id, reason }),
  });

/**
 * @param {import("./api.js").Client} client
 * @param {import("./api.js").Detail} grant
 * @param {import("./api.js").Hop} [hop]
 */
export const revokeButton = (client, grant, hop) =>
  may(client, "revoke") &&
  (grant.line_grants?.every(({ status }) => status !== "revoked") ?? grant.status === "active") &&
  button(
    hop ? "Revoke hop" : "Revoke grant",
    () => confirmRevocation(grant, hop),
    hop ? "danger small" : "danger",
  );
