// Updates the page in place. A node that stays keeps its focus, selection, typed text and position.

import { h } from "./dom.js";

/** The reader sets these, so new content has no say in them. */
const READERS_ATTRIBUTES = ["open", "tabindex"];

/** Siblings with the same key are matched in order. @param {Node} node */
const keyOf = (node) =>
  node instanceof HTMLElement
    ? [node.tagName, node.id, node.className, node.dataset.key].join()
    : "text";

/** @param {Node} node @param {Node} wanted */
function patchNode(node, wanted) {
  if (!(node instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (READERS_ATTRIBUTES.includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    // The content security policy forbids setting this one as an attribute.
    else if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  node.onclick = wanted.onclick;
  patchChildren(node, wanted);
}

/** @param {Node} parent @param {Node} wanted */
function patchChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const children = [...wanted.childNodes].map((child) => {
    const match = unused.get(keyOf(child))?.shift();
    if (match) patchNode(match, child);
    return match ?? child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Element | null} element @returns {HTMLElement[]} */
const ancestry = (element) =>
  element instanceof HTMLElement ? [element, ...ancestry(element.parentElement)] : [];

/** What must not move: what a click would land on, or else what is being read. */
function findAnchor() {
  const aimedAt = document.querySelector("main :is(.request, a, button):hover");
  if (aimedAt || scrollY === 0) return aimedAt;
  return document.elementFromPoint(innerWidth / 2, innerHeight / 2)?.closest("tr, .node, .request");
}

/**
 * Makes `children` the content of `parent`.
 * @param {Element} parent
 * @param {import("./dom.js").Child[]} children
 */
export function patch(parent, ...children) {
  const focused = ancestry(document.activeElement);
  const anchor = findAnchor();
  const top = anchor?.getBoundingClientRect().top ?? 0;
  patchChildren(parent, h("div", {}, ...children));

  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
  if (shift !== 0) window.scrollBy(0, shift);
  const heir = focused.find((element) => element.isConnected);
  if (!heir || heir === document.activeElement) return;
  if (heir.tabIndex < 0) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}
