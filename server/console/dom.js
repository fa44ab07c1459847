// Every string reaches the page through this file, so no caller can forget to make it safe.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

// Controls, direction marks, and whatever draws as nothing or passes for a space.
const UNSEEN = /((?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/gu;

/** @param {string} character */
function codePoint(character) {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** @param {Leaf} child @returns {(Node | string)[]} */
function toNodes(child) {
  if (typeof child !== "string") return child ? [child] : [];
  return child
    .split(UNSEEN)
    .map((part, index) => (index % 2 ? h("span", { class: "unseen" }, codePoint(part)) : part));
}

/** @param {Element} parent @param {Child[]} children */
function append(parent, ...children) {
  for (const node of children.flat().flatMap(toNodes)) parent.append(node);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string") element.setAttribute(name, value);
  }
  append(element, ...children);
  return element;
}

/** Someone else's words, which must not reorder the text around them. */
export const label = (/** @type {string | null | undefined} */ text) => h("bdi", {}, text || "—");

/** A path, command or id, drawn in the order of its bytes. */
export const code = (/** @type {string} */ text) => h("code", {}, text);

export const muted = (/** @type {Child[]} */ ...children) =>
  h("span", { class: "muted" }, ...children);

/** A second, quieter line. */
export const aside = (/** @type {Child[]} */ ...children) =>
  h("div", { class: "aside" }, ...children);

/** @param {Leaf[]} items @returns {Leaf[]} */
export const joined = (items) => items.flatMap((item, at) => [at > 0 && ", ", item]);

/** @param {string} text @param {() => void} action @param {string} [style] */
export function button(text, action, style) {
  const element = h("button", { type: "button", class: style }, text);
  // A property, which patch() can carry over.
  element.onclick = action;
  return element;
}
