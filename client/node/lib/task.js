// A token for one task: minted, renewed, and revoked at the end.
import process from "node:process";
import { Denied, NotFound, Unavailable } from "./errors.js";
import { perform, result, start } from "./helper.js";
import { findHome, openVerifier } from "./native.js";
import { Family, Token, takeRenewal } from "./token.js";

/**
 * @typedef {import("../index.js").TaskOptions} TaskOptions
 * @typedef {import("./helper.js").Row} Row
 */

// A timer does not count the time of a suspended machine, so the clock is looked at this often.
const CLOCK_MS = 5000;
const RETRY_MS = 1000;
const TIMER_MAX = 2 ** 31 - 1;

/**
 * @param {string} home
 * @param {string} id
 */
const revoke = async (home, id) => result(await perform("end", { home }, { operands: [id] }));

export class TaskToken extends Token {
  #family;
  #proof;
  #hasEnded = false;
  #isRevoked = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {Promise<unknown>} */
  #renewal = Promise.resolve();

  /**
   * @param {Family} family
   * @param {string} text
   * @param {TaskOptions} options
   */
  constructor(family, text, { subjectTokenFile, renew }) {
    super(family, text);
    this.#family = family;
    this.#proof = { subjectTokenFile };
    if (renew) this.#renewAt(this.#halfLife());
  }

  #halfLife() {
    return (Date.now() + this.expiresAt.getTime()) / 2;
  }

  /** @param {number} due */
  #renewAt(due) {
    if (this.#hasEnded) return;
    const wake = () => (Date.now() < due ? this.#renewAt(due) : this.#renewAndGoOn());
    this.#timer = setTimeout(wake, Math.max(Math.min(due - Date.now(), CLOCK_MS), 0)).unref();
  }

  async #renewAndGoOn() {
    try {
      await this.renew();
      this.#renewAt(this.#halfLife());
    } catch (error) {
      if (error instanceof Unavailable) this.#renewAt(Date.now() + RETRY_MS);
      else if (!this.#hasEnded) process.emitWarning(`${this} is no longer renewed: ${error}`);
    }
  }

  /** @param {number | string} [ttl] */
  renew(ttl) {
    const renewal = this.#renewal.then(async () => {
      const request = {
        ...this.#proof,
        renews: this.grantId,
        ttl,
        home: this.#family.verifier.home,
      };
      await takeRenewal(this, result(await perform("mint", request))[0].token);
    });
    this.#renewal = renewal.catch(() => {});
    return renewal;
  }

  async revoke() {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
    try {
      if (!this.#isRevoked) await revoke(this.#family.verifier.home, this.grantId);
      this.#isRevoked = true;
    } finally {
      await this.#family.settle();
    }
  }

  [Symbol.asyncDispose]() {
    return this.revoke();
  }
}

/**
 * @param {Row} request
 * @param {string} home
 * @param {TaskOptions} options
 */
async function collect(request, home, { wait = true, onApproval, signal }) {
  await onApproval?.({ ...request, id: request.id });
  if (wait === false) {
    throw new Denied("the request needs approval, and is withdrawn because wait is false");
  }
  signal?.throwIfAborted();
  const { child, answer } = start("mint", { home, collect: request.id, wait: true }, { signal });
  const timer =
    wait === true ? undefined : setTimeout(() => child.kill(), Math.min(wait * 1000, TIMER_MAX));
  const collected = await answer;
  clearTimeout(timer);
  signal?.throwIfAborted();
  if (child.killed) throw new Denied("the request was not approved in time, and is withdrawn");
  return result(collected)[0];
}

/**
 * @param {string} id
 * @param {TaskOptions} options
 */
async function mint(id, options) {
  const { keep, blankEnv, fixedView, noUndo, renew, wait, onApproval, signal, ...flags } = options;
  const home = findHome(options.home);
  signal?.throwIfAborted();
  const answer = await perform("mint", { ...flags, task: id, home });
  const first = answer.rows[0] ?? result(answer)[0];
  try {
    const { token } = first.token
      ? first
      : await collect(first, home, { wait, onApproval, signal });
    const family = new Family(openVerifier(home), undefined, { keep, blankEnv, fixedView, noUndo });
    const hasEnd = !first.token || (flags.ttl ?? flags.uses) !== undefined;
    return new TaskToken(family, token, { ...flags, renew: renew ?? !hasEnd });
  } catch (error) {
    await revoke(home, first.id).catch((failure) => {
      // A request that was refused never became a grant.
      if (!(failure instanceof NotFound)) throw failure;
    });
    throw error;
  }
}

/**
 * @param {string} id
 * @param {TaskOptions} options
 * @param {(token: TaskToken) => unknown} [body]
 * @returns {Promise<any>}
 */
export async function task(id, options = {}, body) {
  const token = await mint(id, options);
  if (!body) return token;
  try {
    return await token.use(body);
  } finally {
    await token.revoke();
  }
}
