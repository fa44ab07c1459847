// The choice among the pages.

import { accessPage } from "./access.js";
import { activityPage } from "./activity.js";
import { may } from "./api.js";
import { approvalPage, approvalsPage } from "./approvals.js";
import { clientsPage } from "./clients.js";
import { Frame } from "./frame.js";
import { freezesPage } from "./freezes.js";
import { grantPage } from "./grant.js";
import { grantsPage } from "./grants.js";
import { integrityPage } from "./integrity.js";
import { currentRoute } from "./route.js";
import { forgetSession, sessionEvents } from "./session.js";
import { resumeSession, showSignIn } from "./signin.js";
import { taskPage } from "./task.js";
import { Visit } from "./visit.js";
import { empty } from "./widgets.js";

/**
 * A page that is `under` another is not in the menu.
 * @type {{name: string, title: string, needs?: import("./api.js").Power, under?: string,
 *   draw: (view: import("./route.js").View) => import("./visit.js").Page}[]}
 */
const PAGES = [
  {
    name: "grants",
    title: "Delegations",
    needs: "list",
    draw: (view) => (view.id ? grantPage : grantsPage)(view),
  },
  {
    name: "approvals",
    title: "Approvals",
    draw: (view) => (view.id ? approvalPage : approvalsPage)(view),
  },
  { name: "freezes", title: "Freezes", needs: "audit", draw: freezesPage },
  { name: "task", title: "Task", needs: "audit", under: "grants", draw: taskPage },
  { name: "activity", title: "Activity", needs: "audit", draw: activityPage },
  { name: "access", title: "Who could, who did", needs: "audit", draw: accessPage },
  { name: "clients", title: "Clients", needs: "audit", draw: clientsPage },
  { name: "integrity", title: "Integrity", needs: "audit", draw: integrityPage },
];

/** How many pages Back and Forward find as they were left. */
const VISITS_KEPT = 20;

let session = new AbortController();

/** @param {string} [problem] */
function signOut(problem) {
  session.abort();
  forgetSession();
  showSignIn(enter, problem);
}

/** Tells this entry of the history from others with the same address. */
function historyKey() {
  if (!history.state?.key) history.replaceState({ key: Math.random() }, "");
  return `${history.state.key}${location.hash}`;
}

/** @param {import("./api.js").Client} client */
function enter(client) {
  session.abort();
  const { signal } = (session = new AbortController());
  const pages = PAGES.filter(({ needs }) => !needs || may(client, needs));
  const menu = pages.filter(({ under }) => !under);
  const frame = new Frame(client, menu, () => signOut());
  /** @type {Map<string, Visit>} */
  const visits = new Map();
  /** @type {Visit | undefined} */
  let shown;

  function navigate() {
    const { page: name, id, query } = currentRoute();
    const page = name ? pages.find((each) => each.name === name) : pages[0];
    const key = historyKey();
    shown?.leave();
    let visit = visits.get(key);
    if (!visit) {
      const missing = [empty("There is no such page", "Choose one above.")];
      const subject = `${name}/${page?.under ? location.hash : id}`;
      visit = new Visit(subject, page?.draw({ id, query, client }) ?? missing);
      if (shown?.subject === subject) visit.takePlaceOf(shown);
    }
    visits.delete(key);
    visits.set(key, visit);
    if (visits.size > VISITS_KEPT) visits.delete([...visits.keys()][0]);
    shown = visit;
    visit.show(frame.main);
    frame.follow(page?.under ?? page?.name ?? "", page?.title ?? "Not found", visit.parts);
  }
  signal.addEventListener("abort", () => frame.stop());
  window.addEventListener("hashchange", navigate, { signal });
  for (const event of ["refresh", "online"])
    window.addEventListener(event, () => frame.refresh(), { signal });
  document.addEventListener("visibilitychange", () => document.hidden || frame.refresh(), {
    signal,
  });
  navigate();
}

sessionEvents.addEventListener("refused", () =>
  signOut("The service no longer accepts that key or sign-in."),
);

document.addEventListener("keydown", (event) => {
  const field = document.querySelector(".filters input");
  const isTyping = document.activeElement?.matches("input, select");
  if (event.key !== "/" || isTyping || !(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  field.select();
});

history.scrollRestoration = "manual";
resumeSession(enter);
