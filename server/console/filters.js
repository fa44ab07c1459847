// Forms whose fields are the page's query.

import { code, h } from "./dom.js";
import { plainTime } from "./format.js";
import { go, href } from "./route.js";
import { parseTime } from "./times.js";
import { notice } from "./widgets.js";

/** @typedef {import("./api.js").Query} Query */
/**
 * @typedef {{name: string, title: string, hint?: string, choices?: Record<string, string>,
 *   time?: boolean, wide?: boolean, required?: boolean}} Field
 */

/** @type {Field[]} */
export const PERIOD = [
  { name: "since", title: "From (UTC)", hint: "yesterday, or 2h", time: true },
  { name: "until", title: "To (UTC)", hint: "2026-01-31 18:00", time: true },
];

const BLANK = /[\s\p{Default_Ignorable_Code_Point}]/u;

/**
 * Removes what pasting brings along: spaces, and characters that draw as nothing.
 * @param {string} text
 */
export function trim(text) {
  const characters = [...text];
  const isSeen = (/** @type {string} */ character) => !BLANK.test(character);
  // A selector or joiner after an emoji belongs to it.
  const end = characters.findLastIndex((character) => isSeen(character) || character === "\ufe0f");
  return characters.slice(Math.max(characters.findIndex(isSeen), 0), end + 1).join("");
}

/** @param {Field} field @param {string} value */
function control({ name, hint, choices, time, required }, value) {
  const shown = time && parseTime(value, false) ? plainTime(value) : value;
  const common = { id: `filter-${name}`, name };
  if (!choices) {
    const typing = { spellcheck: "false", autocapitalize: "none" };
    return h("input", { ...common, ...typing, value: shown, required, placeholder: hint });
  }
  // A link may hold a value that is not offered, and the form must not hide that it applies.
  const all = value && !Object.hasOwn(choices, value) ? { ...choices, [value]: value } : choices;
  const options = Object.entries(all).map(([choice, text], at) =>
    h("option", { value: choice, selected: value ? choice === value : at === 0 }, text),
  );
  return h("select", common, options);
}

/**
 * The part of `query` that the form shows, tidied. The service refuses any other parameter.
 * @param {Field[]} fields @param {Query} query @returns {Query}
 */
export const pick = (fields, query) =>
  Object.fromEntries(
    fields
      .map(({ name, time }) => {
        const value = trim(query[name] ?? "");
        return [name, (time && parseTime(value, name === "until")) || value];
      })
      .filter(([, value]) => value),
  );

/** What is wrong with the period, if anything. @param {Query} filters */
export function periodProblem({ since, until }) {
  const wrong = [since, until].find((time) => time && !parseTime(time, false));
  if (wrong) {
    const hint = " Give a date such as 2026-01-31, with or without a time, or yesterday, or 2h.";
    return notice("bad", "That is not a time", code(wrong), hint);
  }
  return since && until && since > until ? notice("bad", "The period ends before it starts") : null;
}

/**
 * Copies what was typed in the page's form, and not yet sent, to the form among `nodes`.
 * @param {Node[]} nodes
 */
export function carryTypedText(nodes) {
  for (const field of nodes.find((node) => node instanceof HTMLFormElement)?.elements ?? []) {
    const old = document.getElementById(field.id);
    if (field instanceof HTMLInputElement && old instanceof HTMLInputElement) {
      if (old.value !== old.defaultValue) field.value = old.value;
    } else if (field instanceof HTMLSelectElement && old instanceof HTMLSelectElement) {
      if (!old.selectedOptions[0]?.defaultSelected) field.value = old.value;
    }
  }
}

/** @param {string} page @param {Field[]} fields @param {Query} query @param {string} verb */
export function filterForm(page, fields, query, verb) {
  const filters = pick(fields, query);
  const controls = fields.map((field) => control(field, filters[field.name] ?? ""));
  const clear = h("a", { class: "button", href: href(page) }, "Clear");
  const form = h(
    "form",
    { class: "filters", role: "search", autocomplete: "off" },
    fields.map(({ title, wide, time }, at) =>
      h("label", { class: wide ? "wide" : time && "time" }, title, controls[at]),
    ),
    h("button", { id: "filter-submit", class: "primary" }, verb),
    Object.keys(filters).length > 0 && clear,
  );
  clear.onclick = () => form.reset();
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = Object.fromEntries(controls.map(({ name, value }) => [name, value]));
    // Back then finds this form as its address has it.
    form.reset();
    go(href(page, { ...pick(fields, typed), range: query.range }));
  };
  return form;
}
