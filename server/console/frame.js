// The menu and banners around the page, which it keeps up to date.

import { may, pauseLeft } from "./api.js";
import { aside, button, fill, h, label } from "./dom.js";
import { moment, now, rfc3339 } from "./format.js";
import { freezeBanner } from "./freezes.js";
import { logState } from "./integrity.js";
import { patch } from "./patch.js";
import { readPulse } from "./pulse.js";
import { href, refresh } from "./route.js";
import { brand, POWERS } from "./signin.js";
import { badge, messageOf, notice } from "./widgets.js";

const PERIOD = 2000;
const HIDDEN_PERIOD = 10_000;

/** @param {import("./api.js").Client} client @param {() => void} signOut */
const account = ({ name, role, user }, signOut) =>
  h(
    "div",
    { class: "account" },
    h("div", {}, label(user ?? name), aside(user && [label(name), " · "], POWERS[role])),
    button("Sign out", signOut, "small"),
  );

export class Frame {
  main = h("main", { tabindex: "-1" });
  #client;
  #links;
  #count = h("span", { id: "waiting" });
  #frozen = h("div", { id: "frozen" });
  #stopped = h("div", { id: "stopped" });
  #title = "";
  /** @type {import("./live.js").LivePart[]} */
  #parts = [];
  /** @type {import("./pulse.js").Pulse} */
  #pulse = { waiting: "" };
  #problem = "";
  #heardAt = now();
  #beating = new AbortController();
  #timer = 0;

  /**
   * @param {import("./api.js").Client} client
   * @param {{name: string, title: string}[]} menu
   * @param {() => void} signOut
   */
  constructor(client, menu, signOut) {
    this.#client = client;
    /** @type {Record<string, HTMLElement>} */
    const marks = { approvals: this.#count, integrity: logState };
    this.#links = menu.map(({ name, title }) => h("a", { href: href(name) }, title, marks[name]));
    fill(
      document.body,
      button("Skip to content", () => this.main.focus(), "skip"),
      h("header", { class: "top" }, brand(), h("nav", {}, this.#links), account(client, signOut)),
      may(client, "audit") && this.#frozen,
      this.main,
      this.#stopped,
    );
  }

  /**
   * @param {string} section of the menu
   * @param {string} title
   * @param {import("./live.js").LivePart[]} parts
   */
  follow(section, title, parts) {
    for (const link of this.#links) link.ariaCurrent = link.hash === href(section) ? "page" : null;
    // A narrow window shows only part of the menu.
    const current = this.#links.find((link) => link.ariaCurrent);
    current?.parentElement?.scrollTo(current.offsetLeft - innerWidth / 3, 0);
    this.#title = title;
    this.#parts = parts;
    this.#draw();
    this.refresh();
  }

  refresh() {
    if (!document.hidden) for (const part of this.#parts) part.reload().then(() => this.#draw());
    this.#beat();
  }

  stop() {
    this.#beating.abort();
    clearTimeout(this.#timer);
    for (const part of this.#parts) part.stop();
    this.#title = "";
  }

  async #beat() {
    this.#beating.abort();
    clearTimeout(this.#timer);
    const { signal } = (this.#beating = new AbortController());
    try {
      const pulse = await readPulse(this.#client, signal);
      if (signal.aborted) return;
      const hasNews = !pulse.version || pulse.version !== this.#pulse.version;
      this.#pulse = { freezes: this.#pulse.freezes, ...pulse };
      this.#problem = "";
      if (!document.hidden) {
        this.#heardAt = now();
        for (const part of this.#parts) part.poll(hasNews).then(() => this.#draw());
      }
    } catch (error) {
      if (signal.aborted) return;
      this.#problem = messageOf(error);
    }
    this.#draw();
    const period = document.hidden ? HIDDEN_PERIOD : PERIOD;
    this.#timer = setTimeout(() => this.#beat(), Math.max(period, pauseLeft()));
  }

  #draw() {
    if (!this.#title) return;
    const waiting = this.#problem ? "?" : this.#pulse.waiting;
    document.title = `${waiting && `(${waiting}) `}${this.#title} · Remit`;
    patch(this.#count, waiting && badge("warn", waiting));
    patch(this.#frozen, freezeBanner(this.#pulse.freezes ?? []));

    const problem = this.#problem || this.#parts.find((part) => part.problem)?.problem;
    const since = Math.min(...this.#parts.map((part) => part.shownAt || this.#heardAt), now());
    patch(
      this.#stopped,
      problem &&
        notice(
          "warn",
          "Updates have stopped",
          ["This page is as of ", moment(rfc3339(since)), " UTC. ", problem],
          button("Retry now", refresh, "small"),
        ),
    );
  }
}
