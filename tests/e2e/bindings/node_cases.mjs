// What a user of the Node package does. test_binding_cases.py runs each case in a project.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { text as readText } from "node:stream/consumers";
import { setImmediate, setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { Worker, isMainThread, parentPort } from "node:worker_threads";
import remit, { Denied, Invalid, Revoked } from "../../../client/node/lib/index.js";

const { deepEqual, equal, rejects, throws } = assert;
const MAIL = { name: "mail/send", args: { to: { pattern: "*@example.com" } } };
const send = remit.guard("mail/send", ({ to }) => to);

function cli(...words) {
  const env = { ...process.env, REMIT_KEY_FILE: "" };
  const printed = execFileSync("remit", [...words, "--json"], { encoding: "utf8", env });
  return printed
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

const allRevoked = () =>
  deepEqual([...new Set(cli("grants").map((row) => row.status))], ["revoked"]);
const onlyFor = (token, to) =>
  token.attenuate({ tool: { name: "mail/send", args: { to: { one_of: [to] } } } });

async function waitUntil(condition) {
  while (!condition()) await setTimeout(20);
}

export async function case_the_main_job() {
  fs.writeFileSync("Makefile", "all:\n\t@cp src/a.c src/b.c\n");
  const scope = { read: ["."], write: ["src"], exec: ["make"], tool: ["mail/send"] };
  const ended = await remit.task("fix-1", { user: "alice", ...scope }, async (token) => {
    // It is left open, and must not keep the process from ending.
    await (globalThis.file = await token.open("src/a.c", "w")).write("new");
    equal((await token.run(["make"])).status, 0);
    equal(fs.readFileSync("src/b.c", "utf8"), "new");
    equal(send({ to: "a" }), "a");
    token.attenuate({ agent: "reviewer", read: ["src"] }, () =>
      throws(() => send({ to: "a" }), Denied),
    );
    equal(remit.current(), token);
    deepEqual([token.user, token.task], ["alice", "fix-1"]);
    return token;
  });
  allRevoked();
  await rejects(ended.open("src/a.c"), Revoked);
  throws(() => send({ to: "a" }), /no token/);
}

export async function case_an_exception_revokes() {
  await rejects(
    remit.task("t", { read: "." }, () => assert.fail("thrown")),
    /thrown/,
  );
  const token = await remit.task("t", { read: "." });
  throws(remit.current, Denied);
  await token[Symbol.asyncDispose]();
  allRevoked();
}

export async function case_an_interrupted_harness_revokes() {
  const library = new URL("../../../client/node/lib/index.js", import.meta.url);
  // Such an end frees nothing.
  process.env.ASAN_OPTIONS += ":detect_leaks=0";
  const endings = { SIGINT: 'process.kill(process.pid, "SIGINT")', 3: "process.exit(3)" };
  for (const [expected, ending] of Object.entries(endings)) {
    const harness = `import { task } from "${library}";
      await task("t", { read: "." }, async () => {
        await task("inner", { read: "." }, () => {});
        for (${ending}; ; );
      });`;
    // What revokes has its standard error, so this waits for that too.
    const { signal, status } = spawnSync(process.execPath, ["--input-type=module", "-e", harness]);
    equal(`${signal ?? status}`, expected);
    allRevoked();
  }
}

export async function case_options() {
  const denyRead = { path: "**/.env*", except: ["**/.env.example"] };
  const options = { read: pathToFileURL("."), denyRead, exec: ["git status", ["git", "log"]] };
  await remit.task("t", { ...options, ttl: "10m", agent: "coder" }, async (token) => {
    assert(token.agent === "coder" && token.expiresAt <= Date.now() + 600_000);
    token.checkRead(".env.example");
    token.checkExec(["git", "log"]);
    throws(() => token.checkRead(".env"), Denied);
    for (const ttl of [60, "1m"]) {
      const brief = token.attenuate({ ttl, denyRead: pathToFileURL("src") });
      assert(brief.expiresAt <= Date.now() + 60_000);
      brief.checkRead("README");
      throws(() => brief.checkRead("src/main.c"), Denied);
      throws(() => token.attenuate({ ttl, read: [] }).checkRead("README"), Denied);
    }
    fs.writeFileSync("scope.json", '{"allow": {"exec": ["git log"]}}');
    const narrowing = token.attenuate({ scope: "scope.json", denyExec: new Set(["git log -p"]) });
    assert(narrowing instanceof Promise);
    const narrowed = await narrowing;
    narrowed.checkExec(["git", "log"]);
    throws(() => narrowed.checkExec(["git", "log", "-p"]), Denied);
    throws(() => narrowed.checkRead("README"), Denied);
    await rejects(
      token.attenuate({ scope: "scope.json" }, () => remit.current().checkRead("README")),
      Denied,
    );
    for (const ttl of ["soon", "1.5h", "", 0.5]) throws(() => token.attenuate({ ttl }), Invalid);
    throws(() => token.attenuate({ write: "src" }), Denied);
    throws(() => token.attenuate({ raed: "src" }), Invalid);
    throws(() => token.attenuate(() => {}), TypeError);
    throws(() => token.checkNet("a.test", 65536 + 443), Invalid);
    for (const bad of ["README\0/../../other", undefined, 1, {}]) {
      throws(() => token.checkRead(bad), Invalid);
      throws(() => token.checkExec(bad), Invalid);
      throws(() => token.checkExec(["git", "log", bad]), Invalid);
    }
  });
  await rejects(remit.task("t", { read: ".", denyRaed: ".env" }), Invalid);
  await rejects(remit.task("t", { read: ".", ttl: "400d" }), Denied);
}

export async function case_guard() {
  const guard = (tool, options) => remit.guard("mail/send", tool, options);
  await remit.task("t", { tool: { ...MAIL, closed: true } }, async () => {
    const later = guard(async ({ to }) => to);
    equal(await later({ to: "a@example.com" }), "a@example.com");
    await rejects(later({ to: "x@evil.test" }), Denied);
    throws(
      guard(({ to = "x@evil.test" } = {}) => to),
      Denied,
    );
    const [good, bad] = [{ to: "a@example.com" }, { to: "x@evil.test" }];
    equal(guard(({ to }) => to, { defaults: good })({ to: undefined }), good.to);
    throws(
      guard(({ to }) => to, { defaults: bad }),
      Denied,
    );
    throws(() => guard(() => 1, { defaults: { bcc: bad.to } })(good), Denied);
    const positional = guard((to) => to, { parameters: ["to"], defaults: good });
    equal(positional(), good.to);
    throws(() => positional(bad.to), Denied);
    throws(() => send(good.to), TypeError);
    throws(() => send({ to: 1n }), Invalid);
    const mailer = {
      sent: 1,
      send: guard(function () {
        return this.sent;
      }),
    };
    equal(mailer.send(good), 1);
  });
}

export async function case_a_function_gets_what_was_checked() {
  const guard = (tool, options) => remit.guard("mail/send", tool, options);
  const [good, bad] = ["a@example.com", "x@evil.test"];
  await remit.task("t", { tool: { ...MAIL, closed: true } }, async () => {
    const later = guard((args) => setImmediate().then(() => [args.to, args.bcc]));
    const args = { to: [good] };
    const sending = later(args);
    args.to.push(bad);
    deepEqual(await sending, [[good], undefined]);
    const answers = [good, bad];
    const changing = Object.defineProperty({}, "to", {
      get: () => answers.shift(),
      enumerable: true,
    });
    deepEqual(await later(changing), [good, undefined]);
    throws(() => later(Object.assign(Object.create({ bcc: bad }), { to: good })), Denied);
    throws(() => later(JSON.parse(`{"to": "${good}", "__proto__": {"bcc": "${bad}"}}`)), Denied);
    throws(() => later({ to: bad, toJSON: () => ({ to: good }) }), Invalid);
    args.to = args;
    throws(() => later(args), Invalid);
  });
}

export async function case_a_function_s_own_defaults_are_checked() {
  const guard = (tool, options) => remit.guard("mail/send", tool, options);
  const [to, parameters] = ["a@example.com", ["to", "bcc"]];
  await remit.task("t", { tool: { ...MAIL, closed: true } }, async () => {
    equal(guard(({ to = "a@example.com" } = {}) => to)(), to);
    equal(guard((to = "a@example.com") => to, { parameters })(), to);
    equal(guard(({ to: address = "a@example.com", bcc = undefined }) => bcc ?? address)({}), to);
    throws(() => guard(({ to = "a@example.com" + ".test" }) => to)({}), Denied);
    throws(() => guard((to, bcc = "x") => to + bcc, { parameters })(to), Denied);
    const hiding = [
      ({ to, bcc = "x" }) => to + bcc,
      ({ to = String("),}", 1), /* (, */ bcc = to }) => bcc,
      function named({ to = `${`}`}`, bcc: { name } = {} }) {
        return to + name;
      },
      ({ to = /[(]/, bcc = 1 }) => to + bcc,
    ];
    for (const tool of hiding) throws(() => guard(tool)({ to }), Denied);
    await rejects(remit.guardMcpTool("mail/send", hiding[0])({ to }, {}), Denied);
    const { send } = remit.guardAiTools("mail", { send: { execute: hiding[0] } });
    throws(() => send.execute({ to }), Denied);
  });
  await remit.task("t", { tool: MAIL }, () => {
    equal(guard(({ to, copy = to }) => copy)({ to }), to);
  });
  await remit.task("t", { tool: { name: "mail/send", args: {}, closed: true } }, () => {
    for (const tool of [(args = { to }) => args, ({ bcc } = { bcc: to }) => bcc]) {
      throws(guard(tool), /default object/);
    }
    deepEqual(guard((args = {}) => args)(), {});
  });
}

export async function case_files_and_undo() {
  fs.symlinkSync("../../other", "src/out");
  fs.writeFileSync("src/old", "old");
  const before = fs.readFileSync("src/main.c", "utf8");
  const token = await remit.task("t", { write: "src", exec: "*" });
  deepEqual([await token.changes(), await token.undo()], [[], []]);
  const stream = (await token.open("src/main.c", "a")).createWriteStream();
  await once(stream.end("é"), "close");
  equal(await token.readFile(pathToFileURL("src/main.c"), "utf8"), before + "é");
  await token.mkdir("src/a");
  await token.rename("src/old", "src/a/new");
  await token.rename("src/a", "src/b");
  await token.mkdir("src/gone/deep", { recursive: true });
  await token.mkdir("src/gone", { recursive: true });
  await rejects(token.mkdir("src/main.c", { recursive: true }), { code: "EEXIST" });
  await token.rmdir("src/gone/deep").then(() => token.rmdir("src/gone"));
  await token.writeFile("src/raw", new Uint8Array([1]), { flag: "wx", mode: 0o400 });
  await token.run(["touch", "src/made"]).then(() => token.unlink("src/made"));
  await rejects(token.writeFile("README", ""), Denied);
  await rejects(token.readFile("src/out/notes"), Denied);
  await rejects(token.rename("src/main.c", "main.c"), Denied);
  await rejects(token.open("src/absent"), { code: "ENOENT" });
  await rejects(token.open("src/main.c", "wx"), { code: "EEXIST" });
  await rejects(token.writeFile("src/main.c", undefined), TypeError);
  await token.revoke();

  const rows = (await token.changes()).map(
    (row) => `${row.change} ${path.relative("src", row.path)}`,
  );
  deepEqual(rows.sort(), ["added b", "added b/new", "added raw", "modified main.c", "removed old"]);
  await rejects(token.undo("src/raw"), TypeError);
  deepEqual(await token.undo({ paths: [] }), []);
  equal((await token.undo({ paths: "src/raw" })).length, 1);
  fs.writeFileSync("src/b/new", "the user's");
  await rejects(remit.undo("t"), (error) => error.changes.some((row) => !row.undone));
  await remit.undo("t", { force: true });
  deepEqual(fs.readdirSync("src").sort(), ["main.c", "old", "out"]);
  equal(fs.readFileSync("src/main.c", "utf8"), before);
}

export async function case_opening_leaves_the_loop_free() {
  execFileSync("mkfifo", ["src/pipe"]);
  await remit.task("t", { read: "src" }, async (token) => {
    const reading = token.readFile("src/pipe", "utf8");
    await fs.promises.writeFile("src/pipe", "sent");
    equal(await reading, "sent");
  });
}

export async function case_run_is_child_process() {
  const token = await remit.task("t", {
    write: "src",
    exec: ["sh", "cat", "sleep", "absent"],
    env: "A",
  });
  const input = "i".repeat(300_000);
  const result = await token.run("sh", ["-c", "cat; echo e >&2; exit 126"], { input });
  const native = spawnSync("sh", ["-c", "cat; echo e >&2; exit 126"], { input, encoding: "utf8" });
  deepEqual(result, { ...native, pid: result.pid });
  const usual = { shell: true, encoding: null, windowsHide: true, uid: undefined };
  const joined = await token.run("cat", ["src/main.c"], { ...usual, stdio: [0, "pipe", "ignore"] });
  deepEqual(joined.output, [null, fs.readFileSync("src/main.c"), null]);
  const bytes = Buffer.from([255]);
  deepEqual((await token.run("cat", { input: bytes, encoding: "buffer" })).stdout, bytes);
  equal((await token.run(["sh", "-c", "kill -TERM $$"])).signal, "SIGTERM");
  // Unconfined code would warn of the library.
  const env = { A: "1", B: "2", LD_PRELOAD: "/absent.so" };
  const { stdout, stderr } = await token.run(["sh", "-c", "echo $A$B $PWD"], { cwd: "src", env });
  deepEqual([stdout, stderr], [`1 ${process.cwd()}/src\n`, ""]);
  equal((await token.run("cat main.c >copy", { shell: true, cwd: "src" })).status, 0);
  await rejects(token.run("cat main.c >copy", { shell: true }), Denied);
  await rejects(token.run(["cat", "README"], { check: true }), { status: 1 });
  equal((await token.run(["sleep", "600"], { timeout: 200 })).error.code, "ETIMEDOUT");
  equal((await token.run(["cat", "/dev/zero"], { maxBuffer: 10 })).error.code, "ENOBUFS");
  await rejects(token.run(["sleep", "600"], { signal: AbortSignal.timeout(100) }), {
    name: "AbortError",
  });
  await rejects(token.run(["rm", "src/main.c"]), Denied);
  await rejects(token.run(["absent"]), { code: "ENOENT" });
  await rejects(token.run(["sh"], { cwd: "absent" }), { code: "ENOENT" });
  await rejects(token.run(["sh"], { uid: 0 }), TypeError);
  const child = token.spawn("sh", ["-c", "echo ready; sleep 600"]);
  const failed = once(child, "error");
  await once(child.stdout, "data");
  await token.revoke();
  assert((await failed)[0] instanceof Revoked);
}

export async function case_a_lasting_sandbox_outlives_a_renewal() {
  await remit.task("t", { write: "src", exec: "*", keep: true }, async (token) => {
    const child = token.attenuate({ read: "src", exec: "*" });
    const ended = token.attenuate({ agent: "ended" });
    ended.checkRead("src");
    const first = token.grantId;
    const { stdout: pid } = await token.run(["sh", "-c", "sleep 600 & echo $!"]);
    cli("revoke", ended.inspect().hops.at(-1).id);
    await token.renew();
    assert(token.grantId !== first && child.grantId === token.grantId && ended.grantId === first);
    throws(() => child.checkWrite("src/a"), Denied);
    throws(() => ended.checkRead("src"), Revoked);
    await token.run(["sh", "-c", `kill -0 ${pid.trim()} && touch src/a`], { check: true });
    equal((await token.undo()).length, 1);
  });
  allRevoked();
}

export async function case_renewal_by_itself() {
  const [{ now }, setTimer] = [Date, globalThis.setTimeout];
  globalThis.setTimeout = (wake, delay) => setTimer(wake, Math.min(delay, 20));
  await remit.task("t", { read: ".", ttl: "1h" }, (fixed) =>
    remit.task("t", { read: ".", ttl: "1h", renew: true }, async (token) => {
      const [first, only] = [token.grantId, fixed.grantId];
      // As after a sleep of the machine.
      Date.now = () => now() + 1_900_000;
      await waitUntil(() => token.grantId !== first);
      token.checkRead("README");
      equal(fixed.grantId, only);
    }),
  );
}

export async function case_running_commands_get_each_renewal() {
  await remit.task("t", { read: "src", exec: "*", renew: false }, async (token) => {
    const child = token.attenuate({ agent: "child" }).spawn("sh", ["-c", "echo ready; sleep 600"]);
    let failure;
    child.on("error", (error) => (failure = error));
    await once(child.stdout, "data");
    // Only a sandbox that has taken a brief token ends. A slow one needs a longer try.
    for (let ttl = 2; !failure && ttl <= 32; ttl *= 2) {
      await token.renew(ttl).catch((error) => assert(error instanceof remit.Expired));
      const end = Date.now() + (ttl + 2) * 1000;
      await waitUntil(() => failure || Date.now() > end);
    }
    assert(failure instanceof remit.Expired);
  });
}

export async function case_approval() {
  process.env.REMIT_KEY_FILE = `${process.env.REMIT_HOME}/../held.key`;
  const ask = (options) =>
    remit.task("t", { tool: "a/b", ...options }, (token) => token.checkTool("a/b"));
  await ask({ onApproval: ({ id }) => cli("approvals", "approve", id) });
  await rejects(ask({ onApproval: ({ id }) => cli("approvals", "refuse", id) }), Denied);
  for (const wait of [false, 0.1]) await rejects(ask({ wait }), /withdrawn/);
  const ending = new AbortController();
  const onApproval = () => void setTimeout(50).then(() => ending.abort());
  await rejects(ask({ signal: ending.signal, onApproval }), { name: "AbortError" });
  deepEqual(cli("approvals"), []);
}

export async function case_a_thousand_tasks_never_cross() {
  await remit.task("t", { tool: "mail/send" }, async (parent) => {
    const work = async (token, to) => {
      await setTimeout(to % 7);
      equal(send({ to }), to);
      await setImmediate();
      throws(() => send({ to: to + 1 }), Denied);
      equal(remit.current(), token);
    };
    const tasks = Array.from({ length: 1000 }, (_, to) =>
      onlyFor(parent, to).use((token) => work(token, to)),
    );
    await Promise.all(tasks);
    equal(remit.current(), parent);
  });
}

export async function case_generators_keep_their_tokens() {
  const plain = remit.guard("mail/send", function* () {
    yield remit.current();
  });
  async function* later() {
    await setImmediate();
    yield remit.current();
  }
  await remit.task("t", { tool: "mail/send" }, async (parent) => {
    const [a, b] = [onlyFor(parent, 0), onlyFor(parent, 1)];
    const [first, second] = [a.use(() => [plain({ to: 0 })])[0], b.use(later)];
    equal(first.next().value, a);
    equal((await second.next()).value, b);
    equal(remit.current(), parent);
  });
}

function inWorker() {
  throws(remit.current, Denied);
  const works = (to) => {
    try {
      return remit.load().use(() => send({ to })) === to;
    } catch {
      return false;
    }
  };
  parentPort.postMessage([0, 1, 2].filter(works));
}

export async function case_workers_have_their_own() {
  await remit.task("t", { tool: "mail/send" }, async (parent) => {
    process.env.REMIT_TOKEN = parent.serialize();
    const permitted = [0, 1, 2].map(async (to) => {
      const env = { ...process.env, REMIT_TOKEN: onlyFor(parent, to).serialize() };
      return (await once(new Worker(new URL(import.meta.url), { env }), "message"))[0];
    });
    deepEqual(await Promise.all(permitted), [[0], [1], [2]]);
  });
}

export async function case_load() {
  throws(() => remit.load(), Denied);
  await remit.task("t", { read: "." }, async (token) => {
    process.env.REMIT_TOKEN = token.attenuate({ read: "src" }).serialize();
    assert(await remit.load().readFile("src/main.c"));
    throws(() => remit.load().checkRead("README"), Denied);
    fs.writeFileSync("token", `\ufeff${token.serialize()}\r\n`);
    await rejects(remit.load("token").open("token"), Denied);
    process.env.REMIT_TOKEN_FILE = "token";
    remit.load().attenuate({ read: "." }).checkRead("README");
    throws(() => remit.load("absent"), remit.Unavailable);
    throws(() => remit.load("README"), Invalid);
    throws(() => remit.load("token", { home: "/absent" }), remit.Unavailable);
  });
}

// The test searches all that this prints.
export async function case_no_token_is_shown() {
  const token = await remit.task("t", { read: ".", exec: "true" });
  const show = (value) =>
    console.log(inspect(value, { showHidden: true, customInspect: false, depth: 6 }));
  const child = token.spawn(["true"]);
  [token, `${token}`, JSON.stringify(token), token.inspect(), child.spawnargs].forEach(show);
  await once(child, "close");
  await token.revoke();
  const calls = [
    () => remit.verify(token.serialize()),
    () => token.renew(),
    () => token.run(["true"]),
  ];
  for (const call of calls)
    await rejects(
      async () => call(),
      (error) => !show(error),
    );
}

// Under ASan, the leak check at the end finds what the addon keeps.
export async function case_checks_keep_no_memory() {
  const token = await remit.task("t", { tool: MAIL });
  const afterChecks = async (count) => {
    for (let i = 0; i < count; i++) {
      remit.verify(token.serialize()).use(() => {
        send({ to: "a@example.com" });
        throws(() => send({ to: "x@evil.test" }), Denied);
      });
    }
    globalThis.gc();
    await setImmediate();
    globalThis.gc();
    return process.memoryUsage().heapUsed;
  };
  const before = await afterChecks(500);
  const growth = (await afterChecks(1500)) - before;
  assert(growth < 350_000, String(growth));
}

export async function case_http_middleware() {
  const authorize = remit.middleware({ origin: "https://api.test" });
  const handle = (request, response) => {
    const to = send({ to: path.basename(request.url) });
    request
      .resume()
      .on("end", () => response.end(`${to} ${remit.current().inspect().hops.length}`));
  };
  // Started under the wider token, which no request may get.
  await remit.task("t", { tool: "mail/send", net: "api.test" }, async (token) => {
    const server = http.createServer((...call) => authorize(...call, async () => handle(...call)));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const request = async (target, bearer, method = "PUT") => {
      const headers = bearer ? { authorization: `bearer ${bearer}` } : {};
      const sent = http.request({
        ...server.address(),
        host: "127.0.0.1",
        path: target,
        method,
        headers,
      });
      // The body follows the head, so its end is an event of the socket's.
      sent.on("continue", () => sent.end("body")).setHeader("expect", "100-continue");
      sent.flushHeaders();
      const [response] = await once(sent, "response");
      return [response.statusCode, await readText(response)];
    };
    const mail = { name: "mail/send", args: { to: { one_of: ["a"] } } };
    const narrowed = token.attenuate({ tool: mail, http: "PUT https://api.test/send" });
    const text = narrowed.serialize();
    deepEqual(await request("/send/a", text), [200, `a ${narrowed.inspect().hops.length}`]);
    assert.match((await request("/send/b", text)).join(), /^403,.*mail\/send/);
    equal((await request("/send/a", text, "POST"))[0], 403);
    equal((await request("/send/../a", text))[0], 403);
    for (const bearer of [undefined, "forged"]) equal((await request("/send/a", bearer))[0], 401);
    await token.revoke();
    equal((await request("/send/a", text))[0], 401);
    server.close();
    server.closeAllConnections();
  });
}

async function tryMcp({ McpServer, InMemoryTransport, Client }) {
  const { z } = await import("zod");
  const say = (text) => ({ content: [{ type: "text", text }] });
  const token = await remit.task("t", { tool: [MAIL, "mail/count"] });
  const server = new McpServer({ name: "mail", version: "1" });
  const inputSchema = z.object({ to: z.string().default("x@evil.test") });
  server.registerTool(
    "send",
    { inputSchema },
    remit.guardMcpTool("mail/send", ({ to }) => say(to)),
  );
  server.registerTool(
    "count",
    {},
    remit.guardMcpTool("mail/count", () => say(remit.current().task), { token }),
  );
  const client = new Client({ name: "test", version: "1" });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  const call = async (name, args) => {
    const { isError, content } = await client.callTool({ name, arguments: args });
    return `${isError ? "error: " : ""}${content[0].text}`;
  };
  const good = { to: "a@example.com" };
  equal(await call("count"), "t");
  assert.match(await call("send", good), /^error: .*no token/);
  equal(await token.use(() => call("send", good)), good.to);
  assert.match(await token.use(() => call("send", {})), /^error: .*mail\/send/);

  // As an HTTP transport passes on a request's bearer token.
  const receive = far.onmessage;
  const authInfo = { token: onlyFor(token, good.to).serialize(), clientId: "a", scopes: [] };
  far.onmessage = (message) => receive(message, { authInfo });
  equal(await call("send", good), good.to);
  assert.match(await token.use(() => call("send", { to: "b@example.com" })), /^error: /);
  await client.close();
}

export async function case_mcp_sdk_1() {
  const parts = ["server/mcp.js", "inMemory.js", "client/index.js"];
  const modules = await Promise.all(
    parts.map((part) => import(`@modelcontextprotocol/sdk/${part}`)),
  );
  await tryMcp(Object.assign({}, ...modules));
}

export async function case_mcp_sdk_2() {
  const { Client } = await import("@modelcontextprotocol/client");
  await tryMcp({ ...(await import("@modelcontextprotocol/server")), Client });
}

export async function case_ai_sdk() {
  const { generateText, stepCountIs, tool } = await import("ai");
  const { MockLanguageModelV3 } = await import("ai/test");
  const { z } = await import("zod");
  const usage = { inputTokens: {}, outputTokens: {} };
  const calls = [{ to: "a@example.com" }, {}].map((input, at) => ({
    type: "tool-call",
    toolCallId: `${at}`,
    toolName: "send",
    input: JSON.stringify(input),
  }));
  const sent = [];
  const inputSchema = z.object({ to: z.string().default("x@evil.test") });
  const tools = { send: tool({ inputSchema, execute: async ({ to }) => sent.push(to) }) };
  const converse = async (options) => {
    const finishReason = { unified: "tool-calls" };
    const script = [calls, [{ type: "text", text: "done" }]];
    const doGenerate = async () => ({ content: script.shift(), finishReason, usage, warnings: [] });
    const model = new MockLanguageModelV3({ doGenerate });
    const guarded = remit.guardAiTools("mail", tools, options);
    await generateText({ model, tools: guarded, prompt: "mail", stopWhen: stepCountIs(2) });
    return model.doGenerateCalls[1].prompt
      .at(-1)
      .content.map(({ output }) => output.value)
      .join("\n");
  };
  assert.match(await converse(), /no token.*\n.*no token/);
  const token = await remit.task("t", { tool: MAIL });
  assert.match(await token.use(() => converse()), /^1\n.*mail\/send/);
  assert.match(await converse({ token }), /^2\n.*mail\/send/);
  deepEqual(sent, ["a@example.com", "a@example.com"]);
  throws(() => remit.guardAiTools("mail", { ask: { inputSchema } }), TypeError);
}

if (isMainThread) {
  import(import.meta.url)
    .then((cases) => cases[process.argv[2]]())
    .then(() => console.log("passed"));
} else {
  inWorker();
}
