// The parts of a page that are loaded from the service, and loaded again while the page is open.

import { button, h } from "./dom.js";
import { now } from "./format.js";
import { patch } from "./patch.js";
import { refresh } from "./route.js";
import { messageOf, notice } from "./widgets.js";

/** @typedef {(signal: AbortSignal) => Promise<import("./dom.js").Child>} Producer */

/** Expiry and silence write no record, so a part is loaded at this age even if nothing happened. */
const AGE_MAX = 10_000;

/**
 * A part rests this many times as long as it took to load, so a costly one is loaded less often.
 */
const REST_FACTOR = 4;
const REST_MAX = 30_000;

export class LivePart {
  slot = h(
    "div",
    { class: "slot", "aria-busy": "true" },
    h("div", { class: "loading", role: "status" }, "Loading…"),
  );
  /** When what it shows was asked for, by the service's clock. 0 if it shows nothing yet. */
  shownAt = 0;
  /** Why what it shows could not be updated. */
  problem = "";
  #produce;
  #isOutdated = false;
  #endedAt = 0;
  #rest = 0;
  /** @type {AbortController | null} */
  #loading = null;

  /** @param {Producer} produce */
  constructor(produce) {
    this.#produce = produce;
  }

  stop() {
    this.#loading?.abort();
    this.#loading = null;
  }

  /** Loads it if that is due. @param {boolean} hasNews */
  async poll(hasNews) {
    this.#isOutdated ||= hasNews;
    const age = performance.now() - this.#endedAt;
    if (!this.#loading && age >= this.#rest && (this.#isOutdated || age >= AGE_MAX))
      await this.#load();
  }

  /** Loads it now, for a reader who waits. */
  reload() {
    this.stop();
    this.slot.ariaBusy = "true";
    return this.#load();
  }

  async #load() {
    const { signal } = (this.#loading = new AbortController());
    const [began, askedAt] = [performance.now(), now()];
    this.#isOutdated = false;
    try {
      const content = await this.#produce(signal);
      if (signal.aborted) return;
      patch(this.slot, content);
      this.shownAt = askedAt;
      this.problem = "";
    } catch (error) {
      if (signal.aborted) return;
      this.#fail(messageOf(error));
    }
    this.#loading = null;
    this.#endedAt = performance.now();
    this.#rest = Math.min(REST_FACTOR * (this.#endedAt - began), REST_MAX);
    this.slot.ariaBusy = null;
    delete this.slot.dataset.outdated;
  }

  /** @param {string} message */
  #fail(message) {
    if (this.shownAt > 0) {
      this.problem = message;
      this.#isOutdated = true;
      return;
    }
    const retry = button("Try again", refresh);
    patch(this.slot, notice("bad", "This could not be loaded", h("p", {}, message), retry));
  }
}
