// What one user's task changed, ran and sent, under all its grants and by all its agents.

import { collect } from "./api.js";
import { aside, button, h, joined, label, muted } from "./dom.js";
import { count, moment, number } from "./format.js";
import { GRANT_COLUMNS, grantCells } from "./grants.js";
import { pagedTable } from "./list.js";
import { describeAction, details, outcome } from "./records.js";
import { href, refresh, taskHref } from "./route.js";
import { Tally } from "./tally.js";
import { archiveNotice, card, empty, gapNotice, heading, notice, table, tile } from "./widgets.js";

/** @typedef {import("./tally.js").Section} Section */
/** @typedef {import("./tally.js").Group} Group */

const ROWS_AT_FIRST = 25;
const ROWS_MORE = 500;
const GRANTS_MAX = 1000;

/** @type {{name: Section, title: string, meaning: string}[]} */
const SECTIONS = [
  { name: "changed", title: "Changed", meaning: "Paths" },
  { name: "ran", title: "Ran", meaning: "Different commands" },
  { name: "sent", title: "Sent", meaning: "Hosts, URLs and tools" },
  { name: "denied", title: "Denied", meaning: "Attempts" },
];

/**
 * A command could write this tree, and what it wrote there is not on record.
 * @param {Group} group
 */
const isUnobserved = ({ last }) => last.action === "write" && last.use === "ran";

/** @param {Tally} tally @param {Section} name */
function total(tally, name) {
  const groups = [...tally.groups[name].values()];
  const known = groups.filter((group) => !isUnobserved(group));
  const value =
    name === "denied"
      ? groups.reduce((sum, group) => sum + group.count, 0)
      : new Set(known.map(({ last }) => last.target)).size;
  return `${tally.isCut(name) || known.length < groups.length ? "at least " : ""}${number(value)}`;
}

/** @param {Tally} tally @param {Group} group */
function cells(tally, { last, count: times, agents, sent, received }) {
  const isStart = last.verdict === "allowed" && last.operation !== "program";
  const exit = isStart && last.action?.match(/exec|shell/) ? tally.exits.get(last.run) : undefined;
  const status = last.status ?? (last.run ? exit : undefined);
  return [
    [
      h("div", {}, describeAction(last), status !== undefined && muted(` status ${status}`)),
      ...details({ ...last, sent, received }),
    ],
    outcome(last),
    agents.size > 0 ? joined([...agents].map(label)) : label(null),
    [moment(last.time), times > 1 && aside(count(times, "time"))],
  ];
}

/**
 * @param {Tally} tally
 * @param {(typeof SECTIONS)[number]} section
 * @param {Record<string, number>} limits
 */
function sectionCard(tally, { name, title }, limits) {
  const rank = (/** @type {Group} */ group) =>
    Number(isUnobserved(group) || !!group.last.exemption);
  const groups = [...tally.groups[name]].sort(([, a], [, b]) => rank(b) - rank(a));
  const shown = groups.slice(0, (limits[name] ??= ROWS_AT_FIRST));
  const readOn = () => {
    tally.allowMore(name);
    refresh();
  };
  const showMore = () => {
    limits[name] += ROWS_MORE;
    refresh();
  };
  return card(name, title, [
    tally.isCut(name) &&
      notice(
        "warn",
        "This list is cut short",
        h("p", {}, "Later receipts are not counted yet."),
        button("Count more", readOn, "small"),
      ),
    groups.some(([, group]) => isUnobserved(group)) &&
      notice(
        "warn",
        "Some changes were not observed",
        "A command may have changed anything in a tree that is marked so.",
      ),
    shown.length > 0
      ? table(
          ["What", "Outcome", "Agents", "Last (UTC)"],
          shown.map(([, group]) => cells(tally, group)),
          shown.map(([key]) => key),
        )
      : h("p", { class: "none" }, "Nothing on record"),
    shown.length < groups.length &&
      button(`Show more (${number(groups.length - shown.length)} left)`, showMore, "more"),
  ]);
}

/** A task's name is unique to nobody. @param {string} task @param {AbortSignal} signal */
async function chooseUser(task, signal) {
  const { items, next } = await collect("grants", { task, status: "all" }, GRANTS_MAX, signal);
  const users = [...new Set(items.flatMap(({ user }) => user ?? []))].sort();
  const rows = users.map((user) => [h("a", { href: taskHref({ user, task }) }, label(user))]);
  return card("users", "Whose task?", [
    next !== null && notice("warn", "This list is cut short", "Older grants were not read."),
    rows.length > 0 ? table(["User"], rows) : empty("No grant has this task"),
  ]);
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export function taskPage({ query: { user, task }, client }) {
  if (!task) return [empty("No task is named", "Choose one among the delegations.")];
  if (!user)
    return [
      heading(label(task), "Several users may use one name."),
      (signal) => chooseUser(task, signal),
    ];
  const tally = new Tally({ user, task });
  /** @type {Record<string, number>} */
  const limits = {};
  const grants = pagedTable({
    list: "grants",
    columns: GRANT_COLUMNS.with(0, "Grant"),
    cells: (/** @type {import("./api.js").Grant} */ grant) => grantCells(grant, client, false),
    none: () => empty("No grants"),
  });
  return [
    heading(
      label(task),
      ["A task of ", label(user), ", across all its grants, renewals and sub-agents."],
      h("a", { class: "button", href: href("activity", { user, task }) }, "All records"),
    ),
    async (signal) => {
      const { records, warnings = [], archived } = await tally.update(signal);
      const gaps = [archiveNotice(archived), gapNotice("This page may be incomplete", warnings)];
      if (records.length === 0)
        return [
          ...gaps,
          card("unknown", "No such task", empty("Nothing on record", "Names are matched exactly.")),
        ];
      const tiles = SECTIONS.map(({ name, title, meaning }) =>
        tile(title, total(tally, name), meaning),
      );
      return [
        ...gaps,
        h("dl", { class: "card facts totals" }, tiles),
        ...SECTIONS.map((section) => sectionCard(tally, section, limits)),
        card("grants", "Grants", await grants({ user, task, status: "all", fold: "true" }, signal)),
      ];
    },
  ];
}
