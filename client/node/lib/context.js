// The current token.
import { AsyncLocalStorage } from "node:async_hooks";
import { isGeneratorObject } from "node:util/types";
import { Denied } from "./errors.js";

/** @typedef {import("./token.js").Token} Token */

/** @type {AsyncLocalStorage<Token>} */
const storage = new AsyncLocalStorage();

export function current() {
  const token = storage.getStore();
  if (token) return token;
  throw new Denied("no token: call this inside remit.task(...) or remit.load().use(...)");
}

/**
 * Makes a method run under a token, whoever calls it.
 * @param {Token} token
 * @param {any} object
 * @param {string} name
 */
export function bindMethod(token, object, name) {
  const method = object[name];
  object[name] = (/** @type {unknown[]} */ ...args) =>
    storage.run(token, () => method.apply(object, args));
}

/**
 * A generator's body runs as whoever iterates it, so it is bound to the token that made it.
 * @template T
 * @param {Token} token
 * @param {T} result
 */
export function bindIfGenerator(token, result) {
  if (typeof result === "object" && isGeneratorObject(result)) {
    for (const name of ["next", "return", "throw"]) bindMethod(token, result, name);
  }
  return result;
}

/**
 * @template T
 * @param {Token} token
 * @param {() => T} body
 */
export const runUnder = (token, body) => bindIfGenerator(token, storage.run(token, body));
