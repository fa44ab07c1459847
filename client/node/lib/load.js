// Tokens that a tool is given.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import process from "node:process";
import { Denied, Invalid, Unavailable } from "./errors.js";
import { absolute, expandHome, openVerifier, pathText } from "./native.js";
import { Family, Token } from "./token.js";

/** @typedef {import("../index.js").HomeOptions} HomeOptions */

// More than the library takes, so that it is the one to refuse.
const TEXT_MAX = 1 << 17;

/**
 * @param {string} text
 * @param {HomeOptions} [options]
 */
export function verify(text, { home } = {}) {
  if (typeof text !== "string") throw new Invalid("a token's text is a string");
  return new Token(new Family(openVerifier(home)), text);
}

/** @param {string} name */
function read(name) {
  const isInput = name === "-" || name === "/dev/stdin";
  const bytes = Buffer.alloc(TEXT_MAX);
  let [fd, size] = [0, 0];
  try {
    if (!isInput) fd = openSync(name, "r");
    for (let got = 1; got > 0 && size < TEXT_MAX; size += got)
      got = readSync(fd, bytes.subarray(size));
    return { text: bytes.toString("utf8", 0, size), isFile: !isInput && fstatSync(fd).isFile() };
  } catch (failure) {
    // Not the path, since a token may have been put in its place.
    const { code } = /** @type {NodeJS.ErrnoException} */ (failure);
    throw new Unavailable(`cannot read the token's file: ${code}`);
  } finally {
    bytes.fill(0);
    if (fd > 0) closeSync(fd);
  }
}

/**
 * The variables are read here, since a worker has its own, which the C library does not see.
 * @param {import("../index.js").Path} [path]
 * @param {HomeOptions} [options]
 */
export function load(path, { home } = {}) {
  const { REMIT_TOKEN_FILE, REMIT_TOKEN, REMIT_TASK_FILE } = process.env;
  if (path === undefined && !REMIT_TOKEN_FILE && REMIT_TOKEN) return verify(REMIT_TOKEN, { home });
  const named = path ?? (REMIT_TOKEN_FILE || REMIT_TASK_FILE || undefined);
  if (named === undefined) {
    throw new Denied("no token: name its file in REMIT_TOKEN_FILE, or put it in REMIT_TOKEN");
  }
  const name = expandHome(pathText(named));
  const { text, isFile } = read(name);
  // A pipe cannot be read twice.
  const source = isFile ? absolute(name) : undefined;
  return new Token(new Family(openVerifier(home), source), text, source);
}
