import { execFile } from "node:child_process";
import { closeSync, existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { resolveConnection, secretFingerprint } from "@muster/core";
import { lockPath } from "./file-lock.ts";
import { HOME_FILES } from "./home.ts";
import { postgresBinaries } from "./postgres-binaries.ts";
import { startPostgres } from "./postgres.ts";
import type { Settings } from "./settings.ts";
import { StartError } from "./start-error.ts";

interface Target {
  hasTables: boolean;
  /** Runs one of Postgres's programs, of the server's own version, and returns what it printed. */
  run(program: string, ...args: string[]): Promise<string>;
  /** The option that connects such a program. */
  dbname: string;
}

export interface EmptyDatabase {
  checkSecret(dump: string, secret: string | null): Promise<void>;
  /** All or nothing. */
  load(dump: string): Promise<void>;
}

/** Writes one consistent snapshot of the database, whether or not gateways are running. */
export async function dumpDatabase(
  { home, databaseUrl }: Settings,
  env: NodeJS.ProcessEnv,
  file: string,
): Promise<void> {
  await using stack = new AsyncDisposableStack();
  const target = await inspect(databaseUrl ?? (await reachPrivatePostgres(home, stack)), env);
  if (!target.hasTables) throw new StartError("The database is empty. Check MUSTER_DATABASE_URL.");
  await target.run("pg_dump", target.dbname, "--format=custom", `--file=${file}`);
}

/** The caller holds the home's lock. A private Postgres runs until `stack` ends. */
export async function openEmptyDatabase(
  { home, databaseUrl }: Settings,
  env: NodeJS.ProcessEnv,
  stack: AsyncDisposableStack,
): Promise<EmptyDatabase> {
  const url = databaseUrl ?? stack.adopt(await startPostgres({ path: home }), (each) => each.stop()).url;
  const { hasTables, dbname, run } = await inspect(url, env);
  if (hasTables)
    throw new StartError("The database is not empty. Restore into a new MUSTER_HOME, or a new MUSTER_DATABASE_URL.");
  return {
    async checkSecret(dump, secret) {
      const stored = await run("pg_restore", "--data-only", "--table=settings", "--file=-", "--", dump);
      if (!stored.includes("secret_fingerprint")) throw new StartError(`${dump} is not a backup of Muster.`);
      if (secret && stored.includes(secretFingerprint(secret))) return;
      throw new StartError(
        `This backup belongs to another secret. Set MUSTER_SECRET to that of the gateway that made it (${HOME_FILES.secret} in its home).`,
      );
    },
    async load(dump) {
      await run("pg_restore", dbname, "--single-transaction", "--no-owner", "--no-privileges", "--", dump);
    },
  };
}

/** Through the running gateway's socket or, if none holds the home, by starting its Postgres for the while. */
async function reachPrivatePostgres(home: string, stack: AsyncDisposableStack): Promise<string> {
  const cluster = join(home, HOME_FILES.cluster);
  if (!existsSync(cluster)) throw new StartError(`${home} has no database. Set MUSTER_HOME or MUSTER_DATABASE_URL.`);
  const lock = await lockPath(home, 0);
  if (lock === null) return `postgres://muster@localhost/postgres?host=${encodeURIComponent(cluster)}&port=5432`;
  stack.defer(() => closeSync(lock));
  return stack.adopt(await startPostgres({ path: home }), (each) => each.stop()).url;
}

async function connect(databaseUrl: string, env: NodeJS.ProcessEnv): Promise<pg.Client> {
  const client = new pg.Client({ ...(await resolveConnection(databaseUrl, env)), connectionTimeoutMillis: 10_000 });
  await client.connect();
  return client;
}

async function inspect(databaseUrl: string, given: NodeJS.ProcessEnv): Promise<Target> {
  const client = await connect(databaseUrl, given).catch((error: Error) => {
    throw new StartError(`Cannot reach the database: ${error.message}.`);
  });
  const { rows } = await client
    .query<{ major: number; hasTables: boolean }>(
      `SELECT current_setting('server_version_num')::int / 10000 AS major,
        EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema()) AS "hasTables"`,
    )
    .finally(() => client.end());
  // The folder on the PATH may hold links to the server's programs alone.
  const binaries = dirname(realpathSync(join(postgresBinaries(rows[0]?.major ?? null, undefined), "postgres")));
  // Any user of the machine can read a command line.
  const url = new URL(databaseUrl);
  url.password = "";
  url.searchParams.delete("password");
  url.search = url.search.replaceAll("+", "%20");
  const env = { ...given, ...(client.password && { PGPASSWORD: client.password }) };
  return {
    hasTables: rows[0]?.hasTables ?? false,
    dbname: `--dbname=${url.href}`,
    run: (program, ...args) =>
      promisify(execFile)(join(binaries, program), args, { env }).then(
        ({ stdout }) => stdout,
        (error: Error & { stderr?: string }) => Promise.reject(new StartError(error.stderr?.trim() || error.message)),
      ),
  };
}
