// What cannot be undone is confirmed first, with a reason for the log.

import { post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { refresh } from "./route.js";
import { messageOf, notice } from "./widgets.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * Posts `body` and the reason to `path`, and then draws the page again.
 * @param {{title: string, subject: Child, effect: Child, verb: string, style: string,
 *   reasonFor: string, failed: string, path: string, body: object}} question
 */
export function confirmChange({ title, subject, effect, verb, style, ...request }) {
  const reason = h("input", { name: "reason", autocomplete: "off", autofocus: true });
  const failure = h("div");
  const submit = h("button", { class: style }, verb);
  const form = h(
    "form",
    {},
    h("h2", { id: "confirm-title" }, title),
    h("div", { class: "subject" }, subject),
    h("p", {}, effect),
    h("label", {}, `Reason, for ${request.reasonFor} (optional)`, reason),
    failure,
    h(
      "footer",
      {},
      button("Cancel", () => dialog.close()),
      submit,
    ),
  );
  const dialog = h("dialog", { "aria-labelledby": "confirm-title" }, form);
  dialog.addEventListener("close", () => dialog.remove());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await post(request.path, { ...request.body, reason: reason.value || undefined });
      dialog.close();
      refresh();
    } catch (error) {
      fill(failure, notice("bad", request.failed, messageOf(error)));
      submit.disabled = false;
    }
  });
  // Inside the page, so that it goes when the page does.
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}
