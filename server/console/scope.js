// Scopes and caveats in plain words.

import { aside, code, h, label, muted } from "./dom.js";
import { count } from "./format.js";

/** @typedef {import("./api.js").Scope} Scope */

/**
 * What each kind lets a holder do, and what denying it forbids.
 * @type {Record<string, string[]>}
 */
const VERBS = {
  read: ["Read", "Never see"],
  write: ["Read and write", "Never change"],
  exec: ["Run", "Never run"],
  net: ["Connect to", "Never connect to"],
  http: ["Request", "Never request"],
  credential: ["Use the credential", "Never use the credential"],
  tool: ["Call", "Never call"],
  env: ["Pass on", "Never pass on"],
};

/** @type {Record<string, string>} */
const ANYTHING = { exec: "any command", net: "any host" };

/** @param {string} name @param {import("./api.js").Constraint} constraint */
function constraintWords(name, { one_of, min, max, pattern, path, url }) {
  const parts = [
    one_of && one_of.map((value) => JSON.stringify(value)).join(" or "),
    min !== undefined && `at least ${min}`,
    max !== undefined && `at most ${max}`,
    pattern !== undefined && `like ${JSON.stringify(pattern)}`,
    path && `a path that it may ${path}`,
    url && "a URL that it may connect to",
  ];
  return `${name} is ${parts.filter(Boolean).join(" and ") || "anything"}`;
}

const quote = (/** @type {string} */ word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word);

/** @param {string} kind @param {import("./api.js").Entry} entry */
function entryWords(kind, entry) {
  if (entry === "*" && kind in ANYTHING) return h("em", {}, ANYTHING[kind]);
  if (typeof entry === "string") return code(entry);
  if (Array.isArray(entry)) return code(entry.map(quote).join(" "));
  if ("path" in entry) {
    const exceptions = (entry.except ?? []).flatMap((path, at) => [
      muted(at === 0 ? " except " : " and "),
      code(path),
    ]);
    return h("span", {}, code(entry.path), exceptions);
  }
  const limits = Object.entries(entry.args ?? {}).map((pair) => constraintWords(...pair));
  if (entry.closed) limits.push("no other argument is given");
  const condition = limits.length > 0 && muted(" where ", label(limits.join(", and ")));
  return h("span", {}, code(entry.name), condition);
}

/** @param {string} verb @param {import("./dom.js").Child} what @param {string} [style] */
export const rule = (verb, what, style) =>
  h("div", { class: style }, h("dt", {}, verb), h("dd", {}, what));

/**
 * On whose word the user is who the request says.
 * @param {import("./api.js").Proof | null} proof
 */
export const provenBy = (proof) =>
  proof ? aside("proven by ", label(proof.issuer)) : aside("as the harness says");

/** @param {Scope | undefined} scope @param {"allow" | "deny"} effect */
export function scopeRules(scope, effect) {
  const rules = Object.entries(scope ?? {})
    .filter(([, entries]) => entries.length > 0)
    .map(([kind, entries]) => {
      const verb = VERBS[kind]?.[effect === "allow" ? 0 : 1] ?? `${effect} ${kind}`;
      return rule(
        verb,
        entries.map((entry) => entryWords(kind, entry)),
        effect,
      );
    });
  return rules.length === 0 && effect === "allow" ? [rule("Do", "nothing")] : rules;
}

/** @param {import("./api.js").Grant} grant */
export const grantRules = (grant) =>
  h(
    "dl",
    { class: "rules" },
    scopeRules(grant.allow, "allow"),
    scopeRules(grant.deny, "deny"),
    grant.pin?.map((pin) => rule("Pinned", code(JSON.stringify(pin)))),
    grant.uses !== undefined && rule("At most", `${count(grant.uses, "use")} on each host`),
  );

/** @param {string} caveat @returns {HTMLElement[]} */
function caveatRules(caveat) {
  const [, name, value] = /^(\S+) (.*)$/s.exec(caveat) ?? [];
  if (name === "hop" || name === "agent") return [];
  if (name === "time-before") return [rule("Until", code(value))];
  try {
    if (name === "allow" || name === "deny") return scopeRules(JSON.parse(value), name);
  } catch {
    // A holder wrote it, and a host may have cut it short: it is shown as it is.
  }
  return [rule("Caveat", code(caveat))];
}

/** Each allow is a complete list, so two in one hop are kept apart. @param {string[]} caveats */
export function hopRules(caveats) {
  const allows = caveats.flatMap((caveat, at) => (caveat.startsWith("allow ") ? [at] : []));
  return h(
    "dl",
    { class: "rules" },
    allows.length === 0 && rule("Inherits", "what its parent may do"),
    caveats.flatMap((caveat, at) => [
      allows.indexOf(at) > 0 && rule("Then", "narrowed again, to"),
      ...caveatRules(caveat),
    ]),
  );
}

/** A few words for a list. @param {Scope | undefined} allow */
export function scopeSummary(allow) {
  const kinds = ["write", "read", "exec", "net", "http", "credential", "tool", "env"];
  const entries = kinds.flatMap((kind) => (allow?.[kind] ?? []).map((entry) => ({ kind, entry })));
  const shown = entries.slice(0, 2);
  const rest = entries.length - shown.length;
  return shown.map(({ kind, entry }, at) =>
    h(
      "div",
      {},
      muted(`${kind} `),
      entryWords(kind, entry),
      at > 0 && rest > 0 && muted(` +${rest} more`),
    ),
  );
}
