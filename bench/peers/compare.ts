// The entry inside the network namespace.
import { CLIENTS } from "../measure.ts";
import { openBench } from "../open-bench.ts";
import { readOptions } from "../options.ts";
import { REAL_FIGURES } from "../real-figures.ts";
import { type Figures, measure } from "./figures.ts";
import { PACKAGES, type Peer, runInstallScripts } from "./install.ts";
import { choosePeers, requireIsolation } from "./launch.ts";
import { startMastra } from "./mastra.ts";
import { startMuster } from "./muster.ts";
import { startOpenClaw } from "./openclaw.ts";
import type { System } from "./system.ts";

interface Row {
  figure: keyof Figures;
  name: string;
  moreIsBetter?: true;
  /** How many times better than each peer Muster means to be. */
  targets: Partial<Record<Peer, number>>;
}

const ROWS: Row[] = [
  { figure: "lookups", name: REAL_FIGURES.lookups, targets: { mastra: 1 } },
  { figure: "streamedLookups", name: REAL_FIGURES.streamedLookups, targets: {} },
  { figure: "longRun", name: REAL_FIGURES.longRun, targets: { mastra: 5 } },
  { figure: "longRuns", name: REAL_FIGURES.longRuns, targets: { mastra: 8 } },
  { figure: "longRunsMemory", name: REAL_FIGURES.longRunsMemory, targets: { mastra: 2 } },
  { figure: "turn", name: "A turn, p50 ms", targets: { mastra: 2, openclaw: 15 } },
  { figure: "shellTurn", name: "A turn with a shell call, p50 ms", targets: { mastra: 2, openclaw: 15 } },
  {
    figure: "turns",
    name: `Turns a second, ${CLIENTS} clients`,
    moreIsBetter: true,
    targets: { mastra: 2, openclaw: 25 },
  },
  {
    figure: "lists",
    name: `Session lists a second, ${CLIENTS} clients`,
    moreIsBetter: true,
    targets: { mastra: 1.5 },
  },
  { figure: "start", name: "Start to ready, p50 ms", targets: { mastra: 1, openclaw: 8 } },
  { figure: "idle", name: "Memory when idle, MB", targets: { mastra: 1, openclaw: 4 } },
  { figure: "loaded", name: "Peak memory under load, MB", targets: { mastra: 1 } },
];
const STARTERS = { mastra: startMastra, openclaw: startOpenClaw };

async function compare(
  title: string,
  starting: Promise<System>,
  beside: (row: Row, value: number) => string,
): Promise<Figures> {
  console.log(`\n${title}`);
  const start = performance.now();
  await using system = await starting;
  const figures = await measure(system);
  for (const row of ROWS) {
    const value = figures[row.figure];
    if (value !== undefined)
      bench.report(row.name, value.toFixed(value < 100 ? 1 : 0).padStart(6) + beside(row, value));
  }
  console.log(`  (${Math.round((performance.now() - start) / 1000)} s)`);
  return figures;
}

requireIsolation();
// A peer is in a process group of its own, and is ended by an exit handler.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
const options = readOptions();
const peers = choosePeers(options.peers);
peers.forEach(runInstallScripts);
using bench = await openBench(options);

const muster = await compare("Muster", startMuster(bench), () => "");
for (const peer of peers) {
  await compare(PACKAGES[peer][0]!, STARTERS[peer](bench), ({ figure, moreIsBetter, targets }, value) => {
    const ratio = moreIsBetter ? muster[figure]! / value : value / muster[figure]!;
    const target = targets[peer];
    const verdict = target === undefined ? "" : `   target ${target}×: ${ratio >= target ? "met" : "MISSED"}`;
    return `   Muster ${(Math.floor(ratio * 100) / 100).toFixed(2).padStart(6)}×${verdict}`;
  });
}
