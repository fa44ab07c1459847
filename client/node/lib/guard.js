// Checks a function's calls as those of a tool.
import { isAsyncFunction, isGeneratorFunction } from "node:util/types";
import { bindIfGenerator, current } from "./context.js";
import { COMPUTED, hasDefaultObject, readDefaults } from "./defaults.js";
import { Denied, Invalid } from "./errors.js";

const DEPTH_MAX = 256;

/** @param {object} value */
function isInstance(value) {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return false;
  return Object.hasOwn(prototype, "constructor") && typeof prototype.constructor === "function";
}

/**
 * The function gets a copy of what is checked, so no getter, prototype or later change of the
 * caller's can make the two differ.
 * @param {any} value
 * @returns {any}
 */
function copyData(value, depth = 0) {
  if (typeof value !== "object" || value === null) return value;
  if (depth > DEPTH_MAX) throw new Invalid("the tool's arguments nest too deep");
  if (Array.isArray(value)) return Array.from(value, (item) => copyData(item, depth + 1));
  if (isInstance(value)) return value;
  /** @type {Record<string, unknown>} */
  let copy = {};
  for (const key in value) {
    const item = copyData(value[key], depth + 1);
    // Assigning it would set the prototype.
    if (key === "__proto__") copy = { ...copy, [key]: item };
    else copy[key] = item;
  }
  if (typeof copy.toJSON === "function") throw new Invalid("the tool's arguments have a toJSON");
  return copy;
}

/**
 * @param {string} name
 * @param {unknown} given
 */
function copyObject(name, given = {}) {
  if (typeof given !== "object" || !given || Array.isArray(given)) {
    throw new TypeError(`${name} takes one object, unless guard() is given its {parameters}`);
  }
  return copyData(given);
}

/**
 * @param {string} name
 * @param {unknown[]} args which become what the function gets
 * @param {readonly string[] | undefined} parameters
 * @param {[string, unknown][]} defaults
 * @returns {object} what is checked
 */
function nameArguments(name, args, parameters, defaults) {
  let named = parameters
    ? Object.fromEntries(parameters.map((key, at) => [key, copyData(args[at])]))
    : copyObject(name, args[0]);
  let unknown;
  for (const [key, value] of defaults) {
    if (named[key] !== undefined) continue;
    if (value === COMPUTED) (unknown ??= /** @type {Record<string, {}>} */ ({}))[key] = value;
    else named = { ...named, [key]: copyData(value) };
  }
  for (const [at, key] of parameters?.entries() ?? []) {
    if (named[key] !== undefined) args[at] = named[key];
  }
  if (!parameters && (args[0] !== undefined || defaults.length > 0)) args[0] = named;
  return unknown ? { ...named, ...unknown } : named;
}

/** @type {typeof import("../index.js").guard} */
export function guard(name, tool, options = {}) {
  if (typeof name !== "string" || typeof tool !== "function") {
    throw new TypeError('expected a name and a function, as in guard("mail/send", send)');
  }
  const { parameters } = options;
  const defaults = Object.entries({ ...readDefaults(tool, parameters), ...options.defaults });
  const needsObject = !parameters && !options.defaults && hasDefaultObject(tool);
  /** @type {(this: unknown, ...args: unknown[]) => unknown} */
  function plain(...args) {
    const token = current();
    if (needsObject && args[0] === undefined) {
      throw new Denied(
        `${name}: its default object cannot be checked; give guard() its {defaults}`,
      );
    }
    token.checkTool(name, nameArguments(name, args, parameters, defaults));
    return bindIfGenerator(token, Reflect.apply(tool, this, args));
  }
  /** @type {typeof plain} */
  async function awaiting(...args) {
    return plain.apply(this, args);
  }
  const guarded = isAsyncFunction(tool) && !isGeneratorFunction(tool) ? awaiting : plain;
  return /** @type {any} */ (
    Object.defineProperties(guarded, { name: { value: tool.name }, length: { value: tool.length } })
  );
}
