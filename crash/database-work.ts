// What one turn costs Postgres, for sizing a fleet. Linux only.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { postgresProcesses } from "../e2e/support/start-process.ts";
import { configFor, startGateway, startModel, turn } from "../e2e/support/index.ts";

const SESSIONS = 20;
const TURNS_EACH = 15;
const TICK_MS = 10;

await using model = await startModel(() => "A short answer of about a dozen words, as most replies are.", {
  record: false,
});
await using gateway = await startGateway({ config: configFor(model), privatePostgres: true });
const database = new pg.Client({
  host: join(gateway.home, "postgres"),
  port: 5432,
  user: "muster",
  database: "postgres",
});
await database.connect();

/** With that of the children that have ended. */
function cpuMs(pids: number[]): number {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11, 15),
  );
  return ticks.reduce((sum, each) => sum + Number(each), 0) * TICK_MS;
}

async function converse(name: string): Promise<Record<string, number>> {
  const sessions = Array.from({ length: SESSIONS }, async (_, index) => {
    for (let count = 0; count < TURNS_EACH; count++) await turn(gateway.client, `agent:main:${name}${index}`, "Hello");
  });
  await Promise.all(sessions);
  const { rows } = await database.query(`
    SELECT pg_current_xact_id()::text::float AS "write commits", (pg_current_wal_lsn() - '0/0')::float / 1000 AS "kB of WAL",
      pg_database_size(current_database())::float / 1000 AS "kB stored"`);
  return {
    ...rows[0],
    "ms of Postgres CPU": cpuMs(postgresProcesses(gateway.home)),
    "ms of gateway CPU": cpuMs([gateway.pid]),
  };
}

const before = await converse("warm");
for (const [name, total] of Object.entries(await converse("measured"))) {
  console.log(`${((total - before[name]!) / (SESSIONS * TURNS_EACH)).toFixed(1)} ${name} a turn`);
}
await database.end();
