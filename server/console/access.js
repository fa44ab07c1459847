// Who could reach a path in a period, and who did.

import { aside, code, h, joined, label } from "./dom.js";
import { gather } from "./evidence.js";
import { filterForm, PERIOD, periodProblem, pick } from "./filters.js";
import { count, moment, number } from "./format.js";
import { GRANT_COLUMNS, grantCells } from "./grants.js";
import { hostTable } from "./hosts.js";
import { describeAction, grantLink, outcome } from "./records.js";
import { archiveNotice, badge, card, empty, heading, notice, table, tile } from "./widgets.js";

/** @typedef {import("./api.js").LogRecord} LogRecord */
/** @typedef {import("./api.js").Client} Client */
/** @typedef {Awaited<ReturnType<typeof gather>>} Evidence */

/** @type {import("./filters.js").Field[]} */
const FIELDS = [
  { name: "action", title: "Who could", choices: { write: "write", read: "read" } },
  { name: "path", title: "Path", hint: "/srv/prod", wide: true, required: true },
  ...PERIOD,
];

/** @param {Evidence} evidence @param {string | undefined} until */
function coverage({ hosts, behind, isCut, archived }, until) {
  if (hosts.length === 0)
    return notice("warn", "Receipts may be missing", "No tool host is enrolled.");
  if (behind.length === 0) {
    // Another notice says what this answer lacks.
    if (isCut || archived) return null;
    return notice(
      "info",
      "Receipts are complete for this period",
      "Every enrolled host has reported up to its end.",
    );
  }
  const reach = behind.map(({ name, complete_until: time }) =>
    h(
      "li",
      {},
      label(name),
      time ? [" is complete until ", moment(time), " UTC"] : " has never reported in full",
    ),
  );
  const title = until ? "Receipts may be missing" : "The latest receipts may be missing";
  return notice("warn", title, h("ul", {}, reach));
}

/** @param {Evidence} evidence */
function totals({ grants, receipts }) {
  const allowed = receipts.filter(({ verdict }) => verdict === "allowed");
  const uses = (/** @type {string} */ kind) => allowed.filter(({ use }) => use === kind).length;
  return h(
    "dl",
    { class: "card facts totals" },
    tile("Could", number(grants.length), "Grants that covered it"),
    tile("Opened or changed", number(uses("opened") + uses("changed")), "Remit performed it"),
    tile("Only checked", number(uses("checked")), "The tool may have gone on"),
    tile("Ran with access", number(uses("ran")), "Its use was not observed"),
    tile("Denied", number(receipts.length - allowed.length), "Attempts that were stopped"),
  );
}

/** @param {LogRecord[]} receipts @param {Client} client */
function didTable(receipts, client) {
  if (receipts.length === 0) {
    return empty(
      "No receipt on record",
      "That covers only what went through Remit, on hosts that have reported.",
    );
  }
  const newestFirst = receipts.toSorted((a, b) => b.time.localeCompare(a.time) || b.seq - a.seq);
  const groups = Map.groupBy(
    newestFirst,
    ({ grant, agent, host, action, operation, target, use, verdict, observed }) =>
      JSON.stringify([grant, agent, host, action, operation, target, use, verdict, observed]),
  );
  return table(
    ["Task", "Outcome", "What", "Agent", "Last (UTC)"],
    [...groups.values()].map(([last, ...others]) => [
      grantLink(last, client),
      outcome(last),
      describeAction(last),
      [label(last.agent), aside("on ", label(last.host))],
      [moment(last.time), aside(count(others.length + 1, "time"))],
    ]),
    [...groups.keys()],
  );
}

/** @param {import("./api.js").Grant} grant */
function reachWords({ could, except }) {
  if (except) return [badge("warn", "all but"), " ", ...joined(except.map(code))];
  return could === "part" ? badge("info", "only below it") : badge("warn", "the path itself");
}

/** @param {import("./api.js").Grant[]} grants @param {Client} client */
function couldTable(grants, client) {
  if (grants.length === 0)
    return empty("No grant covered it", "Denies, expiry and revocation are applied.");
  return table(
    [...GRANT_COLUMNS, "Reach"],
    grants.map((grant) => [...grantCells(grant, client), reachWords(grant)]),
    grants.map(({ id }) => id),
  );
}

/** Receipts hold real paths, so any other spelling would find nothing. @param {string} path */
function canonical(path) {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  return path.startsWith("/") && !names.includes("..") ? `/${names.join("/")}` : null;
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page[number]} */
function answer({ query, client }) {
  const { action = "write", path: typed, since, until } = pick(FIELDS, query);
  if (!typed) {
    const hint = "Give its real path, without symbolic links. An empty period means all time.";
    return h("div", { class: "card" }, empty("Ask about a file or directory", hint));
  }
  const path = canonical(typed);
  if (path === null)
    return notice(
      "bad",
      "Give an absolute path",
      "It starts with ",
      code("/"),
      " and has no ",
      code(".."),
    );
  return (
    periodProblem({ since, until }) ??
    (async (signal) => {
      const evidence = await gather({ action, path, since, until }, signal);
      return [
        evidence.isCut &&
          notice(
            "bad",
            "This answer is cut short",
            "There is more on record. Ask about a shorter period.",
          ),
        archiveNotice(evidence.archived),
        coverage(evidence, until),
        totals(evidence),
        card("could", "Who could", couldTable(evidence.grants, client)),
        card("did", "Who did", didTable(evidence.receipts, client)),
        card("hosts", "Tool hosts", hostTable(evidence.hosts)),
      ];
    })
  );
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export const accessPage = (view) => [
  heading("Who could, who did", "The grants that covered a path, and the receipts that touch it."),
  filterForm("access", FIELDS, view.query, "Ask"),
  answer(view),
];
