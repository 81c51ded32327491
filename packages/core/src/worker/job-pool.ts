import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  runTaskList,
  type Task,
  type TaskList,
  type WorkerEvents,
  type WorkerPool,
  type WorkerPoolOptions,
} from "graphile-worker";
import type pg from "pg";
import { Gone } from "../kernel/failures.ts";

const FIRST_FETCH_MS = 1000;

/**
 * Takes jobs until the returned function is called. Graphile Worker shuts a pool down for good when it fails once to
 * record a job's end, as it does when Postgres restarts. That pool finishes what it holds, and a new one takes over.
 * A pool whose first query fails remembers the error and never fetches, so it too is replaced once Postgres answers.
 */
export function keepTakingJobs(
  options: WorkerPoolOptions,
  tasks: TaskList,
  pgPool: pg.Pool,
  onPool: (id: string) => void,
): () => Promise<void> {
  let stopping = false;
  let pool: WorkerPool;
  function open(): void {
    const events: WorkerEvents = new EventEmitter();
    let unproven = true;
    events.once("localQueue:getJobs:complete", () => (unproven = false));
    events.once("pool:gracefulShutdown", () => {
      unproven = false;
      if (!stopping) open();
    });
    pool = runTaskList({ ...options, events }, forgiving(tasks), pgPool);
    pool.promise.catch(() => {});
    onPool(pool.id);
    void replaceWhile(() => unproven, pool, pgPool);
  }
  open();
  return async () => {
    stopping = true;
    await pool.gracefulShutdown();
  };
}

/** A job can outlast its session, as a time limit does. It then has nothing left to do. */
function forgiving(tasks: TaskList): TaskList {
  const entries = Object.entries(tasks).map(([name, task]): [string, Task] => [
    name,
    async (payload, helpers) => {
      try {
        await task?.(payload, helpers);
      } catch (error) {
        if (!(error instanceof Gone)) throw error;
      }
    },
  ]);
  return Object.fromEntries(entries);
}

async function replaceWhile(unproven: () => boolean, pool: WorkerPool, pgPool: pg.Pool): Promise<void> {
  while (unproven()) {
    await sleep(FIRST_FETCH_MS, undefined, { ref: false });
    try {
      if (unproven()) await pgPool.query("SELECT 1");
      if (unproven()) await pool.gracefulShutdown();
    } catch {
      // Postgres is still away, and the pool has logged that.
    }
  }
}
