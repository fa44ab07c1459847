// Calls to remit-binding, the installed program that does whatever waits or starts a process.
import { spawn, spawnSync } from "node:child_process";
import { Invalid, Unavailable, makeError } from "./errors.js";
import { installation, pathText } from "./native.js";

/**
 * @typedef {Record<string, any>} Row
 * @typedef {{rows: Row[], error?: Error}} Answer
 * @typedef {{operands?: readonly string[], fields?: string[], signal?: AbortSignal}} Extras
 */

const CALLS_MAX = 8;

/**
 * One entry may stand for a list of one.
 * @param {unknown} value
 * @returns {any[]}
 */
export const entries = (value) => (Array.isArray(value) ? value : [value]);

/** @param {unknown} value */
export const toJson = (value) =>
  JSON.stringify(value, function (key, item) {
    return this[key] instanceof URL && this[key].protocol === "file:" ? pathText(this[key]) : item;
  });

/** @param {string} name */
export const flagName = (name) =>
  name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`).replaceAll("_", "-");

/**
 * @param {string} name
 * @param {any} entry
 * @returns {string[]}
 */
function toFlags(name, entry) {
  if (entry === true) return [`--${name}`];
  if (typeof entry === "string" || entry instanceof URL) return [`--${name}=${pathText(entry)}`];
  if (name !== "deny-read" && name !== "deny-write") return [`--${name}=${toJson(entry)}`];
  if (
    Object.keys(entry ?? {})
      .sort()
      .join() !== "except,path"
  ) {
    throw new Invalid(`${name}: expected a path, or {path, except}`);
  }
  return [...toFlags(name, entry.path), ...flags({ except: entry.except })];
}

/**
 * {denyRead: ["a", "b"]} is --deny-read=a --deny-read=b.
 * @param {object} options
 */
function flags(options) {
  return Object.entries(options)
    .filter(([, value]) => value !== undefined && value !== null && value !== false)
    .flatMap(([name, value]) => entries(value).flatMap((entry) => toFlags(flagName(name), entry)));
}

/** @param {readonly string[]} words */
function refuseNul(words) {
  if (words.some((word) => typeof word !== "string" || word.includes("\0"))) {
    throw new Invalid("expected strings that hold no NUL");
  }
  return words;
}

/**
 * @param {number} channel
 * @param {string} operation
 * @param {object} options
 * @param {readonly string[]} [operands]
 */
export const commandLine = (channel, operation, options, operands = []) =>
  refuseNul([String(channel), operation, "--json", ...flags(options), "--", ...operands]);

/** @param {string[]} fields */
export const toMessage = (fields) => [...refuseNul(fields), "\0"].join("\0");

/**
 * @param {string} text
 * @returns {Answer}
 */
export function readAnswer(text) {
  /** @type {Row[]} */
  const rows = text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  const outcome = rows.at(-1)?.outcome;
  if (!outcome) return { rows, error: new Unavailable("remit-binding ended without an answer") };
  rows.pop();
  return outcome.status === "ok" ? { rows } : { rows, error: makeError(outcome) };
}

/** @param {Answer} answer */
export function result({ rows, error }) {
  if (error) throw error;
  return rows;
}

/**
 * One operation. Ctrl-C does not reach it, so that a revocation is not cut short.
 * @param {string} operation
 * @param {object} options
 * @param {Extras} [extras]
 */
export function start(operation, options, { operands, fields, signal } = {}) {
  const message = fields && toMessage(fields);
  const child = spawn(installation().helper, commandLine(0, operation, options, operands), {
    stdio: ["pipe", "pipe", "inherit"],
    detached: true,
    signal,
  });
  /** @type {Promise<Answer>} */
  const answer = new Promise((resolve) => {
    let text = "";
    child.on("error", (cause) => resolve({ rows: [], error: new Unavailable(cause.message) }));
    child.on("close", () => resolve(readAnswer(text)));
    child.stdout?.setEncoding("utf8").on("data", (chunk) => (text += chunk));
  });
  // If the helper has ended, its answer says why.
  child.stdin?.on("error", () => {});
  if (message) child.stdin?.write(message);
  return { child, answer };
}

let running = 0;
/** @type {((value?: unknown) => void)[]} */
const waiting = [];

/**
 * Only a few run at a time, so that a thousand tasks do not start a thousand processes.
 * @param {Parameters<typeof start>} call
 */
export async function perform(...call) {
  if (running < CALLS_MAX) running++;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    return await start(...call).answer;
  } finally {
    const next = waiting.shift();
    if (next) next();
    else running--;
  }
}

/**
 * Only for what is local and brief.
 * @param {string} operation
 * @param {object} options
 */
export function performSync(operation, options) {
  const { stdout } = spawnSync(installation().helper, commandLine(0, operation, options), {
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
  });
  return readAnswer(stdout ?? "");
}
