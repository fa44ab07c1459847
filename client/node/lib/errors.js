// Remit's statuses and causes as errors.

/** @typedef {{status: string, reason: string, cause?: string, errno?: number}} Outcome */

export class RemitError extends Error {
  name = this.constructor.name;
  status = "system";
  cause = "system";
  statusCode = 500;
}

export class Denied extends RemitError {
  status = "denied";
  cause = "denied";
  statusCode = 403;
}

export class Expired extends Denied {
  status = "expired";
  cause = "expired";
}

export class Revoked extends Denied {
  cause = "revoked";
}

export class Invalid extends RemitError {
  status = "invalid_input";
  cause = "invalid_input";
  statusCode = 403;
}

export class Unavailable extends RemitError {
  status = "setup";
  cause = "setup";
  statusCode = 503;
}

export class NotFound extends RemitError {
  status = "not_found";
  cause = "not_found";
  statusCode = 404;
  code = /** @type {const} */ ("ENOENT");
}

export class Conflict extends RemitError {
  status = "conflict";
  cause = "conflict";
  statusCode = 409;
  /** @type {import("../index.js").Change[]} */
  changes = [];
}

/** @type {Record<string, typeof RemitError>} */
const CLASSES = {
  denied: Denied,
  expired: Expired,
  invalid_token: Invalid,
  invalid_input: Invalid,
  not_found: NotFound,
  conflict: Conflict,
};

/** @param {Outcome} outcome */
export function makeError({ status, reason, cause = status }) {
  const Class = cause === "revoked" ? Revoked : (CLASSES[status] ?? Unavailable);
  return Object.assign(new Class(reason), { status, cause });
}
