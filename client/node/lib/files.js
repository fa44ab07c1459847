// The file operations, and putting a harness's own changes in its task's journal for undo.
import { once } from "node:events";
import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { getSystemErrorName } from "node:util";
import { Invalid } from "./errors.js";
import { result, start } from "./helper.js";
import { installation, native, toError } from "./native.js";

/** @typedef {() => Promise<void>} Release */

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_APPEND, O_EXCL, O_SYNC } = constants;

/** @param {string | number} flags as for fs.open() */
export function readFlags(flags) {
  if (typeof flags === "number") return flags;
  if (!/^(rs?|wx?|a[xs]?)\+?$/.test(flags)) throw new Invalid(`unknown flags: ${flags}`);
  const access = flags.includes("+") ? O_RDWR : flags[0] === "r" ? O_RDONLY : O_WRONLY;
  /** @type {Record<string, number>} */
  const letters = { w: O_CREAT | O_TRUNC, a: O_CREAT | O_APPEND, x: O_EXCL, s: O_SYNC };
  return [...flags].reduce((all, letter) => all | (letters[letter] ?? 0), access);
}

/** @param {number} flags */
export const mayChange = (flags) => (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) !== 0;

/** @type {import("./native.js").Addon["act"]} */
export async function act(token, action, paths, flags, mode) {
  try {
    return await installation().addon.act(token, action, paths, flags, mode);
  } catch (thrown) {
    const { status, errno, reason } = /** @type {import("./errors.js").Outcome} */ (thrown);
    if (status !== "system" || !errno) throw toError(thrown);
    throw Object.assign(new Error(reason), { errno: -errno, code: getSystemErrorName(-errno) });
  }
}

/**
 * @param {() => Promise<number>} openDescriptor
 * @param {Release} [release] for when it is closed
 */
export async function openHandle(openDescriptor, release) {
  const handle = await open("/dev/null");
  try {
    const descriptor = await openDescriptor();
    native((addon) => addon.moveDescriptor(descriptor, handle.fd));
  } catch (error) {
    await handle.close();
    throw error;
  }
  if (release) {
    const close = handle.close.bind(handle);
    handle.close = () => close().finally(release);
  }
  return handle;
}

/**
 * What is at the paths is kept from now on. The result records their final state.
 * @param {Set<Release>} openOnes
 * @param {object} options
 * @param {string[]} operands
 * @param {string[]} fields
 */
export async function keep(openOnes, options, operands, fields) {
  const { child, answer } = start("keep", options, { operands, fields });
  const first = await Promise.race([once(child.stdout, "data"), answer]);
  if (!Array.isArray(first) || !first[0].startsWith("{}")) {
    result(await answer);
    return undefined;
  }
  // A file that is left open must not keep this process alive.
  const parts = /** @type {import("node:net").Socket[]} */ ([child, child.stdin, child.stdout]);
  parts.forEach((part) => part.unref());
  /** @type {Promise<unknown> | undefined} */
  let released;
  const release = async () => {
    if (!released) {
      parts.forEach((part) => part.ref());
      child.stdin.end("\0");
    }
    await (released ??= answer);
    openOnes.delete(release);
  };
  openOnes.add(release);
  return release;
}
