// The service's API.

import { setServiceTime } from "./format.js";
import { reportRefusal, sessionHeaders } from "./session.js";

/**
 * @typedef {Record<string, string | undefined>} Query
 * @typedef {{name: string, role: string, user?: string}} Client
 * @typedef {string | string[] | {name: string, args?: Record<string, Constraint>,
 *   closed?: boolean} | {path: string, except?: string[]}} Entry
 * @typedef {{one_of?: unknown[], min?: number, max?: number, pattern?: string, path?: string,
 *   url?: boolean}} Constraint
 * @typedef {Record<string, Entry[]>} Scope
 * @typedef {{id: string, status: string, user: string | null, task: string | null,
 *   agent: string | null, audience: string | null, client: string, created_at: string,
 *   expires_at: string | null, revoked_at?: string | null, reason?: string, allow?: Scope,
 *   deny?: Scope, pin?: object[], uses?: number, could?: string, except?: string[],
 *   policy_version: number | null,
 *   proof: Proof | null, request_reason?: string | null, approved_by?: string | null,
 *   renews?: string | null, line?: string | null, renewals?: number}} Grant
 * @typedef {{id: string, status: string, created_at: string, allowed: number, denied: number,
 *   hops: number}} LineGrant
 * @typedef {{issuer: string, subject: string}} Proof
 * @typedef {Grant & {ttl: number, deadline: string, held: {asked: string, approve: string}[],
 *   warnings: string[], decided_at: string | null, decided_by: string | null,
 *   decision_reason: string | null, collected_at: string | null, grant_status?: string}} Approval
 * @typedef {{id: string, prefix: string, parent: string | null, agent: string | null,
 *   caveats: string[], time: string, revoked_at: string | null}} Hop
 * @typedef {{hop?: string | null, action: string, target: string, use?: string | null,
 *   verdict: string, count: number, last: string, observed?: boolean}} Use
 * @typedef {Grant & {hops: Hop[], used: Use[], used_is_complete: boolean,
 *   totals: {allowed: number, denied: number}, hosts: Host[], awaited_hosts: string[],
 *   line_grants?: LineGrant[],
 *   changed: {paths: number, guarded: {path: string, exemption: string}[], is_complete: boolean}
 *   }} Detail
 * @typedef {{seq: number, time: string, type: string, grant?: string, user?: string, task?: string,
 *   agent?: string, host?: string, action?: string, target?: string, verdict?: string,
 *   reason?: string, use?: string, by?: string, hop_id?: string, run?: string,
 *   operation?: string, status?: number, observed?: boolean, exemption?: string,
 *   credential?: string, sent?: number, received?: number, inspected?: boolean, arguments?: string,
 *   client?: {policy_version?: number}, renews?: string | null,
 *   lines?: number}} LogRecord
 * @typedef {{name: string, audience: string, seen_at: string | null,
 *   complete_until: string | null, removed_at: string | null, stale_after: number,
 *   stale_at: string | null, is_stale: boolean}} Host
 * @typedef {{user: string | null, all: boolean, frozen_at: string, frozen_by: string,
 *   reason: string | null, unheard: Host[]}} Freeze
 * @typedef {keyof typeof ROLES} Power
 */

const PAGE_MAX = 1000;
const TIMEOUT = 15_000;
const SEARCH_TIMEOUT = 60_000;

/** A 429 had no effect, so a short one is waited out, so many times. */
const RETRIES = 2;
const RETRY_SECONDS_MAX = 5;

/** The service decides. This only keeps the console from offering what it would refuse. */
const ROLES = {
  list: ["admin", "auditor", "harness"],
  audit: ["admin", "auditor"],
  answer: ["admin", "approver"],
  revoke: ["admin", "harness"],
  freeze: ["admin"],
};

export const may = (/** @type {Client} */ client, /** @type {Power} */ power) =>
  ROLES[power].includes(client.role);

let pausedUntil = 0;

/** For how many more milliseconds the service has asked to be left alone. */
export const pauseLeft = () => pausedUntil - performance.now();

/** An answer that is no success. `status` is 0 if there was none. */
export class ApiError extends Error {
  /** @param {string} message @param {number} status @param {any} [body] */
  constructor(message, status, body) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

/** @param {string} target @param {RequestInit} options @param {number} timeout */
async function exchange(target, options, timeout) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), timeout);
  const signal = AbortSignal.any([late.signal, options.signal ?? late.signal]);
  try {
    const response = await fetch(target, { ...options, signal, cache: "no-store" });
    return { response, text: await response.text() };
  } catch {
    const silence = `The service did not answer within ${timeout / 1000} seconds.`;
    throw new ApiError(late.signal.aborted ? silence : "The service cannot be reached.", 0);
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/**
 * @param {string} target
 * @param {RequestInit & {timeout?: number, retries?: number}} options
 * @param {Record<string, string>} [credentials] headers in place of the session's
 * @returns {Promise<any>}
 */
export async function call(
  target,
  { timeout = TIMEOUT, retries = RETRIES, ...options },
  credentials,
) {
  const proof = credentials ?? (await sessionHeaders());
  const headers = { ...proof, "Content-Type": "application/json" };
  const { response, text } = await exchange(target, { ...options, headers }, timeout);
  const body = parse(text);
  setServiceTime(Date.parse(response.headers.get("Date") ?? ""));
  if (response.ok && body !== null) return body;
  const pause = Number(response.headers.get("Retry-After"));
  if (pause > 0) pausedUntil = Math.max(pausedUntil, performance.now() + 1000 * pause);
  if (response.status === 429 && retries > 0 && pause > 0 && pause <= RETRY_SECONDS_MAX) {
    await new Promise((done) => setTimeout(done, 1000 * pause));
    return call(target, { ...options, timeout, retries: retries - 1 }, credentials);
  }
  if (response.status === 401 && !credentials) reportRefusal(proof);
  const message = body?.detail ?? `The service's answer (${response.status}) cannot be read.`;
  throw new ApiError(message, response.status, body);
}

/** Leaves out what is empty. @param {Query} query */
export function queryString(query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) parameters.set(name, value);
  const text = parameters.toString().replaceAll("+", "%20");
  return text && `?${text}`;
}

/** @param {string} path @param {Query} query @param {AbortSignal} signal */
export const get = (path, query, signal, timeout = SEARCH_TIMEOUT) =>
  call(path + queryString(query), { signal, timeout });

/** @param {string} path @param {object} body */
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

/**
 * Reads pages until it has `count` items, since a page may be short or empty before the end.
 * @param {"grants" | "approvals" | "records"} list
 * @param {Query} query
 * @param {number} count
 * @param {AbortSignal} signal
 * @returns {Promise<{items: any[], next: string | null, archived?: {seq: number},
 *   warnings: string[]}>}
 */
export async function collect(list, query, count, signal) {
  const path = list === "records" ? "/v1/audit" : `/v1/${list}`;
  const items = [];
  let next = query.cursor ?? null;
  let archived;
  const warnings = new Set();
  do {
    const limit = String(Math.min(count - items.length, PAGE_MAX));
    const page = await get(path, { ...query, limit, cursor: next ?? undefined }, signal);
    items.push(...page[list]);
    archived = page.archived;
    for (const warning of page.warnings ?? []) warnings.add(warning);
    next = page.next === null ? null : String(page.next);
  } while (next !== null && items.length < count);
  return { items, next, archived, warnings: [...warnings] };
}
