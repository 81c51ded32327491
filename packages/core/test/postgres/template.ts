import { Logger, runMigrations } from "graphile-worker";
import pg from "pg";
import { migrationsDir } from "../../../../apps/gateway/src/host/install-paths.ts";
import { createDatabase, TEMPLATE_SECRET } from "../../../../e2e/support/database.ts";
import { migrate } from "../../src/kernel/migrate.ts";

/** Migrates a database for tests to clone, which is quicker than migrating one each. Returns its name. */
export async function createTemplate(clusterUrl: string): Promise<string> {
  const connectionString = await createDatabase({ clusterUrl });
  const pool = new pg.Pool({ connectionString });
  await migrate(pool, migrationsDir, TEMPLATE_SECRET);
  await runMigrations({ connectionString, logger: new Logger(() => () => {}) });
  // Postgres clones only a database that nobody is connected to.
  await pool.end();
  return new URL(connectionString).pathname.slice(1);
}
