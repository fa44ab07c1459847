// The page and its filters live in the URL's fragment, so every view can be linked.

import { queryString } from "./api.js";

/**
 * What a page is drawn from.
 * @typedef {{id: string, query: import("./api.js").Query, client: import("./api.js").Client}} View
 */

/** @param {string} page @param {import("./api.js").Query} query */
export const href = (page, query = {}) => `#/${page}${queryString(query)}`;

export const grantHref = (/** @type {string} */ id) => href(`grants/${encodeURIComponent(id)}`);

/** @param {{user?: string | null, task?: string | null}} owner */
export const taskHref = ({ user, task }) => href("task", { user: user ?? "", task: task ?? "" });

export function currentRoute() {
  const [, page, id, query] = /^#?\/?([^/?]*)\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { page, id, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Loads the live parts of the page now. */
export const refresh = () => window.dispatchEvent(new Event("refresh"));

/** @param {string} target */
export function go(target) {
  if (target === location.hash) refresh();
  else location.hash = target;
}
