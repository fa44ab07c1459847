// guarded.mjs TURNS: prints the median microseconds of a guarded call, and the resident pages.
import { readFileSync } from "node:fs";
import { performance } from "node:perf_hooks";
import * as remit from "../../client/node/lib/index.js";

const CALLS = 40;

const release = remit.guard("deploy/release", (/** @type {object} */ args) => args);

function takeTurn() {
  const start = performance.now();
  for (let call = 0; call < CALLS; call++) release({ replicas: 2, environment: "staging" });
  return ((performance.now() - start) * 1e3) / CALLS;
}

const times = remit.load().use(() => Array.from({ length: Number(process.argv[2]) }, takeTurn));
times.sort((a, b) => a - b);
console.log(times[times.length >> 1], readFileSync("/proc/self/statm", "utf8").split(" ")[1]);
