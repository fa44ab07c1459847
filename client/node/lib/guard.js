// Checks a function's calls as those of a tool.
import { isAsyncFunction, isGeneratorFunction } from "node:util/types";
import { bindIfGenerator, current } from "./context.js";

/**
 * @param {string} name
 * @param {unknown[]} args which get the defaults
 * @param {import("../index.js").GuardOptions} options
 * @returns {object | undefined}
 */
function nameArguments(name, args, { parameters, defaults }) {
  if (parameters) {
    parameters.forEach((key, at) => {
      if (args[at] === undefined && defaults && key in defaults) args[at] = defaults[key];
    });
    return Object.fromEntries(parameters.map((key, at) => [key, args[at]]));
  }
  const [given] = args;
  if (given !== undefined && (typeof given !== "object" || !given || Array.isArray(given))) {
    throw new TypeError(`${name} takes one object, unless guard() is given its {parameters}`);
  }
  if (!defaults) return given;
  const defined = Object.entries(given ?? {}).filter(([, value]) => value !== undefined);
  return (args[0] = { ...defaults, ...Object.fromEntries(defined) });
}

/** @type {typeof import("../index.js").guard} */
export function guard(name, tool, options = {}) {
  if (typeof name !== "string" || typeof tool !== "function") {
    throw new TypeError('expected a name and a function, as in guard("mail/send", send)');
  }
  /** @type {(this: unknown, ...args: unknown[]) => unknown} */
  function plain(...args) {
    const token = current();
    token.checkTool(name, nameArguments(name, args, options));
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
