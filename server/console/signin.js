import { call } from "./api.js";
import { code, fill, h } from "./dom.js";
import { forgetSession, storedKey, storeKey } from "./session.js";
import { messageOf, notice } from "./widgets.js";

/** The roles that may sign in. @type {Record<string, string>} */
export const POWERS = {
  admin: "may approve and revoke",
  approver: "may approve",
  auditor: "read only",
};

export const brand = () =>
  h("div", { class: "brand" }, h("img", { src: "/console/logo.svg", alt: "" }), "Remit");

/** Keeps the key only if it may use the console. @param {string} key */
async function signIn(key) {
  if (!/^[!-~]+$/.test(key)) throw new Error("That is not an API key.");
  const client = await call("/v1/whoami", {}, { Authorization: `Bearer ${key}` });
  if (!(client.role in POWERS)) {
    throw new Error(
      `This key's role is ${client.role}. The console needs an approver, an auditor or an admin.`,
    );
  }
  storeKey(key);
  return client;
}

/** @param {(client: import("./api.js").Client) => void} enter @param {string} [problem] */
export function showSignIn(enter, problem) {
  // The field has no name, so no submission could put the key in a URL.
  const key = h("input", { id: "key", type: "password", required: true, autocomplete: "off" });
  const failure = h("div");
  const fail = (/** @type {string} */ text) => fill(failure, notice("bad", "Not signed in", text));
  const form = h(
    "form",
    { class: "card" },
    brand(),
    h("h1", {}, "Sign in"),
    h("label", {}, "An approver's, auditor's or admin's API key", key),
    failure,
    h("button", { class: "primary" }, "Sign in"),
    h(
      "p",
      { class: "aside" },
      "The first admin key is ",
      code("keys/admin.key"),
      " in Remit's home. It is kept in this tab only.",
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(key.value.trim()).then(enter, (error) => fail(messageOf(error)));
  });
  if (problem) fail(problem);
  document.title = "Sign in · Remit";
  fill(document.body, h("main", { class: "signin" }, form));
  key.focus();
}

/** At a page's load. @param {(client: import("./api.js").Client) => void} enter */
export function resumeSession(enter) {
  const key = storedKey();
  if (key === null) return showSignIn(enter);
  signIn(key).then(enter, (error) => {
    forgetSession();
    showSignIn(enter, messageOf(error));
  });
}
