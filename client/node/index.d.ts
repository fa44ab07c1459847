/// <reference types="node" />
/** Capability tokens for AI agents. This is a thin layer over an installed Remit. */

import type { ChildProcess, IOType } from "node:child_process";
import type { FileHandle } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Stream } from "node:stream";
import type { URL } from "node:url";

// ---- Errors ----

/** Its message is one line that holds no secret, and is meant to be shown to the model. */
export class RemitError extends Error {
  /** As `remit check --json` gives it, such as "denied" or "invalid_token". */
  status: string;
  /** The status, or else "revoked", "used_up", "stale" or "system". */
  cause: string;
  /** 403 for a refusal, as Express and others read it. */
  statusCode: number;
}
/** The token or the service does not permit it, or there is no token. */
export class Denied extends RemitError {}
export class Expired extends Denied {}
export class Revoked extends Denied {}
/** The token is malformed, forged or foreign, or an argument is malformed. */
export class Invalid extends RemitError {}
/** Remit is not installed or not set up, or the service did not answer. */
export class Unavailable extends RemitError {}
/** It is permitted, but there is no such file, program or task. */
export class NotFound extends RemitError {
  code: "ENOENT";
}
/** It conflicts with what is there, as when undo leaves a file alone. */
export class Conflict extends RemitError {
  changes: Change[];
}

// ---- Scopes ----

export type Path = string | URL;
type OneOrMany<T> = T | readonly T[];
export type DeniedPath = Path | { path: Path; except: readonly Path[] };
export interface ToolEntry {
  name: string;
  args?: Record<string, object>;
  closed?: boolean;
}

/** The scope flags of the command line. */
export interface Scope {
  read?: OneOrMany<Path>;
  write?: OneOrMany<Path>;
  exec?: string | readonly OneOrMany<string>[];
  net?: OneOrMany<string>;
  http?: OneOrMany<string>;
  credential?: OneOrMany<string>;
  tool?: OneOrMany<string | ToolEntry>;
  env?: OneOrMany<string>;
  denyRead?: OneOrMany<DeniedPath>;
  denyWrite?: OneOrMany<DeniedPath>;
  denyExec?: string | readonly OneOrMany<string>[];
  denyNet?: OneOrMany<string>;
  denyHttp?: OneOrMany<string>;
  denyCredential?: OneOrMany<string>;
  denyTool?: OneOrMany<string | ToolEntry>;
  denyEnv?: OneOrMany<string>;
  scope?: OneOrMany<Path>;
  toolchain?: OneOrMany<string>;
  pin?: OneOrMany<Path>;
  uses?: number;
  agent?: string;
  /** Seconds, or a duration such as "30m". */
  ttl?: number | string;
}

export interface HomeOptions {
  /** Remit's state; by default REMIT_HOME. Set it if the agent can set the environment. */
  home?: Path;
}

// ---- Commands ----

/** As in `remit run`. */
export interface RunFlags {
  /** Run in the token's lasting sandbox, where children outlive the call. */
  keep?: boolean;
  blankEnv?: boolean;
  fixedView?: boolean;
  noUndo?: boolean;
}

/** As in child_process. */
export interface SpawnOptions extends RunFlags {
  cwd?: Path;
  /** The token lets only some variables through. */
  env?: Record<string, string | undefined>;
  /** The command is a bash line, all of which is checked before any of it runs. */
  shell?: boolean;
  stdio?: IOType | readonly (IOType | Stream | number | null | undefined)[];
  timeout?: number;
  signal?: AbortSignal;
  killSignal?: NodeJS.Signals | number;
}

export interface RunOptions extends SpawnOptions {
  input?: string | Uint8Array;
  /** By default "utf8". */
  encoding?: BufferEncoding | "buffer";
  /** Of each stream, in bytes; by default 64 MiB. */
  maxBuffer?: number;
  /** Reject unless the status is 0, with an error that has the result's fields. */
  check?: boolean;
}

/** As from child_process.spawnSync(). */
export interface RunResult<Output = string> {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: Output;
  stderr: Output;
  /** Its `code` is "ETIMEDOUT" or "ENOBUFS". */
  error?: NodeJS.ErrnoException;
}

type AsBuffers = RunOptions & { encoding: "buffer" };
export type Command = string | readonly string[];

/** A row of `remit changes --json`, or of `remit undo --json`. */
export interface Change {
  path: string;
  change: "added" | "modified" | "removed";
  kept: boolean;
  runs_later?: boolean;
  changed_outside?: boolean;
  undone?: boolean;
  reason?: string;
}

export interface UndoOptions {
  paths?: OneOrMany<Path>;
  force?: boolean;
}

// ---- Tokens ----

/**
 * A verified token. Each check and action tests expiry and revocation, leaves a receipt, and throws
 * unless it is permitted.
 */
export class Token {
  protected constructor();
  readonly user: string;
  readonly task: string;
  readonly audience: string;
  /** The one that the service sealed. inspect() shows those that holders added. */
  readonly agent: string | undefined;
  readonly grantId: string;
  readonly expiresAt: Date;

  /** Its hops and remaining scope, with no secret. */
  inspect(): Record<string, unknown>;
  /** The secret text, for REMIT_TOKEN or an Authorization header. */
  serialize(): string;

  /** Makes it the current token of `body`, of all that `body` starts, and of a generator that it returns. */
  use<T>(body: (token: this) => T): T;

  /** A narrower token, made offline. If `scope` allows anything, that is all that remains. */
  attenuate(scope?: Scope): Token;
  attenuate<T>(scope: Scope, body: (token: Token) => T): T;

  /** The path can change after the check, so use open() and the like to act on it. */
  checkRead(path: Path): void;
  checkWrite(path: Path): void;
  checkExec(argv: readonly string[]): void;
  checkShell(line: string): void;
  checkNet(host: string, port?: number): void;
  /** For a connection that may carry anything. checkHttp() is for one request. */
  checkUrl(url: string | URL): void;
  checkHttp(method: string, url: string | URL): void;
  checkCredential(name: string): void;
  checkTool(name: string, args?: object): void;
  checkEnv(name: string): void;

  /** As in fs/promises, on the very file that was checked. */
  open(path: Path, flags?: string | number, mode?: number): Promise<FileHandle>;
  readFile(path: Path): Promise<Buffer>;
  readFile(path: Path, encoding: BufferEncoding | { encoding: BufferEncoding }): Promise<string>;
  writeFile(
    path: Path,
    data: string | Uint8Array,
    options?: BufferEncoding | { encoding?: BufferEncoding; flag?: string; mode?: number },
  ): Promise<void>;
  mkdir(path: Path, mode?: number): Promise<void>;
  unlink(path: Path): Promise<void>;
  rmdir(path: Path): Promise<void>;
  rename(from: Path, to: Path): Promise<void>;

  /** Runs a command in the token's sandbox. It rejects if Remit refuses the command, or ends it. */
  run(command: Command, options: AsBuffers): Promise<RunResult<Buffer>>;
  run(command: Command, options?: RunOptions): Promise<RunResult>;
  run(program: string, args: readonly string[], options: AsBuffers): Promise<RunResult<Buffer>>;
  run(program: string, args: readonly string[], options?: RunOptions): Promise<RunResult>;
  /** As child_process.spawn(). A refusal is its "error" event. */
  spawn(command: Command, options?: SpawnOptions): ChildProcess;
  spawn(program: string, args: readonly string[], options?: SpawnOptions): ChildProcess;
  /** Ends the token's lasting sandbox, if it has one. */
  stop(): Promise<void>;

  /** What the token's task has added, modified and removed on this host. */
  changes(): Promise<Change[]>;
  /** Ends the lasting sandboxes, and puts back what the task changed. */
  undo(options?: UndoOptions): Promise<Change[]>;
}

/** The token that task() minted. It stays the same object when it is renewed. */
export class TaskToken extends Token {
  /** Gets the next grant of its line, also for the live tokens that were narrowed from it. */
  renew(ttl?: number | string): Promise<void>;
  /** Ends the task now, with every token and sandbox that derives from it. */
  revoke(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

// ---- For a harness ----

/** The flags of `remit mint`, and defaults for those of `remit run`. */
export interface TaskOptions extends Scope, RunFlags, HomeOptions {
  user?: string;
  audience?: string;
  reason?: string;
  subjectTokenFile?: Path;
  /** Renew the token while the task runs; by default, unless `ttl` sets an end. */
  renew?: boolean;
  /** For approval: true, which is the default, false, or a number of seconds. */
  wait?: boolean | number;
  /** Gets a request that needs approval. */
  onApproval?: (request: { id: string; [field: string]: unknown }) => unknown;
  /** Ends the wait for approval. */
  signal?: AbortSignal;
}

/**
 * Mints a token, makes it the current one of `body`, and revokes it when `body` has settled. The
 * local service is started if need be.
 */
export function task<T>(
  id: string,
  options: TaskOptions,
  body: (token: TaskToken) => T,
): Promise<Awaited<T>>;
/** For `await using`, or revoke(). The token is not the current one until use(). */
export function task(id: string, options: TaskOptions): Promise<TaskToken>;

export function changes(task: string, options?: HomeOptions & { user?: string }): Promise<Change[]>;
/** It rejects with Conflict if it left anything alone. */
export function undo(
  task: string,
  options?: UndoOptions & HomeOptions & { user?: string },
): Promise<Change[]>;

// ---- For a tool ----

/** Verifies the token in a file, else in REMIT_TOKEN_FILE, REMIT_TOKEN or REMIT_TASK_FILE. */
export function load(path?: Path, options?: HomeOptions): Token;
export function verify(text: string, options?: HomeOptions): Token;
/** It throws Denied if there is none. */
export function current(): Token;

export interface GuardOptions {
  /** The names of positional parameters. Without them, the first argument is an object. */
  parameters?: readonly string[];
  /** Values for missing arguments. They are checked, and passed to the function. */
  defaults?: Record<string, unknown>;
}

/**
 * Checks each call against the current token, as the tool `name`, which is "SERVER/NAME". A refused
 * call throws Denied, or rejects if the function is async, and the function does not run.
 */
export function guard<F extends (...args: never[]) => unknown>(
  name: string,
  tool: F,
  options?: GuardOptions,
): F;

// ---- Adapters ----

/**
 * For node:http, Connect and Express: each request's bearer token is the current one of `next`. It
 * answers 401 without a live token, and 403 if `next` throws or rejects with Denied. With an
 * `origin` such as "https://api.example.com", each request is checked too.
 */
export function middleware(
  options?: HomeOptions & { origin?: string },
): (request: IncomingMessage, response: ServerResponse, next: () => unknown) => Promise<void>;

/**
 * Guards a handler for the MCP SDK's registerTool(). The token is the option, else that of the
 * request's `authInfo`, else the current one.
 */
export function guardMcpTool<F extends (...args: never[]) => unknown>(
  name: string,
  handler: F,
  options?: HomeOptions & { token?: Token },
): F;

/** Guards each of the AI SDK's tools as "SERVER/KEY", under the option or the current token. */
export function guardAiTools<Tools extends Record<string, { execute?: unknown }>>(
  server: string,
  tools: Tools,
  options?: { token?: Token },
): Tools;

export * as default from "./index.js";
