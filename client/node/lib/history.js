// A task's changes, and undoing them.
import { Conflict } from "./errors.js";
import { entries, perform, result } from "./helper.js";
import { findHome, pathText } from "./native.js";

/** @typedef {import("../index.js").Change[]} Changes */

/** @type {typeof import("../index.js").changes} */
export async function changes(task, { home, ...options } = {}) {
  const answer = await perform("changes", { ...options, task, home: findHome(home) });
  return /** @type {Changes} */ (result(answer));
}

/** @type {typeof import("../index.js").undo} */
export async function undo(task, { home, paths = [], ...options } = {}) {
  const operands = entries(paths).map(pathText);
  const answer = await perform("undo", { ...options, task, home: findHome(home) }, { operands });
  if (answer.error instanceof Conflict) answer.error.changes = /** @type {Changes} */ (answer.rows);
  return /** @type {Changes} */ (result(answer));
}
