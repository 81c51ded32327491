import type { Chat } from "./calls.ts";
import { median, type Operation, repeat } from "./measure.ts";
import { sampleDuring } from "./pss.ts";
import { CALL_MS, CALLS, longRun, lookupRun, STEPS, STREAM_MS } from "./real-runs.ts";
import { size } from "./size.ts";

const AT_ONCE = 8;

export const REAL_FIGURES = {
  lookups: `A reply with ${CALLS} calls of ${CALL_MS} ms, p50 ms`,
  streamedLookups: `The same over ${STREAM_MS / 1000} s: ms past the stream, p50`,
  longRun: `A run of ${STEPS} steps, p50 ms`,
  longRuns: `${AT_ONCE} such runs at once, p50 ms`,
  longRunsMemory: "Peak memory meanwhile, MB",
};
export type RealFigures = Record<keyof typeof REAL_FIGURES, number>;

async function p50(operation: Operation, warmUps: number, calls: number): Promise<number> {
  await repeat(operation, { calls: warmUps, seconds: Infinity });
  return median(await repeat(operation, { calls, seconds: Infinity }));
}

export async function measureRealRuns(chat: Chat, memory: () => Promise<number>): Promise<RealFigures> {
  const many: Operation = async (id) => {
    await Promise.all(Array.from({ length: AT_ONCE }, (_, each) => longRun(chat, id * AT_ONCE + each)));
  };
  const lookups = await p50((id) => lookupRun(chat, id), 3, size(9, 5));
  const streamed = await p50((id) => lookupRun(chat, id, true), 1, 3);
  const long = await p50((id) => longRun(chat, id), size(5, 3), size(9, 5));
  const together = p50(many, 1, 3);
  const longRunsMemory = Math.max(...(await sampleDuring(together, memory)));
  return { lookups, streamedLookups: streamed - STREAM_MS, longRun: long, longRuns: await together, longRunsMemory };
}
