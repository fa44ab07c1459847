// The frame around the pages, and the choice among them.

import { accessPage } from "./access.js";
import { activityPage } from "./activity.js";
import { approvalPage, approvalsPage } from "./approvals.js";
import { aside, button, fill, h, label } from "./dom.js";
import { grantPage } from "./grant.js";
import { grantsPage } from "./grants.js";
import { integrityPage, logState } from "./integrity.js";
import { currentRoute, href } from "./route.js";
import { forgetSession, sessionEvents } from "./session.js";
import { brand, POWERS, resumeSession, showSignIn } from "./signin.js";
import { empty } from "./widgets.js";

/** @typedef {import("./api.js").Client} Client */
/** @typedef {import("./route.js").View} View */

/** @type {{name: string, title: string, draw: (view: View) => import("./dom.js").Child}[]} */
const PAGES = [
  {
    name: "grants",
    title: "Delegations",
    draw: (view) => (view.id ? grantPage : grantsPage)(view),
  },
  {
    name: "approvals",
    title: "Approvals",
    draw: (view) => (view.id ? approvalPage : approvalsPage)(view),
  },
  { name: "activity", title: "Activity", draw: activityPage },
  { name: "access", title: "Who could, who did", draw: accessPage },
  { name: "integrity", title: "Integrity", draw: integrityPage },
];

let visit = new AbortController();

/** @param {string} [problem] */
function signOut(problem) {
  visit.abort();
  window.onhashchange = null;
  forgetSession();
  showSignIn(enter, problem);
}

/** @param {Client} client */
function enter(client) {
  const main = h("main", { tabindex: "-1" });
  const pages = PAGES.filter(({ name }) => client.role !== "approver" || name === "approvals");
  const links = pages.map(({ name, title }) =>
    h("a", { href: href(name) }, title, name === "integrity" && logState),
  );
  const account = h(
    "div",
    { class: "account" },
    h("div", {}, label(client.name), aside(POWERS[client.role])),
    button("Sign out", () => signOut(), "small"),
  );
  fill(
    document.body,
    button("Skip to content", () => main.focus(), "skip"),
    h("header", { class: "top" }, brand(), h("nav", {}, links), account),
    main,
  );

  let shown = "";
  function draw() {
    visit.abort();
    visit = new AbortController();
    const { page: name, id, query } = currentRoute();
    const page = name ? pages.find((each) => each.name === name) : pages[0];
    const focused = document.activeElement?.id ?? "";
    links.forEach((link, at) => (link.ariaCurrent = pages[at] === page ? "page" : null));
    document.title = `${page?.title ?? "Not found"} · Remit`;
    fill(
      main,
      page?.draw({ id, query, client, signal: visit.signal }) ??
        empty("There is no such page", "Choose one above."),
    );

    // A new filter keeps the reader's place; a new page starts at its top.
    const isSamePage = shown === `${name}/${id}`;
    shown = `${name}/${id}`;
    ((isSamePage && document.getElementById(focused)) || main).focus({ preventScroll: true });
    if (!isSamePage) window.scrollTo(0, 0);
  }
  window.onhashchange = draw;
  draw();
}

sessionEvents.addEventListener("refused", () => signOut("The service no longer accepts that key."));

document.addEventListener("keydown", (event) => {
  const field = document.querySelector(".filters input");
  const isTyping = document.activeElement?.matches("input, select");
  if (event.key !== "/" || isTyping || !(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  field.select();
});

resumeSession(enter);
