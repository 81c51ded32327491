import type { Config, Gateway, GatewayOptions } from "../e2e/support/index.ts";
import { size } from "./size.ts";

export interface Bench {
  /** A new gateway with the default set-up, private Postgres included, on the instant model. */
  start(overrides?: Config, options?: GatewayOptions): Promise<Gateway>;
  report(name: string, figure: string): void;
  modelUrl: string;
  /** From the command line, for a gateway that `start` cannot make. */
  nodeOptions: string | undefined;
}

/** What each file in `scenarios/` exports as `run`. */
export type Scenario = (bench: Bench) => Promise<void>;

/** Gets a number that no other call has, and throws if the answer is wrong. */
export type Operation = (id: number) => Promise<void>;

/** Calls stop at whichever of these comes first. */
export interface Budget {
  calls: number;
  seconds: number;
}

export const CLIENTS = 16;
/** However slow the calls are. */
const FEWEST_CALLS = 10;
const WARM_UP: Budget = { calls: size(50, 20), seconds: 1 };
const SAMPLES: Budget = { calls: size(300, 100), seconds: size(4, 2) };
const LOAD: Budget = { calls: size(2000, 500), seconds: size(10, 3) };
/** Long enough for V8 to have compiled the code of a call that takes under a millisecond. */
export const STEADY: Budget = { calls: Infinity, seconds: size(8, 3) };
let nextId = 0;

export async function timed(operation: Operation): Promise<number> {
  const start = performance.now();
  await operation(nextId++);
  return performance.now() - start;
}

export function percentile(values: number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * fraction) - 1]!;
}

export function median(values: number[]): number {
  return percentile(values, 0.5);
}

export function spread(times: number[], tail: 95 | 99 = 95): string {
  return `p50 ${median(times).toFixed(1)} ms, p${tail} ${percentile(times, tail / 100).toFixed(1)} ms`;
}

export function columns(cells: string[]): string {
  return cells.map((cell) => cell.padStart(11)).join("");
}

/** Each client sends its next call when the last is answered. */
export async function repeat(operation: Operation, { calls, seconds }: Budget, clients = 1): Promise<number[]> {
  const deadline = performance.now() + seconds * 1000;
  const times: number[] = [];
  let started = 0;
  async function client(): Promise<void> {
    while (started++ < (performance.now() < deadline ? calls : Math.min(calls, FEWEST_CALLS))) {
      times.push(await timed(operation));
    }
  }
  await Promise.all(Array.from({ length: clients }, client));
  return times;
}

/** The times of each operation. They take turns, so that warming up and the machine's load fall on each alike. */
export async function inTurns(operations: Operation[], budget: Budget): Promise<number[][]> {
  const times = operations.map((): number[] => []);
  await repeat(async () => {
    for (const [index, operation] of operations.entries()) times[index]!.push(await timed(operation));
  }, budget);
  return times;
}

export async function underLoad(operation: Operation, budget: Budget): Promise<{ rate: number; times: number[] }> {
  const start = performance.now();
  const times = await repeat(operation, budget, CLIENTS);
  return { rate: (times.length * 1000) / (performance.now() - start), times };
}

/** One call at a time. */
export async function latency(operation: Operation): Promise<string> {
  await repeat(operation, WARM_UP);
  return spread(await repeat(operation, SAMPLES));
}

export async function throughput(operation: Operation, warmUp = WARM_UP, load = LOAD): Promise<string> {
  await repeat(operation, warmUp, CLIENTS);
  const { rate, times } = await underLoad(operation, load);
  return `${Math.round(rate)} a second (${spread(times)})`;
}
