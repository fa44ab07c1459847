// Who is signed in, and the headers that prove it. Kept in this tab only.

import { refreshLogin, Refusal, revokeLogin } from "./oauth.js";

const KEY_ITEM = "remit.key";
const LOGIN_ITEM = "remit.login";

/** @typedef {import("./oauth.js").Login & {client?: string}} Login */

/** Emits "refused" when the service no longer accepts the session. */
export const sessionEvents = new EventTarget();

/** @returns {Login | null} */
export const storedLogin = () => JSON.parse(sessionStorage.getItem(LOGIN_ITEM) ?? "null");

/** The API key, or the login's token. */
export const storedProof = () => storedLogin()?.token ?? sessionStorage.getItem(KEY_ITEM);

/** @param {Login} login */
export function storeLogin(login) {
  sessionStorage.removeItem(KEY_ITEM);
  sessionStorage.setItem(LOGIN_ITEM, JSON.stringify(login));
}

/** @param {string} key */
export function storeKey(key) {
  forgetSession();
  sessionStorage.setItem(KEY_ITEM, key);
}

export function forgetSession() {
  const login = storedLogin();
  sessionStorage.removeItem(KEY_ITEM);
  sessionStorage.removeItem(LOGIN_ITEM);
  // No copy is left, so a failure leaves nothing to do.
  if (login) revokeLogin(login).catch(() => {});
}

/** Calls share one refresh, as a refresh token may work only once. @type {Promise<void> | null} */
let refreshing = null;

/** @param {Login} login */
async function refresh(login) {
  const changes = await refreshLogin(login).catch((error) => {
    if (error instanceof Refusal) return { refreshToken: undefined };
    // An outage at the provider signs nobody out.
    if (Date.now() >= login.expiresAt) throw error;
    return {};
  });
  const current = storedLogin();
  if (current?.token === login.token) storeLogin({ ...current, ...changes });
}

/** @returns {Promise<Record<string, string>>} */
export async function sessionHeaders() {
  const login = storedLogin();
  if (login?.refreshToken && Date.now() >= login.refreshAt)
    await (refreshing ??= refresh(login).finally(() => (refreshing = null)));
  const client = storedLogin()?.client;
  return { Authorization: `Bearer ${storedProof()}`, ...(client && { "Remit-Client": client }) };
}

/** Call it when a request with `headers` got 401. @param {Record<string, string>} headers */
export function reportRefusal(headers) {
  if (headers.Authorization === `Bearer ${storedProof()}`)
    sessionEvents.dispatchEvent(new Event("refused"));
}
