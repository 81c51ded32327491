import { globSync, readFileSync } from "node:fs";
import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createDatabase } from "../support/database.ts";
import { type Gateway, startGateway } from "../support/index.ts";

const SQL_TYPES: Record<string, string> = {
  String: "text",
  "String[]": "text[]",
  Int: "integer",
  BigInt: "bigint",
  Float: "double precision",
  Boolean: "boolean",
  DateTime: "timestamp(3) without time zone",
  "DateTime Timestamptz(3)": "timestamp(3) with time zone",
  Json: "jsonb",
  "Json Json": "json",
  Bytes: "bytea",
};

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

function columnsInPrismaSchema() {
  const schema = globSync(`${import.meta.dirname}/../../prisma/*.prisma`)
    .map((path) => readFileSync(path, "utf8"))
    .join("\n");
  return [...schema.matchAll(/^model (\w+) \{$([^]*?)^\}/gm)].flatMap(([, model, body]) => {
    const table = /@@map\("(\w+)"\)/.exec(body!)?.[1] ?? model;
    return [...body!.matchAll(/^ +(\w+) +([^\s?]+)(\??)(.*)/gm)].map(([, field, type, optional, attributes]) => {
      const column = /@map\("(\w+)"\)/.exec(attributes!)?.[1] ?? field;
      const native = /@db\.(\S+)/.exec(attributes!)?.[1];
      const sqlType = /^Unsupported\("(.*)"\)/.exec(type!)?.[1] ?? SQL_TYPES[native ? `${type} ${native}` : type!];
      return `${table}.${column} ${sqlType} ${optional ? "NULL" : "NOT NULL"}`;
    });
  });
}

test("two gateways can start together on an empty database", () => {
  expect(starts).toMatchObject([{ status: "fulfilled" }, { status: "fulfilled" }]);
});

test("the Prisma schema and the migrations agree on every table, column, type and nullability", async () => {
  const { rows } = await database.query<{ line: string }>(`
    SELECT format('%s.%s %s %s', relname, attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), atttypmod),
      CASE WHEN attnotnull THEN 'NOT NULL' ELSE 'NULL' END) AS line
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname <> 'muster_migrations'
      AND attnum > 0 AND NOT attisdropped`);
  expect(rows).toContainEqual({ line: "tasks.status text NOT NULL" });
  expect(columnsInPrismaSchema().toSorted()).toEqual(rows.map((row) => row.line).toSorted());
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
