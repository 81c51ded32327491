import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Scenario } from "./measure.ts";
import { openBench } from "./open-bench.ts";
import { readOptions, requireKnown } from "./options.ts";
import { launchComparison } from "./peers/launch.ts";

/** These take a minute or more, and run only when they are named. */
const ON_REQUEST = new Set([
  "audit",
  "features",
  "files",
  "large",
  "ledger",
  "pages",
  "recall",
  "sessions",
  "soak",
  "stalls",
]);

const options = readOptions();
const known = readdirSync(join(import.meta.dirname, "scenarios")).map((file) => basename(file, ".ts"));
requireKnown("benchmark", options.groups, known);
const chosen =
  options.groups.length > 0 || options.peers ? options.groups : known.filter((name) => !ON_REQUEST.has(name));

if (options.peers) await launchComparison(options.peers);

if (chosen.length > 0) {
  using bench = await openBench(options);
  for (const name of chosen) {
    console.log(`\n${name}`);
    const start = performance.now();
    const { run } = (await import(`./scenarios/${name}.ts`)) as { run: Scenario };
    await run(bench);
    console.log(`  (${Math.round((performance.now() - start) / 1000)} s)`);
  }
}
