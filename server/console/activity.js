// The whole log, under a chart of recent decisions.

import { activityChart } from "./chart.js";
import { h } from "./dom.js";
import { filterForm, PERIOD, periodProblem, pick } from "./filters.js";
import { DAY, HOUR, now, rfc3339 } from "./format.js";
import { respeller } from "./names.js";
import { timeline } from "./records.js";
import { href } from "./route.js";
import { card, empty, heading } from "./widgets.js";

const RANGES = [
  { name: "hour", title: "Hour", span: HOUR },
  { name: "day", title: "Day", span: DAY },
  { name: "month", title: "30 days", span: 30 * DAY },
];

const anyOf = (/** @type {string[]} */ ...values) => ({
  "": "Any",
  ...Object.fromEntries(values.map((value) => [value, value])),
});

/** @type {import("./filters.js").Field[]} */
const FIELDS = [
  { name: "user", title: "User" },
  { name: "task", title: "Task" },
  { name: "agent", title: "Agent" },
  { name: "host", title: "Host" },
  { name: "grant", title: "Grant id" },
  { name: "line", title: "Line" },
  { name: "path", title: "Path", wide: true },
  {
    name: "type",
    title: "Record",
    choices: anyOf(
      "receipt",
      "grant",
      "refusal",
      "approval",
      "hop",
      "revocation",
      "closure",
      "freeze",
      "client",
      "key",
      "store",
    ),
  },
  {
    name: "action",
    title: "Action",
    choices: anyOf(
      "read",
      "write",
      "exec",
      "net",
      "http",
      "credential",
      "tool",
      "env",
      "shell",
      "verify",
      "exit",
      "close",
    ),
  },
  { name: "verdict", title: "Verdict", choices: anyOf("allowed", "denied") },
  ...PERIOD,
];

/**
 * A start that was typed overrides the range, until a range is chosen.
 * @param {import("./api.js").Query} query
 * @param {AbortSignal} signal
 * @param {import("./api.js").Query} typed
 */
async function chartCard(query, signal, typed) {
  const chosen = RANGES.find(({ name }) => name === typed.range) ?? RANGES[1];
  const links = RANGES.map(({ name, title }) =>
    h(
      "a",
      {
        id: `range-${name}`,
        href: href("activity", { ...typed, since: "", range: name }),
        "aria-current": String(!query.since && name === chosen.name),
      },
      title,
    ),
  );
  const until = query.until ? Date.parse(query.until) : now();
  const since = query.since ? Date.parse(query.since) : until - chosen.span;
  const chart = await activityChart({ since: rfc3339(since), ...query }, { since, until }, signal);
  const title = Object.keys(query).length > 0 ? "Matching actions" : "All actions";
  return card("chart", title, chart, h("div", { class: "segments" }, links));
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export function activityPage({ query: typed, client }) {
  const filters = pick(FIELDS, typed);
  const respell = respeller("activity", filters, client);
  const none = () => empty("No record matches", "A host may not have sent its receipts yet.");
  const log = timeline(client, { showsTask: true, none });
  const problem = periodProblem(filters);
  // Two parts, so that a costly chart does not slow the log.
  return [
    heading("Activity", "Every decision, grant, approval, revocation and admin change."),
    filterForm("activity", FIELDS, typed, "Filter"),
    problem ??
      (async (signal) => {
        const { query, notes } = await respell(signal);
        return [...notes, await chartCard(query, signal, typed)];
      }),
    !problem &&
      (async (signal) => {
        const { query } = await respell(signal);
        return card("timeline", "Log", await log({ ...query, order: "desc" }, signal));
      }),
  ];
}
