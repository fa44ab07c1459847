// A list of the service's, newest first, that grows on request and takes in new rows.

import { collect } from "./api.js";
import { button, h } from "./dom.js";
import { refresh } from "./route.js";
import { archiveNotice, gapNotice, table } from "./widgets.js";

const PAGE_SIZE = 50;

/** Above a reader who is down in the list, so many rows may come at once, and so many in all. */
const BURST_MAX = 200;
const GROWTH_MAX = 1000;

/**
 * A record with a list of changes gives a row for each.
 * @param {{id?: string, seq?: number}} item
 */
const keyOf = ({ id, seq }) => `${seq}:${id}`;

/** @param {HTMLElement | null} list */
function isBeingRead(list) {
  const selection = getSelection();
  return Boolean(
    list &&
    (list.getBoundingClientRect().top < 0 ||
      list.contains(document.activeElement) ||
      (selection?.isCollapsed === false && selection.containsNode(list, true))),
  );
}

/**
 * Returns the function that loads and draws it.
 * @template {{id?: string, seq?: number}} Item
 * @param {{list: "grants" | "approvals" | "records", columns: string[],
 *   cells: (item: Item) => import("./dom.js").Child[], none: () => HTMLElement}} source
 */
export function pagedTable({ list, columns, cells, none }) {
  const id = `list-${list}`;
  let wanted = PAGE_SIZE;
  /** @type {Item[]} */
  let shown = [];
  let isHeld = false;

  function showMore() {
    wanted = shown.length + PAGE_SIZE;
    if (isHeld) shown = [];
    refresh();
  }

  function showNewest() {
    shown = [];
    document.getElementById(id)?.scrollIntoView();
    refresh();
  }

  /** @param {import("./api.js").Query} query @param {AbortSignal} signal */
  return async (query, signal) => {
    // New rows must not push out those that are being read.
    const kept = new Set(isBeingRead(document.getElementById(id)) ? shown.map(keyOf) : []);
    const count = kept.size > 0 ? Math.max(wanted, kept.size) + BURST_MAX : wanted;
    const { items, next, archived, warnings } = await collect(list, query, count, signal);
    const end = items.findLastIndex((item) => kept.has(keyOf(item))) + 1;
    const isOverrun = next !== null && (end === 0 || end === items.length);
    isHeld = kept.size > 0 && (isOverrun || end > wanted + GROWTH_MAX);
    if (!isHeld) shown = items.slice(0, Math.max(end, wanted));
    const hasMore = next !== null || shown.length < items.length;
    return h(
      "div",
      { id },
      archiveNotice(archived),
      gapNotice("This list may be incomplete", warnings),
      shown.length > 0 ? table(columns, shown.map(cells), shown.map(keyOf)) : none(),
      hasMore && button("Show more", showMore, "more"),
      isHeld && button("Paused while you read. Show the newest", showNewest, "primary newest"),
    );
  };
}
