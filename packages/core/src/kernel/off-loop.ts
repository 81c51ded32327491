import { join } from "node:path";
import { type ErrorBody, MusterError } from "@muster/protocol";
import type { Tinypool } from "tinypool";

export interface ThreadJob {
  name: string;
  args: unknown[];
}

/** A thrown error would reach the other thread without its class. */
export type ThreadAnswer = { value: unknown } | { refusal: ErrorBody };

/** Two, so that one long job does not hold up every short one. */
const THREADS = 2;
const IDLE_MS = 30_000;
// The bundle is flat, so there the entry lies beside this code.
const ENTRY = join(import.meta.dirname, import.meta.url.endsWith(".ts") ? "../thread.ts" : "thread.js");

/** A thread that needs more for a stranger's document is ended, and its job fails. */
const APART_HEAP_MB = 768;

const pools: Partial<Record<"own" | "apart", Promise<Tinypool>>> = {};

/**
 * Calls `job` in a worker thread. It must be listed in `thread.ts`, and work on its arguments alone. They and its result
 * are copied, and a `Buffer` arrives as a `Uint8Array`. An abort ends the thread, however busy it is.
 *
 * A job may have to wait for a thread, so never await one inside a transaction. The first takes about 0.1 s to start,
 * so call `job` itself for a small input.
 */
export function offLoop<Args extends unknown[], Result>(
  job: (...args: Args) => Result,
  args: Args,
  signal?: AbortSignal,
): Promise<Awaited<Result>> {
  return runIn("own", job, args, signal) as Promise<Awaited<Result>>;
}

/** For input that a stranger may have made slow to parse. It holds up none of the gateway's own jobs. */
export const offLoopApart: typeof offLoop = (job, args, signal) => runIn("apart", job, args, signal) as never;

async function runIn(
  pool: keyof typeof pools,
  job: { name: string },
  args: unknown[],
  signal: AbortSignal | undefined,
): Promise<unknown> {
  const threads = await (pools[pool] ??= import("tinypool").then(
    ({ Tinypool }) =>
      new Tinypool({
        filename: ENTRY,
        minThreads: 0,
        maxThreads: THREADS,
        idleTimeout: IDLE_MS,
        ...(pool === "apart" && { resourceLimits: { maxOldGenerationSizeMb: APART_HEAP_MB } }),
      }),
  ));
  const answer = (await threads
    .run({ name: job.name, args } satisfies ThreadJob, { signal })
    .catch((error: unknown) => {
      throw signal?.aborted ? signal.reason : error;
    })) as ThreadAnswer;
  if ("value" in answer) return answer.value;
  const { type, message, ...extras } = answer.refusal;
  throw new MusterError(type, message, extras);
}
