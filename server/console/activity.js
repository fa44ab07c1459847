// The whole log, under a chart of recent decisions.

import { activityChart } from "./chart.js";
import { h } from "./dom.js";
import { filterForm, PERIOD, pick } from "./filters.js";
import { DAY, HOUR } from "./format.js";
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

/** @param {import("./route.js").View} view */
export function activityPage({ query, signal }) {
  const range = RANGES.find(({ name }) => name === query.range) ?? RANGES[1];
  const links = RANGES.map(({ name, title }) =>
    h(
      "a",
      {
        id: `range-${name}`,
        href: href("activity", { ...query, range: name }),
        "aria-current": String(name === range.name),
      },
      title,
    ),
  );
  const chart = activityChart({ since: Date.now() - range.span, until: Date.now() }, signal);
  const none = empty("No record matches", "A host may not have sent its receipts yet.");
  return [
    heading("Activity", "Every decision, grant, approval, revocation and admin change."),
    card("chart", "All actions", chart, h("div", { class: "segments" }, links)),
    filterForm("activity", FIELDS, query, "Filter"),
    card("timeline", "Log", timeline(pick(FIELDS, query), { showsTask: true, none, signal })),
  ];
}
