// What cannot be undone is confirmed first, with a reason for the log.

import { ApiError } from "./api.js";
import { button, fill, h } from "./dom.js";
import { refresh } from "./route.js";
import { messageOf, notice } from "./widgets.js";

/** @typedef {import("./dom.js").Child} Child */

/** Only a refusal by the service shows that nothing changed. @param {unknown} error */
const isUncertain = (error) =>
  error instanceof ApiError && (error.status < 400 || error.status >= 500);

/**
 * Calls `send` with the reason, which is asked for if there is a `reasonFor`, and updates the page.
 * @param {{title: string, subject: Child, effect: Child, warning?: Child, verb: string,
 *   style: string, reasonFor?: string, failed: string,
 *   send: (reason: string | undefined) => Promise<unknown>}} question
 */
export function confirmChange({ title, subject, effect, warning, verb, style, ...request }) {
  const reason = h("input", { name: "reason", autocomplete: "off", autofocus: true });
  const failure = h("div");
  const submit = h("button", { class: style }, verb);
  const cancel = button("Cancel", () => dialog.close());
  const form = h(
    "form",
    {},
    h("h2", { id: "confirm-title" }, title),
    h("div", { class: "subject" }, subject),
    h("p", {}, effect),
    warning,
    request.reasonFor && h("label", {}, `Reason, for ${request.reasonFor} (optional)`, reason),
    failure,
    h("footer", {}, cancel, submit),
  );
  const dialog = h("dialog", { "aria-labelledby": "confirm-title" }, form);
  dialog.onclose = () => dialog.remove();
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    // What was sent cannot be called back.
    fill(cancel, "Close");
    fill(failure);
    try {
      await request.send(reason.value || undefined);
      dialog.close();
      refresh();
    } catch (error) {
      const doubt = "The request may have gone through. It is safe to send it again.";
      const words = [h("p", {}, messageOf(error)), isUncertain(error) && h("p", {}, doubt)];
      fill(failure, notice("bad", request.failed, words));
      submit.disabled = false;
      // A failure must be seen, even by a reader who did not wait for it.
      if (!dialog.open && document.querySelector("nav")) open();
    }
  };
  function open() {
    document.body.append(dialog);
    dialog.showModal();
  }
  open();
}
