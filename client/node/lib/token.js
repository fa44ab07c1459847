// A verified token. index.d.ts describes its methods.
import { inspect } from "node:util";
import { runUnder } from "./context.js";
import { Denied, Invalid, NotFound } from "./errors.js";
import { act, keep, mayChange, openHandle, readFlags } from "./files.js";
import { entries, flagName, perform, performSync, result, toJson } from "./helper.js";
import { changes, undo } from "./history.js";
import { ACT, CHECK, absolute, installation, native, pathText, toError } from "./native.js";
import { complete, readCommand, spawnConfined } from "./process.js";

/**
 * @typedef {import("../index.js").Path} Path
 * @typedef {import("../index.js").Scope} Scope
 * @typedef {Parameters<typeof readCommand>} CommandArguments
 */

const KINDS = ["read", "write", "exec", "net", "http", "credential", "tool", "env"];

/** What a token shares with those that are narrowed from it. */
export class Family {
  /** @type {Set<import("./files.js").Release>} */
  kept = new Set();
  /** @type {Set<Token>} */
  lasting = new Set();
  /** @type {Set<WeakRef<Token>>} */
  narrowed = new Set();

  /**
   * @param {import("./native.js").Verifier} verifier
   * @param {string} [source] the file that the first token came from
   * @param {import("../index.js").RunFlags} [runFlags] only for a task's
   */
  constructor(verifier, source, runFlags) {
    this.verifier = verifier;
    this.source = source;
    this.runFlags = runFlags;
  }

  /** Ends all that would keep undo from running. */
  async settle() {
    await Promise.all([...this.kept].map((release) => release()));
    await Promise.all([...this.lasting].map((token) => token.stop()));
  }
}

/** @type {FinalizationRegistry<[Family, WeakRef<Token>]>} */
const collected = new FinalizationRegistry(([family, weak]) => family.narrowed.delete(weak));

/**
 * The request for remit_attenuate(). Only what needs the command line's code starts it.
 * @param {Scope} scope
 */
function narrowing(scope) {
  /** @type {Record<string, any>} */
  const request = {};
  let isPlain = true;
  for (const [key, value] of Object.entries(scope)) {
    const name = flagName(key);
    const kind = name.replace(/^deny-/, "");
    if (value === undefined || value === null) continue;
    if (KINDS.includes(kind)) {
      const side = (request[kind === name ? "allow" : "deny"] ??= {});
      side[kind] = [...(side[kind] ?? []), ...entries(value)];
    } else if (name === "agent" || (["ttl", "uses"].includes(name) && Number.isInteger(value))) {
      request[name] = value;
    } else {
      isPlain = false;
    }
  }
  if (isPlain) return native((addon) => addon.resolve([toJson(request)]));
  // An empty list makes no flag, and yet means that nothing is allowed.
  const nothing = request.allow && { allow: {} };
  return toJson({ ...nothing, ...result(performSync("narrowing", scope))[0] });
}

/** @type {(token: Token, text: string) => Promise<void>} */
export let takeRenewal;

export class Token {
  #family;
  #verified;
  #text;
  /** Each that it has had as a sub-agent's. */
  #texts;

  /**
   * @param {Family} family
   * @param {string} text
   * @param {string} [path] the file to load it from
   */
  constructor(family, text, path) {
    this.#family = family;
    this.#verified = this.#verify(path ? [text, path] : [text]);
    this.#text = text;
    this.#texts = [text];
  }

  static {
    takeRenewal = async (token, text) => {
      result(await perform("share", { home: token.#home }, { fields: [text, "-"] }));
      token.#replace(text);
      for (const weak of [...token.#family.narrowed]) {
        const narrowed = weak.deref();
        if (narrowed && !(await narrowed.#carry(text))) token.#family.narrowed.delete(weak);
      }
    };
  }

  /** @param {string[]} words */
  #verify(words) {
    return native((addon) => addon.verify(this.#family.verifier.handle, words));
  }

  /** @param {string} text */
  #replace(text) {
    this.#verified = this.#verify([text]);
    this.#text = text;
  }

  /**
   * Takes the same narrowing of a renewed token. False if this one is not to go on.
   * @param {string} renewed
   */
  async #carry(renewed) {
    const fields = [renewed, "-", ...this.#texts];
    try {
      this.#replace(result(await perform("carry", { home: this.#home }, { fields }))[0].token);
    } catch (error) {
      if (error instanceof Denied) return error.cause === "stale";
      throw error;
    }
    this.#texts.push(this.#text);
    return true;
  }

  get #home() {
    return this.#family.verifier.home;
  }

  get #fields() {
    return [this.#text, this.#family.source ?? "-"];
  }

  get user() {
    return this.#verified.user;
  }

  get task() {
    return this.#verified.task;
  }

  get audience() {
    return this.#verified.audience;
  }

  get agent() {
    return this.#verified.agent;
  }

  get grantId() {
    return this.#verified.grantId;
  }

  get expiresAt() {
    return new Date(this.#verified.expiry * 1000);
  }

  /** @returns {Record<string, unknown>} */
  inspect() {
    return JSON.parse(native((addon) => addon.inspect([this.#text])));
  }

  serialize() {
    return this.#text;
  }

  toJSON() {
    return { user: this.user, task: this.task, grantId: this.grantId };
  }

  toString() {
    return `Token ${inspect(this.toJSON(), { breakLength: Infinity })}`;
  }

  [inspect.custom]() {
    return this.toString();
  }

  /**
   * @template T
   * @param {(token: this) => T} body
   */
  use(body) {
    return runUnder(this, () => body(this));
  }

  /**
   * @param {Scope} [scope]
   * @param {(token: Token) => unknown} [body]
   * @returns {any}
   */
  attenuate(scope = {}, body) {
    const request = narrowing(scope);
    const text = native((addon) => addon.attenuate([this.#text, request]));
    const token = new Token(this.#family, text);
    if (this.#family.runFlags) {
      const weak = new WeakRef(token);
      this.#family.narrowed.add(weak);
      collected.register(token, [this.#family, weak]);
    }
    return body ? token.use(body) : token;
  }

  /**
   * @param {number} check
   * @param {readonly string[]} words
   * @param {number} [port]
   */
  #check(check, words, port) {
    try {
      installation().addon.check(this.#verified.handle, check, words, port);
    } catch (thrown) {
      throw toError(thrown);
    }
  }

  /** @param {Path} path */
  checkRead(path) {
    this.#check(CHECK.read, [pathText(path)]);
  }

  /** @param {Path} path */
  checkWrite(path) {
    this.#check(CHECK.write, [pathText(path)]);
  }

  /** @param {readonly string[]} argv */
  checkExec(argv) {
    this.#check(CHECK.exec, argv);
  }

  /** @param {string} line */
  checkShell(line) {
    this.#check(CHECK.shell, [line]);
  }

  /** @param {string} host */
  checkNet(host, port = 443) {
    if (!Number.isInteger(port) || port < 1 || port > 65535) {
      throw new Invalid("a port is a number from 1 to 65535");
    }
    this.#check(CHECK.net, [host], port);
  }

  /** @param {string | URL} url */
  checkUrl(url) {
    this.#check(CHECK.url, [String(url)]);
  }

  /**
   * @param {string} method
   * @param {string | URL} url
   */
  checkHttp(method, url) {
    this.#check(CHECK.http, [method, String(url)]);
  }

  /** @param {string} name */
  checkCredential(name) {
    this.#check(CHECK.credential, [name]);
  }

  /**
   * @param {string} name
   * @param {object} [args]
   */
  checkTool(name, args) {
    this.#check(CHECK.tool, args === undefined ? [name] : [name, encodeArguments(args)]);
  }

  /** @param {string} name */
  checkEnv(name) {
    this.#check(CHECK.env, [name]);
  }

  /**
   * @param {string} change
   * @param {string[]} paths
   */
  async #keep(change, paths) {
    const { kept, runFlags } = this.#family;
    const options = { change, home: this.#home, noUndo: runFlags?.noUndo };
    return runFlags && keep(kept, options, paths, this.#fields);
  }

  /**
   * @param {string} change
   * @param {number} action
   * @param {Path[]} names
   */
  async #change(change, action, names, mode = 0) {
    const paths = names.map(absolute);
    const release = await this.#keep(change, paths);
    try {
      await act(this.#verified.handle, action, paths, 0, mode);
    } finally {
      await release?.();
    }
  }

  /**
   * @param {Path} path
   * @param {string | number} flags
   */
  async open(path, flags = "r", mode = 0o666) {
    const [paths, bits] = [[absolute(path)], readFlags(flags)];
    const release = mayChange(bits) ? await this.#keep("open", paths) : undefined;
    try {
      return await openHandle(
        () => act(this.#verified.handle, ACT.open, paths, bits, mode),
        release,
      );
    } catch (error) {
      await release?.();
      throw error;
    }
  }

  /**
   * @param {Path} path
   * @param {any} [options]
   * @returns {Promise<any>}
   */
  async readFile(path, options) {
    const file = await this.open(path);
    return file.readFile(options).finally(() => file.close());
  }

  /** @type {import("../index.js").Token["writeFile"]} */
  async writeFile(path, data, options) {
    const {
      encoding,
      flag = "w",
      mode,
    } = typeof options === "object" ? options : { encoding: options };
    // Before the file is truncated.
    const bytes = data instanceof Uint8Array ? data : Buffer.from(data, encoding);
    const file = await this.open(path, flag, mode);
    return file.writeFile(bytes).finally(() => file.close());
  }

  /** @param {Path} path */
  mkdir(path, mode = 0o777) {
    return this.#change("mkdir", ACT.mkdir, [path], mode);
  }

  /** @param {Path} path */
  unlink(path) {
    return this.#change("remove", ACT.unlink, [path]);
  }

  /** @param {Path} path */
  rmdir(path) {
    return this.#change("remove", ACT.rmdir, [path]);
  }

  /**
   * @param {Path} from
   * @param {Path} to
   */
  rename(from, to) {
    return this.#change("rename", ACT.rename, [from, to]);
  }

  /** @param {CommandArguments} command */
  spawn(...command) {
    const [words, given] = readCommand(...command);
    const options = { ...this.#family.runFlags, ...given };
    if (options.keep) this.#family.lasting.add(this);
    const place = { home: this.#home, follow: this.#family.runFlags !== undefined };
    return spawnConfined(words, this.#fields, place, options);
  }

  /** @param {CommandArguments} command */
  async run(...command) {
    const [words, options] = readCommand(...command);
    return complete((rest) => this.spawn(words, rest), options);
  }

  async stop() {
    result(await perform("stop", { home: this.#home }, { fields: this.#fields }));
    this.#family.lasting.delete(this);
  }

  changes() {
    return changes(this.task, { user: this.user, home: this.#home }).catch(noneIfNotFound);
  }

  /** @param {import("../index.js").UndoOptions} [options] */
  async undo(options = {}) {
    // Taken for options, a path would undo everything.
    if (typeof options !== "object" || Array.isArray(options) || options instanceof URL) {
      throw new TypeError("expected {paths, force}");
    }
    await this.#family.settle();
    const undone = undo(this.task, { ...options, user: this.user, home: this.#home });
    return options.paths ? undone : undone.catch(noneIfNotFound);
  }
}

/** @param {object} args */
function encodeArguments(args) {
  try {
    return JSON.stringify(args);
  } catch (failure) {
    throw new Invalid(`the tool's arguments have no form in JSON: ${failure}`);
  }
}

/** @param {unknown} error */
function noneIfNotFound(error) {
  if (error instanceof NotFound) return [];
  throw error;
}
