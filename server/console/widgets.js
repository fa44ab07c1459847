// The parts that pages share: cards, tables, notices and empty states.

import { aside, h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"good" | "bad" | "warn" | "info" | "plain"} Tone */

const WARNINGS_SHOWN = 3;

export const messageOf = (/** @type {unknown} */ error) =>
  error instanceof Error ? error.message : String(error);

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {Tone} tone @param {string} title @param {Child[]} body */
export const notice = (tone, title, ...body) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    h("strong", {}, title),
    h("div", {}, ...body),
  );

/** @param {{seq: number} | undefined} archived the last record that has left the database */
export const archiveNotice = (archived) =>
  archived &&
  notice(
    "warn",
    "Archives were not searched",
    `Records 1 to ${archived.seq}, and their grants, have left the database.`,
  );

/** A team may have a warning for each laptop. @param {string} title @param {string[]} warnings */
export function gapNotice(title, warnings) {
  const lines = warnings.map((warning) => h("p", {}, warning));
  const rest = lines.splice(WARNINGS_SHOWN);
  const more = rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), rest);
  return lines.length > 0 && notice("warn", title, lines, more);
}

/** @param {string} title @param {Child[]} body */
export const empty = (title, ...body) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...body));

/** @param {Child} title @param {Child} summary @param {Child} [action] */
export const heading = (title, summary, action) =>
  h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", {}, summary)), action);

/** @param {string} id @param {string} title @param {Child} body @param {Child} [action] */
export const card = (id, title, body, action) =>
  h("section", { class: "card", id }, h("header", {}, h("h2", {}, title), action), body);

/**
 * One figure of a list of totals.
 * @param {string} title
 * @param {string} value
 * @param {string} meaning
 */
export const tile = (title, value, meaning) =>
  h("div", {}, h("dt", {}, title), h("dd", {}, h("strong", {}, value), aside(meaning)));

/**
 * Each cell carries its column's name, which narrow windows show in place of the header.
 * @param {string[]} columns @param {Child[]} cells @param {string | undefined} key
 */
const row = (columns, cells, key) =>
  h(
    "tr",
    { "data-key": key },
    cells.map((cell, at) => h("td", { "data-column": columns[at] }, h("div", {}, cell))),
  );

/**
 * By its key, a row stays itself when others come and go.
 * @param {string[]} columns
 * @param {Child[][]} rows
 * @param {string[]} [keys]
 */
export const table = (columns, rows, keys) =>
  h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((cells, at) => row(columns, cells, keys?.[at])),
    ),
  );
