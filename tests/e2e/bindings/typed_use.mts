// Compiled against the installed package, and never run.
import remit, { Denied, type RunResult, type Token, guard, task } from "remit";

const send = guard("mail/send", async ({ to }: { to: string }) => to.length);

export const length: number = await task("t", { write: ["src"], ttl: "5m" }, async (token) => {
  const text: RunResult = await token.run("make", ["-s"], { cwd: "src" });
  const bytes: Buffer = (await token.run(["make"], { encoding: "buffer" })).stdout;
  await (await token.open("src/a.c", "w")).writeFile(text.stdout + bytes);
  const reviewer: Token = token.attenuate({ agent: "reviewer", read: "src" });
  // @ts-expect-error: a guarded function keeps its type
  await send({ to: 1 });
  // @ts-expect-error: there is no such option
  token.attenuate({ raed: "src" });
  return reviewer.use(() => send({ to: "a@example.com" }));
}).catch((error) => (error instanceof Denied ? error.cause.length : 0));

await using held = await remit.task("t", { read: "." });
await held.renew();
