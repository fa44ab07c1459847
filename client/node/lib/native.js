// Finds the installed Remit, and calls its addon.
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { Unavailable, makeError } from "./errors.js";

/**
 * @typedef {import("../index.js").Path} Path
 * @typedef {{handle: object, user: string, task: string, audience: string, agent?: string,
 *   grantId: string, expiry: number}} Verified
 * @typedef {{home: string, handle: object}} Verifier
 * @typedef {object} Addon
 * @property {(home: string[]) => object} open
 * @property {(verifier: object, textAndPath: string[]) => Verified} verify
 * @property {(token: object, check: number, words: readonly string[], port?: number) => void} check
 * @property {(request: string[]) => string} resolve
 * @property {(textAndRequest: string[]) => string} attenuate
 * @property {(text: string[]) => string} inspect
 * @property {(token: object, action: number, paths: string[], flags: number, mode: number)
 *   => Promise<number>} act
 * @property {(from: number, to: number) => void} moveDescriptor
 */

// As in addon/addon.c and addon/files.c.
export const CHECK = {
  read: 0,
  write: 1,
  exec: 2,
  shell: 3,
  net: 4,
  url: 5,
  http: 6,
  credential: 7,
  tool: 8,
  env: 9,
};
export const ACT = { open: 0, mkdir: 1, unlink: 2, rmdir: 3, rename: 4 };

const HELPERS = "libexec/remit";
const VERIFIERS_MAX = 16;

/** @param {string} name */
export const expandHome = (name) => name.replace(/^~(?=\/|$)/, () => homedir());

function* prefixes() {
  if (process.env.REMIT_PREFIX) {
    yield path.resolve(expandHome(process.env.REMIT_PREFIX));
    return;
  }
  // A relative entry of PATH may lead into a project that an agent can write.
  for (const directory of (process.env.PATH ?? "").split(":").filter(path.isAbsolute)) {
    const program = path.join(directory, "remit");
    if (existsSync(program)) yield path.join(realpathSync(program), "../..");
  }
  yield* [path.join(homedir(), ".local"), "/usr/local", "/usr"].filter(path.isAbsolute);
}

/** @param {string} directory */
function loadAddon(directory) {
  const module = { exports: /** @type {Addon} */ ({}) };
  try {
    process.dlopen(module, path.join(directory, "remit.node"));
  } catch (failure) {
    throw new Unavailable(`cannot load Remit: ${failure}`);
  }
  return { addon: module.exports, helper: path.join(directory, "remit-binding") };
}

/** @type {ReturnType<typeof loadAddon> | undefined} */
let found;

export function installation() {
  if (found) return found;
  for (const prefix of prefixes()) {
    const directory = path.join(prefix, HELPERS);
    if (existsSync(path.join(directory, "remit.node"))) return (found = loadAddon(directory));
  }
  throw new Unavailable(
    "Remit is not installed, or is older than this package. In its source tree, run " +
      "examples/quickstart.sh and then cmake --install build --prefix ~/.local. Under another " +
      "prefix, put remit on PATH or set REMIT_PREFIX",
  );
}

/** @param {unknown} thrown by the addon */
export function toError(thrown) {
  if (thrown instanceof Error) return thrown;
  return makeError(/** @type {import("./errors.js").Outcome} */ (thrown));
}

/**
 * @template T
 * @param {(addon: Addon) => T} body
 */
export function native(body) {
  try {
    return body(installation().addon);
  } catch (thrown) {
    throw toError(thrown);
  }
}

/** @param {Path} name */
export const pathText = (name) => (name instanceof URL ? fileURLToPath(name) : name);

/**
 * Not path.resolve(), which drops a ".." that follows a link.
 * @param {Path} name
 */
export function absolute(name) {
  const text = pathText(name);
  return text === "" || path.isAbsolute(text) ? text : `${process.cwd()}/${text}`;
}

/**
 * A worker has an environment of its own, which the C library does not see.
 * @param {Path} [home]
 */
export function findHome(home) {
  const { REMIT_HOME, XDG_STATE_HOME = "", HOME } = process.env;
  const state = path.isAbsolute(XDG_STATE_HOME)
    ? XDG_STATE_HOME
    : `${HOME || homedir()}/.local/state`;
  const named = pathText(home ?? (REMIT_HOME || `${state}/remit`));
  return named.startsWith("~") ? named : absolute(named);
}

/** @type {Map<string, Verifier>} */
const verifiers = new Map();

/** @param {Path} [given] */
export function openVerifier(given) {
  const home = findHome(given);
  // A verifier reads these when it is opened.
  const key = [home, process.env.REMIT_TOKEN_FILE, process.env.REMIT_KEY_FILE].join("\0");
  const verifier = verifiers.get(key) ?? { home, handle: native((addon) => addon.open([home])) };
  if (verifiers.size >= VERIFIERS_MAX) verifiers.clear();
  verifiers.set(key, verifier);
  return verifier;
}
