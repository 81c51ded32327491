// What one turn costs Postgres, for sizing a fleet. Linux only.
import { readFileSync } from "node:fs";
import pg from "pg";
import { postgresProcesses } from "../e2e/support/start-process.ts";
import { startOwnPostgres } from "../e2e/support/own-postgres.ts";
import { configFor, type Gateway, startGateway, startModel, turn, watch } from "../e2e/support/index.ts";

const SESSIONS = 40;
const TURNS_EACH = 30;
const TICK_MS = 10;

await using model = await startModel(
  () => ({ text: "A short answer of about a dozen words, as most replies are.", chunkDelayMs: 20 }),
  { record: false },
);

/** With that of the children that have ended. */
function cpuMs(pids: number[]): number {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11, 15),
  );
  return ticks.reduce((sum, each) => sum + Number(each), 0) * TICK_MS;
}

/** Each session keeps to one gateway, and has a subscriber there. */
async function measure(count: number): Promise<Record<string, number>> {
  await using stack = new AsyncDisposableStack();
  const postgres = stack.use(await startOwnPostgres());
  const gateways: Gateway[] = [];
  while (gateways.length < count)
    gateways.push(stack.use(await startGateway({ config: configFor(model), databaseUrl: postgres.url })));
  const database = stack.adopt(new pg.Client(postgres.url), (client) => client.end());
  await database.connect();
  const relayed = { bytes: 0 };
  database.on("notification", ({ payload = "" }) => (relayed.bytes += Buffer.byteLength(payload)));
  const { rows: members } = await database.query<{ id: string }>("SELECT id FROM gateways");
  for (const channel of ["", ...members.map(({ id }) => ` ${id}`)])
    await database.query(`LISTEN "muster_relay${channel}"`);

  async function converse(name: string): Promise<Record<string, number>> {
    const sessions = Array.from({ length: SESSIONS }, async (_, index) => {
      const [{ client }, key] = [gateways[index % count]!, `agent:main:${name}${index}`];
      await turn(client, key, "Hello");
      using _watcher = await watch(client, key);
      for (let turns = 1; turns < TURNS_EACH; turns++) await turn(client, key, "Hello");
    });
    await Promise.all(sessions);
    const { rows } = await database.query(`
      SELECT pg_current_xact_id()::text::float AS "write commits", (pg_current_wal_lsn() - '0/0')::float / 1000 AS "kB of WAL",
        pg_database_size(current_database())::float / 1000 AS "kB stored"`);
    return {
      ...rows[0],
      "kB through NOTIFY": relayed.bytes / 1000,
      "ms of Postgres CPU": cpuMs(postgresProcesses(postgres.home)),
      "ms of gateway CPU": cpuMs(gateways.map(({ pid }) => pid)),
    };
  }

  const before = await converse("warm");
  const after = Object.entries(await converse("measured"));
  const perTurn = after.map(([name, total]) => [name, +((total - before[name]!) / (SESSIONS * TURNS_EACH)).toFixed(1)]);
  return Object.fromEntries(perTurn);
}

const table: Record<string, object> = {};
for (const count of [1, 2, 4]) table[`A turn, with ${count} in the fleet`] = await measure(count);
console.table(table);
