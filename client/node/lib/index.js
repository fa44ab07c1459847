// index.d.ts describes each of these.
export { guardAiTools, guardMcpTool, middleware } from "./adapters.js";
export { current } from "./context.js";
export {
  Conflict,
  Denied,
  Expired,
  Invalid,
  NotFound,
  RemitError,
  Revoked,
  Unavailable,
} from "./errors.js";
export { guard } from "./guard.js";
export { changes, undo } from "./history.js";
export { load, verify } from "./load.js";
export { TaskToken, task } from "./task.js";
export { Token } from "./token.js";
export * as default from "./index.js";
