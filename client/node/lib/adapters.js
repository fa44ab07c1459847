// For HTTP servers, the MCP SDK and the AI SDK. None of them is imported.
import { STATUS_CODES } from "node:http";
import { bindMethod, current } from "./context.js";
import { Denied, Invalid, Unavailable } from "./errors.js";
import { guard } from "./guard.js";
import { verify } from "./load.js";

/** @typedef {typeof import("../index.js")} Api */

/**
 * @param {import("node:http").ServerResponse} response
 * @param {unknown} error
 * @param {number} status for a refusal
 */
function refuse(response, error, status) {
  if (!(error instanceof Denied || error instanceof Invalid || error instanceof Unavailable)) {
    throw error;
  }
  if (response.headersSent) return void response.destroy();
  if (error instanceof Unavailable || ["stale", "system"].includes(error.cause)) status = 503;
  const body = JSON.stringify({ title: STATUS_CODES[status], status, detail: error.message });
  if (status === 401) response.setHeader("www-authenticate", "Bearer");
  response.setHeader("content-length", Buffer.byteLength(body));
  response.writeHead(status, { "content-type": "application/problem+json" }).end(body);
}

/** @type {Api["middleware"]} */
export function middleware({ origin, home } = {}) {
  return async (request, response, next) => {
    let status = 401;
    try {
      const text = /^bearer (.*)/i.exec(request.headers.authorization ?? "")?.[1];
      if (!text) throw new Denied("no token: send it in Authorization, after Bearer");
      const token = verify(text, { home });
      status = 403;
      if (origin) {
        // Express takes the path that it is mounted at out of `url`.
        const target = String(Reflect.get(request, "originalUrl") ?? request.url);
        if (!target.startsWith("/")) throw new Invalid("the request's target is not a path");
        token.checkHttp(request.method ?? "", origin.replace(/\/$/, "") + target);
      }
      // Their events come from the socket, in the context that the server was started in.
      for (const stream of [request, response]) bindMethod(token, stream, "emit");
      await token.use(() => next());
    } catch (error) {
      refuse(response, error, status);
    }
  };
}

/** @type {Api["guardMcpTool"]} */
export function guardMcpTool(name, handler, { token, home } = {}) {
  /** @param {any[]} args the tool's arguments if it has a schema, and then the SDK's context */
  const guarded = async (...args) => {
    const context = args.at(-1);
    const bearer = (context?.authInfo ?? context?.http?.authInfo)?.token;
    const holder = token ?? (bearer ? verify(bearer, { home }) : current());
    holder.checkTool(name, args.length > 1 ? args[0] : {});
    return holder.use(() => Reflect.apply(handler, undefined, args));
  };
  return /** @type {any} */ (guarded);
}

/** @type {Api["guardAiTools"]} */
export function guardAiTools(server, tools, { token } = {}) {
  const guarded = Object.entries(tools).map(([key, tool]) => {
    if (typeof tool.execute !== "function") {
      throw new TypeError(`the tool ${key} has no execute(), so it cannot be guarded`);
    }
    const checked = guard(`${server}/${key}`, tool.execute.bind(tool));
    const execute = (/** @type {unknown[]} */ ...args) =>
      token ? token.use(() => checked(...args)) : checked(...args);
    return [key, { ...tool, execute }];
  });
  return Object.fromEntries(guarded);
}
