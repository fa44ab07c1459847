// A confined command as a child process.
import { spawn } from "node:child_process";
import process from "node:process";
import { Invalid } from "./errors.js";
import { commandLine, readAnswer, toMessage } from "./helper.js";
import { absolute, installation } from "./native.js";

/**
 * @typedef {import("../index.js").Command} Command
 * @typedef {import("../index.js").SpawnOptions} SpawnOptions
 * @typedef {import("../index.js").RunOptions} RunOptions
 * @typedef {import("node:child_process").ChildProcess} ChildProcess
 */

const CHANNEL = 3;
const BUFFER_MAX = 64 << 20;

/**
 * Takes (command, options) or (program, args, options).
 * @param {Command} command
 * @param {readonly string[] | RunOptions} [second]
 * @param {RunOptions} [third]
 * @returns {[string[], RunOptions]}
 */
export function readCommand(command, second, third) {
  const args = Array.isArray(second) ? second : [];
  const options = /** @type {RunOptions} */ (Array.isArray(second) ? third : (second ?? third));
  return [[command, args].flat(), options ?? {}];
}

/** @param {NonNullable<SpawnOptions["env"]>} env */
function toVariables(env) {
  const pairs = Object.entries(env).filter(([, value]) => value !== undefined);
  if (pairs.some(([name]) => name.includes("="))) throw new Invalid("a variable's name holds =");
  return pairs.map((pair) => pair.join("="));
}

/**
 * @param {string[]} words
 * @param {string[]} fields
 * @param {{home: string, follow: boolean}} place
 * @param {SpawnOptions} options
 */
export function spawnConfined(words, fields, place, options) {
  const { keep, blankEnv, fixedView, noUndo, shell, cwd, env = process.env, ...rest } = options;
  const { stdio = "pipe", timeout, signal, killSignal, ...others } = rest;
  // They would apply to remit-binding, which is not confined.
  const refused = [
    ...Object.keys(others),
    ...(Array.isArray(stdio) && stdio[3] ? ["stdio[3]"] : []),
  ];
  if (refused.length > 0) throw new TypeError(`a confined command does not take ${refused}`);
  if (shell && words.length !== 1) throw new Invalid("with shell, the command is one line");

  const message = toMessage([...fields, ...toVariables(env)]);
  const flags = { keep, blankEnv, fixedView, noUndo, ...place, directory: cwd && absolute(cwd) };
  const line = commandLine(CHANNEL, "run", { ...flags, shell: Boolean(shell) }, words);
  const streams = [0, 1, 2].map((fd) => (typeof stdio === "string" ? stdio : stdio[fd]));
  const how = { timeout, signal, killSignal };
  const child = spawn(installation().helper, line, { ...how, stdio: [...streams, "pipe"] });
  const channel = /** @type {import("node:net").Socket | undefined} */ (child.stdio?.[CHANNEL]);
  let answer = "";
  channel?.setEncoding("utf8").on("data", (chunk) => (answer += chunk));
  // If the helper has ended, its answer says why.
  channel?.on("error", () => {}).write(message);
  child.prependListener("close", (status) => {
    const { error } = readAnswer(answer);
    if (error && status !== null && child.pid) child.emit("error", error);
  });
  return child;
}

/**
 * @param {ChildProcess} child
 * @param {"stdout" | "stderr"} name
 * @param {number} limit
 * @param {() => void} overflow
 */
function collect(child, name, limit, overflow) {
  /** @type {Buffer[]} */
  const chunks = [];
  let size = 0;
  child[name]?.on("data", (/** @type {Buffer} */ chunk) => {
    if (size < limit) chunks.push(chunk.subarray(0, limit - size));
    if ((size += chunk.length) > limit) overflow();
  });
  return chunks;
}

/**
 * @param {(options: SpawnOptions) => ChildProcess} start
 * @param {RunOptions} options
 * @returns {Promise<import("../index.js").RunResult<any>>}
 */
export async function complete(start, options) {
  const { input, encoding = "utf8", maxBuffer = BUFFER_MAX, check, timeout, ...rest } = options;
  if (encoding !== "buffer" && !Buffer.isEncoding(encoding)) throw new TypeError("bad encoding");
  const bytes = input === undefined ? undefined : Buffer.from(/** @type {string} */ (input));
  const child = start(rest);
  /** @type {{error?: Error}} */
  const cut = {};
  const cutShort = (/** @type {string} */ code) => {
    cut.error ??= Object.assign(new Error(`the command was ended: ${code}`), { code });
    child.kill(rest.killSignal);
  };
  const timer = timeout ? setTimeout(cutShort, timeout, "ETIMEDOUT") : undefined;
  const chunks = /** @type {const} */ (["stdout", "stderr"]).map((name) =>
    collect(child, name, maxBuffer, () => cutShort("ENOBUFS")),
  );
  // A command need not read its input.
  child.stdin?.on("error", () => {}).end(bytes);
  await new Promise((resolve, reject) => child.on("error", reject).on("close", resolve)).finally(
    () => clearTimeout(timer),
  );
  const [stdout, stderr] = chunks
    .map((parts) => Buffer.concat(parts))
    .map((output) => (encoding === "buffer" ? output : output.toString(encoding)));
  const result = { status: child.exitCode, signal: child.signalCode, stdout, stderr, ...cut };
  if (!check || (result.status === 0 && !cut.error)) return result;
  throw Object.assign(new Error(`the command failed: ${result.signal ?? result.status}`), result);
}
