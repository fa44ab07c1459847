// The stop switch: who is frozen, and which hosts have not heard.

import { call, get, may, post, queryString } from "./api.js";
import { confirmChange } from "./confirm.js";
import { aside, button, code, fill, h, joined, label } from "./dom.js";
import { trim } from "./filters.js";
import { count, moment } from "./format.js";
import { hostTable } from "./hosts.js";
import { spellings } from "./names.js";
import { href } from "./route.js";
import { rule } from "./scope.js";
import { empty, heading, notice } from "./widgets.js";

/** @typedef {import("./api.js").Freeze} Freeze */

const NAMES_IN_BANNER = 3;

/** @param {{user: string | null}} freeze */
const who = ({ user }) => (user === null ? "Everyone" : label(user));

/** @param {HTMLElement[]} names */
const aFew = (names) => [
  ...joined(names.slice(0, NAMES_IN_BANNER)),
  names.length > NAMES_IN_BANNER && ` and ${names.length - NAMES_IN_BANNER} more`,
];

/** @param {Freeze[]} freezes */
export function freezeBanner(freezes) {
  if (freezes.length === 0) return null;
  const unheard = new Set(freezes.flatMap((freeze) => freeze.unheard.map(({ name }) => name)));
  const title = freezes.some(({ all }) => all)
    ? "Everyone is frozen."
    : ["Frozen: ", ...aFew(freezes.map(({ user }) => label(user))), "."];
  return h(
    "p",
    { role: "status" },
    h("strong", {}, title),
    unheard.size > 0 && [" Not yet heard by ", ...aFew([...unheard].map(label)), "."],
    " ",
    h("a", { href: href("freezes") }, "Details"),
  );
}

/** A misspelt name would stop nobody. @param {string} user */
async function doubtName(user) {
  const { signal } = new AbortController();
  const { grants } = await get("/v1/grants", { user, status: "all", limit: "1" }, signal);
  if (grants.length > 0) return null;
  const others = (await spellings("user", user, signal)).map(code);
  const hint = others.length > 0 && [" On record: ", ...joined(others), "."];
  return notice("warn", "No grant has this user", "Names are matched exactly.", hint);
}

/**
 * @param {string | null} user
 * @param {(answer: {revoked: unknown[], cancelled?: unknown[]}) => void} report
 */
function confirmFreeze(user, report) {
  const warning = h("div");
  confirmChange({
    title: user === null ? "Freeze everyone?" : "Freeze this user?",
    subject: h("strong", {}, who({ user })),
    effect:
      "Live grants are revoked, their sandboxed commands are ended, and waiting requests are cancelled. Nothing is minted or renewed until a thaw, which brings no grant back.",
    warning,
    verb: "Freeze",
    style: "danger solid",
    reasonFor: "the log",
    failed: "The freeze was not confirmed",
    send: (reason) =>
      post("/v1/freezes", { ...(user === null ? { all: true } : { user }), reason }).then(report),
  });
  // Advice must not delay the switch, nor fail it.
  if (user !== null)
    doubtName(user).then(
      (doubt) => fill(warning, doubt),
      () => {},
    );
}

/** @param {Freeze} freeze @param {boolean} isAllFrozen @param {() => void} report */
const confirmThaw = ({ user }, isAllFrozen, report) =>
  confirmChange({
    title: user === null ? "Thaw everyone?" : "Thaw this user?",
    subject: h("strong", {}, who({ user })),
    effect: [
      user !== null && isAllFrozen
        ? "The freeze of everyone still holds."
        : "Grants can be minted again. What was revoked stays revoked.",
      user === null && " Users who were frozen by name stay frozen.",
    ],
    verb: "Thaw",
    style: "primary",
    failed: "The thaw was not confirmed",
    send: () =>
      call(`/v1/freezes${queryString(user === null ? { all: "true" } : { user })}`, {
        method: "DELETE",
      }).then(report),
  });

/** @param {Freeze} freeze @param {import("./dom.js").Child} action */
const freezeCard = (freeze, action) =>
  h(
    "section",
    { class: "card freeze", "data-key": JSON.stringify(freeze.user) },
    h("header", {}, h("h2", {}, who(freeze)), action),
    h(
      "dl",
      { class: "facts few" },
      rule("Frozen (UTC)", moment(freeze.frozen_at)),
      rule("By", label(freeze.frozen_by)),
      rule("Reason", label(freeze.reason)),
    ),
    freeze.unheard.length === 0
      ? notice("good", "Every host has heard")
      : [
          notice(
            "warn",
            `Not yet heard by ${count(freeze.unheard.length, "host")}`,
            "A host accepts the revoked tokens until it hears, or until its list is stale.",
          ),
          hostTable(freeze.unheard),
        ],
  );

/** @param {HTMLElement} result */
function freezeForm(result) {
  const user = h("input", {
    id: "freeze-user",
    required: true,
    pattern: ".*\\S.*",
    spellcheck: "false",
    autocapitalize: "none",
  });
  /** @param {{revoked: unknown[], cancelled?: unknown[]}} answer */
  function report({ revoked, cancelled = [] }) {
    form.reset();
    const effect = `${count(revoked.length, "grant")} revoked, ${count(cancelled.length, "request")} cancelled.`;
    fill(result, notice("info", "Frozen", effect));
  }
  const form = h(
    "form",
    { class: "filters", autocomplete: "off" },
    h("label", { class: "wide" }, "User", user),
    h("button", { class: "danger" }, "Freeze user"),
    button("Freeze everyone", () => confirmFreeze(null, report), "danger solid"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    confirmFreeze(trim(user.value), report);
  };
  return form;
}

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export function freezesPage({ client }) {
  const result = h("div", { id: "freeze-result" });
  const mayFreeze = may(client, "freeze");
  return [
    heading(
      "Freezes",
      "A freeze revokes, cancels what waits, and refuses new grants until a thaw.",
    ),
    mayFreeze ? freezeForm(result) : aside("Only an admin can freeze and thaw."),
    result,
    async (signal) => {
      /** @type {{freezes: Freeze[]}} */
      const { freezes } = await get("/v1/freezes", {}, signal);
      if (freezes.length === 0) return h("section", { class: "card" }, empty("Nobody is frozen"));
      const isAllFrozen = freezes.some(({ all }) => all);
      return freezes.map((freeze) => {
        const thaw = () => confirmThaw(freeze, isAllFrozen, () => fill(result));
        return freezeCard(freeze, mayFreeze && button("Thaw", thaw));
      });
    },
  ];
}
