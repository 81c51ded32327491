import { setTimeout as sleep } from "node:timers/promises";
import { listLimit, plainTurn, shellTurn } from "../calls.ts";
import { type Budget, CLIENTS, median, type Operation, repeat, STEADY, timed, underLoad } from "../measure.ts";
import { sampleDuring, treePss } from "../pss.ts";
import { measureRealRuns, type RealFigures } from "../real-figures.ts";
import { size } from "../size.ts";
import type { System } from "./system.ts";

export type Figures = Record<"turn" | "shellTurn" | "turns" | "lists" | "start" | "idle" | "loaded", number> &
  Partial<RealFigures>;

/** Times, since the same number of calls would be too few for one system and take minutes on another. */
const during = (seconds: number): Budget => ({ calls: Infinity, seconds });
const WARM_UP = during(size(3, 1));
const LATENCY = during(size(5, 2));
const RESTARTS = size(3, 1);
const SETTLE_MS = size(3000, 1000);

async function p50(operation: Operation): Promise<number> {
  await repeat(operation, WARM_UP);
  return median(await repeat(operation, LATENCY));
}

/** The same steps for each system, in the same order. */
export async function measure(system: System): Promise<Figures> {
  const turn: Operation = (id) => plainTurn(system.chat, id);
  const mainTurn: Operation = (id) => plainTurn((message) => system.chat(message, "main"), id);
  const list: Operation = (id) => system.listSessions(listLimit(id));
  const memory = async (): Promise<number> => (await treePss(...system.pids())) / 1e6;

  await timed(mainTurn);
  const starts: number[] = [];
  while (starts.length < RESTARTS) {
    await system.stop();
    starts.push(await timed(system.start));
  }
  await sleep(SETTLE_MS);
  // The session is still there, so the system did store its turn.
  await timed(list);
  await timed(mainTurn);
  await sleep(SETTLE_MS);
  const idle = await memory();

  // Before any other turn, so that each system has just one session to list.
  await repeat(list, STEADY, CLIENTS);
  const lists = (await underLoad(list, STEADY)).rate;

  // Before the single turns, as it is the quickest way to have their code compiled.
  await repeat(turn, STEADY, CLIENTS);
  const load = underLoad(turn, STEADY);
  const loaded = Math.max(...(await sampleDuring(load, memory)));

  const single = { turn: await p50(turn), shellTurn: await p50((id) => shellTurn(system.chat, id)) };

  // After a restart, so that their memory is not what the other measures left.
  if (system.doesRealRuns) await system.stop().then(system.start);
  return {
    ...(system.doesRealRuns && (await measureRealRuns(system.chat, memory))),
    ...single,
    turns: (await load).rate,
    lists,
    start: median(starts),
    idle,
    loaded,
  };
}
