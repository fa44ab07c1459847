// One process for each home, which revokes this one's tasks if it ends without doing so. Handlers
// of signals could not do that: they change what Ctrl-C does, and wait for a busy event loop.
import { setAwaited, start } from "./helper.js";

/** @type {Map<string, ReturnType<typeof start> & {live: Set<string>}>} */
const watchers = new Map();

/**
 * @param {string} home
 * @param {string} id of a grant or a request
 * @returns {() => Promise<void>} for when it is revoked
 */
export function watch(home, id) {
  const watcher = watchers.get(home) ?? { ...start("watch", { home }), live: new Set() };
  const { child, answer, live } = watcher;
  watchers.set(home, watcher);
  setAwaited(child, false);
  live.add(id);
  child.stdin?.write(`+${id}\n`);
  return async () => {
    if (!live.delete(id)) return;
    child.stdin?.write(`-${id}\n`);
    if (live.size > 0) return;
    watchers.delete(home);
    setAwaited(child, true);
    child.stdin?.end();
    await answer;
  };
}
