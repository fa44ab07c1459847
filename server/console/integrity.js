// Whether the log verifies, and how far each host has reported.

import { get } from "./api.js";
import { button, code, fill, h, label } from "./dom.js";
import { count, moment, now, number, rfc3339 } from "./format.js";
import { fetchHosts, hostTable } from "./hosts.js";
import { refresh } from "./route.js";
import { badge, card, heading, notice, table } from "./widgets.js";

/** @typedef {{seq: number | null, problem: string}} Problem */

const PROBLEMS_MAX = 200;

/**
 * The last result, beside the page's link. Verifying reads the whole log, so it waits for a visit.
 */
export const logState = h("span", { id: "log-state" }, badge("plain", "unchecked"));

/** @param {HTMLProgressElement} progress @param {AbortSignal} signal */
async function verify(progress, signal) {
  /** @type {Problem[]} */
  const problems = [];
  let page;
  do {
    page = await get("/v1/audit/verify", { cursor: page && String(page.next) }, signal);
    problems.push(...page.problems);
    progress.max = Math.max(page.total, 1);
    progress.value = page.checked;
  } while (page.next !== null && problems.length < PROBLEMS_MAX);
  const archived = page.archived?.seq ?? 0;
  /** @type {string[]} */
  const unchecked = page.unchecked ?? [];
  const isWhole = page.next === null;
  return {
    problems,
    unchecked,
    total: page.total - archived,
    archived,
    isWhole,
    time: rfc3339(now()),
  };
}

/** @param {string[]} unchecked */
const gaps = (unchecked) =>
  unchecked.length > 0 &&
  notice(
    "warn",
    "Not checked",
    unchecked.map((text) => h("p", {}, label(text))),
  );

/** @param {Awaited<ReturnType<typeof verify>>} verdict */
function report({ problems, unchecked, total, archived, isWhole, time }) {
  if (problems.length === 0) {
    const isPartial = unchecked.length > 0;
    fill(logState, isPartial ? badge("warn", "in part") : badge("good", "verified"));
    const summary = notice(
      "good",
      "The log verifies",
      `${count(total, "record")}, checked at `,
      moment(time),
      " UTC.",
      !isPartial && " Clients, keys and hosts agree with it.",
      archived > 0 && ` Not checked: ${count(archived, "earlier record")} in archives.`,
    );
    return [summary, gaps(unchecked)];
  }
  fill(logState, badge("bad", "broken"));
  return [
    notice(
      "bad",
      "The log does not verify",
      !isWhole && "At least ",
      `${count(problems.length, "problem")} found.`,
    ),
    table(
      ["Record", "Problem"],
      problems.map(({ seq, problem }) => [seq ? number(seq) : "—", label(problem)]),
    ),
    gaps(unchecked),
  ];
}

const footnote = () =>
  h(
    "p",
    { class: "footnote" },
    "This is the service checking itself. To detect a cut tail or a dishonest service, run ",
    code("remit audit verify"),
    " against a checkpoint that is kept elsewhere.",
  );

/** @returns {import("./visit.js").Page} */
export function integrityPage() {
  const progress = h("progress", { "aria-label": "Records checked" });
  /**
   * Kept, since an update must not read the whole log again.
   * @type {Awaited<ReturnType<typeof verify>> | null}
   */
  let verdict = null;
  function verifyAgain() {
    verdict = null;
    refresh();
  }
  return [
    heading("Integrity", "Whether the record is intact, and how much of it has arrived."),
    progress,
    async (signal) => {
      if (!verdict) {
        progress.hidden = false;
        fill(logState, badge("plain", "unchecked"));
        verdict = await verify(progress, signal).finally(() => (progress.hidden = !signal.aborted));
      }
      const again = button("Verify again", verifyAgain, "small");
      return card("verification", "Hash chain", [...report(verdict), footnote()], again);
    },
    async (signal) => card("hosts", "Tool hosts", hostTable(await fetchHosts(signal))),
  ];
}
