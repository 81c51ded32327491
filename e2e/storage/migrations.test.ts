import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createDatabase } from "../support/database.ts";
import { type Gateway, startGateway } from "../support/index.ts";

let databaseUrl: string;
let database: pg.Client;
let starts: PromiseSettledResult<Gateway>[];

beforeAll(async () => {
  databaseUrl = await createDatabase();
  starts = await Promise.allSettled([startGateway({ databaseUrl }), startGateway({ databaseUrl })]);
  for (const each of starts) if (each.status === "fulfilled") await each.value.stop();
  database = new pg.Client(databaseUrl);
  await database.connect();
});
afterAll(() => database.end());

test("two gateways can start together on an empty database", () => {
  expect(starts).toMatchObject([{ status: "fulfilled" }, { status: "fulfilled" }]);
});

test("deleting a session or a task finds the rows that refer to it by an index", async () => {
  const { rows } = await database.query<{ name: string; indexed: boolean }>(`
    SELECT conname AS name, EXISTS (SELECT FROM pg_index WHERE indrelid = conrelid AND indkey[0] = conkey[1]
      AND coalesce(pg_get_expr(indpred, indrelid) ~ '^\\(\\w+ IS NOT NULL\\)$', true)) AS indexed
    FROM pg_constraint WHERE contype = 'f' AND confrelid IN ('sessions'::regclass, 'tasks'::regclass)`);
  expect(rows.length).toBeGreaterThan(5);
  expect(rows.filter(({ indexed }) => !indexed)).toEqual([]);
});

test("a database that lacks the last migration gets it, and keeps its rows", async () => {
  const indexes = ["artifacts_by_session", "automations_by_session", "conversations_by_time"];
  await database.query(`DROP INDEX ${indexes.join()}; DELETE FROM muster_migrations WHERE name = '0011_lookups';
    INSERT INTO sessions (key, agent_id, kind, label) VALUES ('agent:main:old', 'main', 'other', 'From before')`);
  await using gateway = await startGateway({ databaseUrl });
  expect((await gateway.client.api.sessions.list.query({ label: "From before" })).items).toHaveLength(1);
  expect((await database.query("SELECT FROM pg_class WHERE relname = ANY($1)", [indexes])).rowCount).toBe(3);
});

test("another secret is refused with the remedy", async () => {
  const env = { MUSTER_SECRET: "not the secret of this database" };
  await expect(startGateway({ databaseUrl, env })).rejects.toThrow(/ended \(1\).*\n.*Set MUSTER_SECRET.*\n$/);
});

test("a newer schema is refused with the remedy", async () => {
  await database.query("INSERT INTO muster_migrations (name, checksum) VALUES ('9999_future', '')");
  onTestFinished(async () => {
    await database.query("DELETE FROM muster_migrations WHERE name = '9999_future'");
  });
  await expect(startGateway({ databaseUrl })).rejects.toThrow(/ended \(1\).*\n.*9999_future.*Upgrade.*\n$/);
});

test("a migration that was edited after it ran is refused with the remedy", async () => {
  const flip = async () => {
    await database.query("UPDATE muster_migrations SET checksum = reverse(checksum)");
  };
  await flip();
  onTestFinished(flip);
  await expect(startGateway({ databaseUrl })).rejects.toThrow(/ended \(1\).*\n.*0001_initial.*Restore.*\n$/);
});
