import { randomUUID } from "node:crypto";
import { join } from "node:path";
import pg from "pg";

/** The variable in which the global set-up leaves the URL of the cluster that all test files share. */
export const CLUSTER_VARIABLE = "MUSTER_E2E_CLUSTER_URL";
/** The same for the name of a migrated database there, which belongs to `TEMPLATE_SECRET`. */
export const TEMPLATE_VARIABLE = "MUSTER_E2E_TEMPLATE";
export const TEMPLATE_SECRET = "the-secret-that-the-template-database-belongs-to";

/** Makes a database that goes when its cluster does, and returns its URL. By default: empty, on the shared cluster. */
export async function createDatabase({
  clusterUrl = process.env[CLUSTER_VARIABLE],
  template = "template1",
} = {}): Promise<string> {
  if (!clusterUrl) throw new Error("There is no shared cluster outside Vitest: pass privatePostgres: true.");
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  const client = new pg.Client(clusterUrl);
  await client.connect();
  try {
    await client.query(`create database ${name} template ${template}`);
  } finally {
    await client.end();
  }
  return clusterUrl.replace(/^(\w+:\/\/[^/?]*)[^?]*/, `$1/${name}`);
}

/** Cuts every connection to one database of the shared cluster, and refuses new ones until `work` is done. */
export async function whileAway(databaseUrl: string, work: () => Promise<void>): Promise<void> {
  const name = new URL(databaseUrl).pathname.slice(1);
  const client = new pg.Client(process.env[CLUSTER_VARIABLE]);
  await client.connect();
  try {
    await client.query(`alter database ${name} allow_connections false`);
    await client.query("select pg_terminate_backend(pid) from pg_stat_activity where datname = $1", [name]);
    await work();
  } finally {
    await client.query(`alter database ${name} allow_connections true`);
    await client.end();
  }
}

/** The database of a gateway that was started with `privatePostgres`. */
export function privateDatabaseUrl({ home }: { home: string }): string {
  return `postgres://muster@localhost/postgres?host=${encodeURIComponent(join(home, "postgres"))}`;
}
