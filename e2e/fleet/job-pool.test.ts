import { Logger, makeWorkerUtils } from "graphile-worker";
import pg from "pg";
import { expect, test } from "vitest";
// oxlint-disable-next-line no-restricted-imports -- No request can time the opening of a pool, and it needs Postgres.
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
