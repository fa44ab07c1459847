// Revocation cannot be undone, so it is confirmed first.

import { post } from "./api.js";
import { button, code, fill, h, label } from "./dom.js";
import { shortId } from "./format.js";
import { refresh } from "./route.js";
import { messageOf, notice } from "./widgets.js";

/** @param {import("./api.js").Grant} grant @param {import("./api.js").Hop} [hop] */
function confirmRevocation(grant, hop) {
  const reason = h("input", { name: "reason", autocomplete: "off", autofocus: true });
  const failure = h("div");
  const submit = h("button", { class: "danger solid" }, "Revoke");
  const form = h(
    "form",
    {},
    h("h2", { id: "revoke-title" }, hop ? "Revoke this hop?" : "Revoke this grant?"),
    h(
      "p",
      { class: "subject" },
      hop && ["Hop ", code(shortId(hop.id)), " (", label(hop.agent || "unnamed"), ") of "],
      h("strong", {}, label(grant.task)),
      " for ",
      label(grant.user),
    ),
    h(
      "p",
      {},
      "Its token and all that were made from it stop working, and their sandboxed commands are ended. ",
      hop && "Its parent and siblings keep working. ",
      "This cannot be undone.",
    ),
    h("label", {}, "Reason, for the log (optional)", reason),
    failure,
    h(
      "footer",
      {},
      button("Cancel", () => dialog.close()),
      submit,
    ),
  );
  const dialog = h("dialog", { "aria-labelledby": "revoke-title" }, form);
  dialog.addEventListener("close", () => dialog.remove());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await post("/v1/revocations", {
        grant: grant.id,
        hop: hop?.id,
        reason: reason.value || undefined,
      });
      dialog.close();
      refresh();
    } catch (error) {
      fill(failure, notice("bad", "The revocation was not confirmed", messageOf(error)));
      submit.disabled = false;
    }
  });
  // Inside the page, so that it goes when the page does.
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}

/**
 * @param {import("./api.js").Client} client
 * @param {import("./api.js").Grant} grant
 * @param {import("./api.js").Hop} [hop]
 */
export const revokeButton = (client, grant, hop) =>
  client.role === "admin" &&
  grant.status === "active" &&
  button(
    hop ? "Revoke hop" : "Revoke grant",
    () => confirmRevocation(grant, hop),
    hop ? "danger small" : "danger",
  );
