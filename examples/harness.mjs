#!/usr/bin/env node
// A complete harness, with a script in place of a model. Run it in a project that has src/.
import * as remit from "remit";

/** @type {Record<string, (args: Record<string, string>) => Promise<string>>} */
const TOOLS = {
  async write({ path, text }) {
    await remit.current().writeFile(path, text);
    return `wrote ${path}`;
  },
  async shell({ line }) {
    const result = await remit.current().run(line, { shell: true, timeout: 60_000 });
    return `exit ${result.status}: ${result.stdout}${result.stderr}`.trim();
  },
  send: remit.guard("mail/send", async ({ to }) => `sent to ${to}`),
};

/** @typedef {[tool: string, args: Record<string, string>][]} Script */
/** @type {Script} */
const CODER = [
  ["write", { path: "src/notes.txt", text: "fixed\n" }],
  ["shell", { line: "cp src/notes.txt src/copy.txt" }],
  ["write", { path: "README", text: "rewritten\n" }],
  ["send", { to: "team@example.com" }],
];
/** @type {Script} */
const REVIEWER = [
  ["shell", { line: "cat src/copy.txt" }],
  ["send", { to: "team@example.com" }],
];

/**
 * A model would choose each call, and be shown its result or its denial.
 * @param {string} name
 * @param {Script} script
 */
async function agent(name, script) {
  for (const [tool, args] of script) {
    try {
      console.log(`${name}: ${await TOOLS[tool](args)}`);
    } catch (error) {
      if (!(error instanceof remit.Denied)) throw error;
      console.log(`${name}: denied: ${error.message}`);
    }
  }
}

const id = `task-${Date.now()}`;
const mail = { name: "mail/send", args: { to: { pattern: "*@example.com" } } };
await remit.task(id, { write: ["src"], exec: ["cp", "cat"], tool: [mail] }, async (token) => {
  await agent("coder", CODER);
  const reviewer = token.attenuate({ agent: "reviewer", read: ["src"], exec: ["cat"] });
  await reviewer.use(() => agent("reviewer", REVIEWER));
});

for (const { change, path } of await remit.undo(id)) console.log(`undone: ${change} ${path}`);
