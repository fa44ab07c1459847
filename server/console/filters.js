// Forms whose fields are the page's query.

import { h } from "./dom.js";
import { rfc3339 } from "./format.js";
import { go, href } from "./route.js";

/** @typedef {import("./api.js").Query} Query */
/**
 * @typedef {{name: string, title: string, hint?: string, choices?: Record<string, string>,
 *   time?: boolean, wide?: boolean, required?: boolean}} Field
 */

/** @type {Field[]} */
export const PERIOD = [
  { name: "since", title: "From (UTC)", time: true },
  { name: "until", title: "To (UTC)", time: true },
];

/** @param {Field} field @param {string} value */
function control({ name, hint, choices, time, required }, value) {
  const id = `filter-${name}`;
  if (choices) {
    // A link may hold a value that is not offered, and the form must not hide that it applies.
    const all = value && !Object.hasOwn(choices, value) ? { ...choices, [value]: value } : choices;
    const options = Object.entries(all).map(([choice, text]) =>
      h("option", { value: choice, selected: choice === value }, text),
    );
    return h("select", { id, name }, options);
  }
  if (!time) {
    return h("input", { id, name, value, required, placeholder: hint, spellcheck: "false" });
  }
  const parsed = Date.parse(value);
  const shown = Number.isNaN(parsed) ? "" : rfc3339(parsed).slice(0, -1);
  return h("input", { id, name, value: shown, type: "datetime-local", step: "1" });
}

/** The part of `query` that the form shows: the service refuses any other parameter. */
export const pick = (/** @type {Field[]} */ fields, /** @type {Query} */ query) =>
  Object.fromEntries(fields.map(({ name }) => [name, query[name]]).filter(([, value]) => value));

/** @param {string} page @param {Field[]} fields @param {Query} query @param {string} verb */
export function filterForm(page, fields, query, verb) {
  const controls = fields.map((field) => control(field, query[field.name] ?? ""));
  const isFiltered = Object.keys(pick(fields, query)).length > 0;
  const form = h(
    "form",
    { class: "filters", role: "search", autocomplete: "off" },
    fields.map(({ title, wide, time }, at) =>
      h("label", { class: wide ? "wide" : time && "time" }, title, controls[at]),
    ),
    h("button", { id: "filter-submit", class: "primary" }, verb),
    isFiltered && h("a", { class: "button", href: href(page) }, "Clear"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = fields.map(({ name, time }, at) => {
      const { value } = controls[at];
      return [name, time && value ? rfc3339(Date.parse(`${value}Z`)) : value];
    });
    go(href(page, { ...query, ...Object.fromEntries(values) }));
  });
  return form;
}
