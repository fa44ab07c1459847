// One entry of the tab's history: its page, and the reader's place in it.

import { fill, h } from "./dom.js";
import { carryTypedText } from "./filters.js";
import { LivePart } from "./live.js";

/**
 * What is fixed, and a function for each live part.
 * @typedef {(import("./dom.js").Leaf | import("./live.js").Producer)[]} Page
 */

export class Visit {
  /** @type {LivePart[]} */
  parts = [];
  #nodes;
  #scrollY = 0;
  /** @type {Element | null} */
  #focused = null;

  /** @param {string} subject the page's address, without its filters @param {Page} page */
  constructor(subject, page) {
    this.subject = subject;
    const children = page.map((child) => {
      if (typeof child !== "function") return child;
      const part = new LivePart(child);
      this.parts.push(part);
      return part.slot;
    });
    this.#nodes = [...h("div", {}, children).childNodes];
  }

  leave() {
    for (const part of this.parts) part.stop();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    this.#scrollY = window.scrollY;
    this.#focused = document.activeElement;
  }

  /**
   * A new filter keeps the reader's place, and the old answer holds it until the new one comes.
   * @param {Visit} previous
   */
  takePlaceOf(previous) {
    this.parts.forEach(({ slot }, at) => {
      const old = previous.parts[at]?.slot;
      if (old) fill(slot, [...old.cloneNode(true).childNodes]);
    });
    this.#scrollY = previous.#scrollY;
    this.#focused = previous.#focused;
    carryTypedText(this.#nodes);
  }

  /** @param {HTMLElement} main */
  show(main) {
    for (const { slot } of this.parts) slot.dataset.outdated = "";
    fill(main, this.#nodes);
    const old = this.#focused;
    const focused = main.contains(old) ? old : old?.id && document.getElementById(old.id);
    (focused instanceof HTMLElement ? focused : main).focus({ preventScroll: true });
    window.scrollTo(0, this.#scrollY);
  }
}
