// The page and its filters live in the URL's fragment, so every view can be linked.

import { queryString } from "./api.js";

/**
 * What a page is drawn from. `signal` aborts when the page is left.
 * @typedef {{id: string, query: import("./api.js").Query, client: import("./api.js").Client,
 *   signal: AbortSignal}} View
 */

/** @param {string} page @param {import("./api.js").Query} query */
export const href = (page, query = {}) => `#/${page}${queryString(query)}`;

export const grantHref = (/** @type {string} */ id) => href(`grants/${encodeURIComponent(id)}`);

export function currentRoute() {
  const [, page, id, query] = /^#?\/?([^/?]*)\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { page, id, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const refresh = () => window.dispatchEvent(new HashChangeEvent("hashchange"));

/** @param {string} target */
export function go(target) {
  if (target === location.hash) refresh();
  else location.hash = target;
}
