import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Logger, runMigrations } from "graphile-worker";
import pg from "pg";
import type { TestProject } from "vitest/node";
import { migrationsDir } from "../../../../apps/gateway/src/host/install-paths.ts";
import { startPostgres } from "../../../../apps/gateway/src/host/postgres.ts";
import { createDatabase } from "../../../../e2e/support/database.ts";
import { migrate } from "../../src/kernel/migrate.ts";

const SECRET = "the-secret-that-the-template-database-belongs-to";

/** Starts one Postgres for these tests, and migrates the database that each file clones. */
export default async function setup(project: TestProject) {
  await using stack = new AsyncDisposableStack();
  const path = stack.adopt(await mkdtemp(join(tmpdir(), "muster-core-")), (each) => rm(each, { recursive: true }));
  const { url } = stack.adopt(await startPostgres({ path }), (each) => each.stop());
  const template = await createDatabase({ clusterUrl: url });
  const pgPool = new pg.Pool({ connectionString: template });
  await migrate(pgPool, migrationsDir, SECRET);
  await runMigrations({ connectionString: template, logger: new Logger(() => () => {}) });
  // Postgres clones only a database that nobody is connected to.
  await pgPool.end();
  project.provide("secret", SECRET);
  project.provide("database", { clusterUrl: url, template: new URL(template).pathname.slice(1) });
  const owned = stack.move();
  return () => owned.disposeAsync();
}
