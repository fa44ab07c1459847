// The pages before the console: signing in, choosing a client, and waiting for the service.

import { ApiError, call } from "./api.js";
import { aside, button, code, fill, h, label } from "./dom.js";
import { beginLogin, finishLogin } from "./oauth.js";
import {
  forgetSession,
  sessionHeaders,
  storedLogin,
  storedProof,
  storeKey,
  storeLogin,
} from "./session.js";
import { messageOf, notice } from "./widgets.js";

/**
 * @typedef {import("./api.js").Client} Client
 * @typedef {(client: Client) => void} Enter
 */

const RETRY_MS = 2000;

/** The roles that may sign in. @type {Record<string, string>} */
export const POWERS = {
  admin: "may approve and revoke",
  approver: "may approve",
  auditor: "read only",
  harness: "own grants only",
};

/** Whether this page has had a person signed in, whom the provider may still remember. */
let hadLogin = false;

export const brand = () =>
  h("div", { class: "brand" }, h("img", { src: "/console/logo.svg", alt: "" }), "Remit");

/** @param {string} title @param {import("./dom.js").Child[]} children */
function showCard(title, ...children) {
  const form = h("form", { class: "card" }, brand(), h("h1", {}, title), ...children);
  document.title = `${title} · Remit`;
  fill(document.body, h("main", { class: "signin" }, form));
  return form;
}

/** A harness's key is a program's, and may be shared. @param {Client} client */
function checkRole({ role, user }) {
  if (role in POWERS && (role !== "harness" || user)) return;
  const whose = user ? "Your" : "This key's";
  const needed = "The console needs an approver, an auditor or an admin.";
  throw new ApiError(`${whose} role is ${role}. ${needed}`, 403);
}

/** Keeps the key only if it may use the console. @param {string} key */
async function signInWithKey(key) {
  if (!/^[!-~]+$/.test(key)) throw new Error("That is not an API key.");
  const client = await call("/v1/whoami", {}, { Authorization: `Bearer ${key}` });
  checkRole(client);
  storeKey(key);
  hadLogin = false;
  return client;
}

/** @param {boolean} asksAgain @param {(text: string) => void} fail */
async function providerButtons(asksAgain, fail) {
  /** @type {{providers: import("./oauth.js").Provider[]}} */
  const { providers } = await call("/v1/login", {}, {});
  return providers.map((provider) => {
    const { host } = new URL(provider.issuer);
    const hasTwin = providers.some((it) => it !== provider && new URL(it.issuer).host === host);
    const begin = () => beginLogin(provider, asksAgain).catch((error) => fail(messageOf(error)));
    const name = hasTwin ? `${provider.issuer} (${provider.client_id})` : host;
    return button(`Sign in with ${name}`, begin, "primary");
  });
}

/**
 * @param {Enter} enter
 * @param {string} [problem]
 * @param {boolean} [asksAgain] after a sign-out or a refusal, so that another person can sign in
 */
export function showSignIn(enter, problem, asksAgain = hadLogin && !problem) {
  // The field has no name, so no submission could put the key in a URL.
  const key = h("input", { id: "key", type: "password", required: true, autocomplete: "off" });
  const field = h("label", {}, "An approver's, auditor's or admin's API key", key);
  const submit = h("button", { class: "primary" }, "Sign in");
  const providers = h("div", { "aria-busy": "true" });
  const failure = h("div");
  const fail = (/** @type {string} */ text) => fill(failure, notice("bad", "Not signed in", text));
  const hint = h(
    "p",
    { class: "aside" },
    "The first admin key is ",
    code("keys/admin.key"),
    " in Remit's home. It is kept in this tab only.",
  );
  const form = showCard("Sign in", failure, providers, field, submit, hint);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    signInWithKey(key.value.trim()).then(enter, (error) => fail(messageOf(error)));
  });
  if (problem) fail(problem);
  key.focus();
  providerButtons(asksAgain, fail).then(
    (buttons) => {
      submit.classList.toggle("primary", buttons.length === 0);
      providers.replaceWith(...buttons);
    },
    (error) => providers.replaceWith(aside(`Providers are not listed. ${messageOf(error)}`)),
  );
}

/** @param {Enter} enter */
function signOutButton(enter) {
  return button("Sign out", () => {
    forgetSession();
    showSignIn(enter);
  });
}

/** @param {Enter} enter @param {Client[]} clients */
function chooseClient(enter, clients) {
  const choose = (/** @type {string} */ client) => {
    const login = storedLogin();
    if (login) storeLogin({ ...login, client });
    enterStored(enter);
  };
  if (clients.length === 1) return choose(clients[0].name);
  const choices = clients.map(({ name, role }) => {
    const choice = button("", () => choose(name));
    fill(choice, label(name), `: ${role}, ${POWERS[role]}`);
    return choice;
  });
  showCard("Choose a client", aside("You act as one at a time."), choices, signOutButton(enter));
  choices[0].focus();
}

/** Only a refusal ends the session. @param {Enter} enter @param {HTMLElement} [waiting] */
async function enterStored(enter, waiting) {
  const login = storedLogin();
  hadLogin = login !== null;
  const isAbandoned = () => waiting !== undefined && !waiting.isConnected;
  /** @type {Client} */
  let client;
  try {
    client = await call("/v1/whoami", {}, await sessionHeaders());
    checkRole(client);
  } catch (error) {
    if (isAbandoned()) return;
    const { status, body } = error instanceof ApiError ? error : { status: 0, body: null };
    if (status !== 401 && status !== 403) {
      const cause = notice("bad", "Trying again", messageOf(error));
      const card = waiting ?? showCard("Still signed in", cause, signOutButton(enter));
      return void setTimeout(() => card.isConnected && enterStored(enter, card), RETRY_MS);
    }
    const usable = (body?.clients ?? []).filter((/** @type {Client} */ it) => it.role in POWERS);
    if (login && !login.client && usable.length > 0) return chooseClient(enter, usable);
    forgetSession();
    return showSignIn(enter, messageOf(error), login !== null && Date.now() < login.refreshAt);
  }
  if (!isAbandoned()) enter(client);
}

/** At a page's load. @param {Enter} enter */
export async function resumeSession(enter) {
  try {
    const login = await finishLogin();
    if (login) storeLogin(login);
  } catch (error) {
    // A stale or planted link signs nobody out.
    if (storedProof() === null) return showSignIn(enter, messageOf(error));
  }
  return storedProof() === null ? showSignIn(enter) : enterStored(enter);
}
