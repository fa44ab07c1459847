// Who may call the service, how each is proved, and what each harness may mint. Read-only.

import { get } from "./api.js";
import { aside, code, h, joined, label, muted } from "./dom.js";
import { duration, moment } from "./format.js";
import { href } from "./route.js";
import { rule, scopeRules } from "./scope.js";
import { badge, card, empty, heading, table } from "./widgets.js";

/**
 * @typedef {import("./api.js").Scope} Scope
 * @typedef {{issuer: string, audience: string, user_claim?: string,
 *   require?: Record<string, string | string[]>, isolate_users?: boolean}} Identity
 * @typedef {{users: string[], audiences?: string[], max_ttl?: number, allow?: Scope | "*",
 *   approve?: Scope, deny?: Scope, identity?: Identity}} Policy
 * @typedef {{name: string, role: string, audience?: string, created_at: string,
 *   identity?: Identity, policy?: Policy, policy_version?: number}} Registration
 */

const DEFAULT_TTL = 3600;

const clientLink = (/** @type {string} */ name) =>
  h("a", { href: href(`clients/${encodeURIComponent(name)}`) }, label(name));

/** @param {Identity} identity */
const requirements = (identity) =>
  Object.entries(identity.require ?? {}).flatMap(([claim, patterns]) =>
    [patterns].flat().map((pattern) => code(`${claim}=${pattern}`)),
  );

/** @param {Identity} identity */
const identityRules = (identity) => [
  rule("Issuer", code(identity.issuer)),
  rule("Token audience", code(identity.audience)),
  identity.require && rule("Requires", requirements(identity)),
  rule("User claim", code(identity.user_claim ?? "sub")),
  identity.isolate_users && rule("Isolation", "listing and revoking need the user's proof too"),
];

/** @param {string[]} names @param {string} any */
const nameList = (names, any) => (names.includes("*") ? h("em", {}, any) : names.map(code));

/** @param {string} title @param {import("./dom.js").Child} rules */
const group = (title, rules) => [h("h3", {}, title), h("dl", { class: "rules" }, rules)];

/** @param {string} summary @param {unknown} value */
const asJson = (summary, value) =>
  h(
    "details",
    {},
    h("summary", {}, summary),
    JSON.stringify(value, null, 2)
      .split("\n")
      .map((line) => h("div", {}, code(line))),
  );

/** @param {Policy} policy */
const policyWords = (policy) =>
  h(
    "div",
    { class: "policy" },
    group("For", [
      rule("Users", nameList(policy.users, "any user")),
      rule("Audiences", nameList(policy.audiences ?? ["local"], "any audience")),
      rule("At most", duration(policy.max_ttl ?? DEFAULT_TTL)),
    ]),
    policy.identity && group("The user must be proven by", identityRules(policy.identity)),
    group(
      "May grant",
      policy.allow === "*" ? rule("Do", "anything") : scopeRules(policy.allow, "allow"),
    ),
    policy.approve && group("Needs approval", scopeRules(policy.approve, "allow")),
    policy.deny && group("Added to every grant", scopeRules(policy.deny, "deny")),
    asJson("The whole policy, as JSON", policy),
  );

/** @param {Registration} client */
const clientDetail = ({ name, role, audience, created_at, identity, policy, policy_version }) => [
  heading(
    [label(name), badge("plain", role)],
    ["A client. Change it with ", code("remit client"), " and ", code("remit policy"), "."],
  ),
  h(
    "dl",
    { class: "card facts few" },
    rule("Proved by", identity ? "OpenID Connect" : "API key"),
    audience && rule("Audience", label(audience)),
    rule("Added (UTC)", moment(created_at)),
  ),
  identity &&
    card(
      "identity",
      "Identity",
      h(
        "div",
        { class: "policy" },
        h("dl", { class: "rules" }, identityRules(identity)),
        asJson("All settings, as JSON", identity),
      ),
    ),
  policy && card("policy", "Policy", policyWords(policy), muted(`version ${policy_version}`)),
];

/** @param {Registration} client */
const cells = ({ name, role, audience, created_at, identity, policy_version }) => [
  clientLink(name),
  [badge("plain", role), audience && aside("for ", label(audience))],
  identity
    ? [
        code(identity.issuer),
        aside("audience ", code(identity.audience)),
        identity.require && aside("requires ", joined(requirements(identity))),
      ]
    : "API key",
  policy_version ? `version ${policy_version}` : label(null),
  moment(created_at),
];

/** @param {import("./route.js").View} view @returns {import("./visit.js").Page} */
export const clientsPage = ({ id }) => [
  !id && heading("Clients", "Who may call the service, and what each harness may grant."),
  async (signal) => {
    /** @type {{clients: Registration[]}} */
    const { clients } = await get("/v1/clients", {}, signal);
    if (id) {
      const client = clients.find(({ name }) => encodeURIComponent(name) === id);
      return client
        ? clientDetail(client)
        : empty("There is no such client", "It may have been removed.");
    }
    const columns = ["Client", "Role", "Proved by", "Policy", "Added (UTC)"];
    const names = clients.map(({ name }) => name);
    return h(
      "section",
      { class: "card", id: "clients" },
      table(columns, clients.map(cells), names),
    );
  },
];
