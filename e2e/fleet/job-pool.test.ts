/* oxlint-disable no-restricted-imports -- No request can time what the queue does, and it needs Postgres. */
import { Logger, makeWorkerUtils, runMigrations } from "graphile-worker";
import pg from "pg";
import { expect, test } from "vitest";
import { Bus } from "../../packages/core/src/kernel/bus.ts";
import { SYSTEM } from "../../packages/core/src/kernel/context.ts";
import { Database } from "../../packages/core/src/kernel/database.ts";
import { addJob } from "../../packages/core/src/kernel/jobs.ts";
import { keepTakingJobs } from "../../packages/core/src/worker/job-pool.ts";
import { createDatabase } from "../support/database.ts";

test("a job pool that opens while Postgres refuses connections takes jobs once it is back", async () => {
  const url = new URL((await createDatabase()).replace("@/", "@localhost/"));
  const [connectionString, name] = [url.href, url.pathname.slice(1)];
  const errors: string[] = [];
  const logger = new Logger(() => (level, message) => {
    if (String(level) === "error") errors.push(message);
  });
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  await utils.addJob("greet", { word: "hello" });
  await utils.release();

  url.pathname = "/postgres";
  const admin = new pg.Client(url.href);
  await admin.connect();
  await admin.query(`ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
  const pgPool = new pg.Pool({ connectionString }).on("error", () => {});
  const taken: unknown[] = [];
  const greet = (payload: unknown) => {
    taken.push(payload);
  };
  const worker = { pollInterval: 50, localQueue: { size: 4 } };
  const options = { logger, noHandleSignals: true, preset: { worker } };
  const stop = keepTakingJobs(options, { greet }, pgPool, () => {});
  try {
    await expect.poll(() => errors.join()).toContain("not currently accepting connections");
    await admin.query(`ALTER DATABASE ${name} ALLOW_CONNECTIONS true`);
    await expect.poll(() => taken, { timeout: 15_000 }).toEqual([{ word: "hello" }]);
  } finally {
    await stop();
    await Promise.all([pgPool.end(), admin.end()]);
  }
});

test("a job that was unlocked while it ran does not, when it ends, delete the next one of its key", async () => {
  const db = new Database({ connectionString: await createDatabase() }, new Bus());
  await runMigrations({ pgPool: db.pool, logger: new Logger(() => () => {}) });
  const add = () => db.transaction(SYSTEM, async (tx) => addJob(tx, "send", { conversationId: "c" }, 2, "recheck c"));
  const jobs = async () => (await db.pool.query("SELECT id FROM graphile_worker.jobs")).rows;
  await add();
  const [running] = await jobs();
  await add();
  await add();
  await db.pool.query("SELECT FROM graphile_worker.complete_jobs($1::bigint[])", [[running.id]]);
  expect(await jobs()).toHaveLength(1);
  await db.pool.end();
});
