// Who is signed in, and the headers that prove it. Kept in this tab only.

const KEY_ITEM = "remit.key";

/** Emits "refused" when the service no longer accepts the session. */
export const sessionEvents = new EventTarget();

export const storedKey = () => sessionStorage.getItem(KEY_ITEM);
export const storeKey = (/** @type {string} */ key) => sessionStorage.setItem(KEY_ITEM, key);
export const forgetSession = () => sessionStorage.removeItem(KEY_ITEM);

/** @returns {Promise<Record<string, string>>} */
export const sessionHeaders = async () => ({ Authorization: `Bearer ${storedKey()}` });

/** Call it when a request with `headers` got 401. @param {Record<string, string>} headers */
export function reportRefusal(headers) {
  if (headers.Authorization === `Bearer ${storedKey()}`)
    sessionEvents.dispatchEvent(new Event("refused"));
}
