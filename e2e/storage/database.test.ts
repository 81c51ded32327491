/* oxlint-disable no-restricted-imports -- No request can make a statement fail at a chosen place, and this needs Postgres. */
import type { Socket } from "node:net";
import * as fc from "fast-check";
import type pg from "pg";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { Bus } from "../../packages/core/src/kernel/bus.ts";
import { Database } from "../../packages/core/src/kernel/database.ts";
import { withPatience } from "../../packages/core/src/kernel/patience.ts";
import { raw, sql } from "../../packages/core/src/kernel/sql.ts";
import { createDatabase } from "../support/database.ts";

const bus = new Bus();
const db = new Database(await createDatabase(), bus);
await db.query(sql`CREATE TABLE notes (id int PRIMARY KEY, twin int UNIQUE DEFERRABLE INITIALLY DEFERRED)`);
await db.query(
  sql`CREATE TABLE commit_marks (writer text, number bigint, at timestamptz, PRIMARY KEY (writer, number))`,
);
const stored = async () => (await db.query<{ id: number }>(sql`SELECT id FROM notes ORDER BY id`)).map(({ id }) => id);

beforeEach(async () => {
  await db.query(sql`DELETE FROM notes`);
});
afterAll(() => db.pool.end());

test("statements that travel together each get their own rows, the first time and once their columns are known", async () => {
  for (const n of [1, 2, 3]) {
    const answers = await db.transaction((tx) =>
      Promise.all([
        tx.query(sql`SELECT ${n}::bigint AS big, ${"a\0b"}::text AS text, ${[n, null]}::int[] AS list`),
        tx.query(sql`INSERT INTO notes VALUES (${n})`),
        tx.query(sql`SELECT FROM notes`),
        tx.query(sql`SELECT ${new Date(n)}::timestamptz AS at, ${'{"a":1}'}::json AS body, NULL AS nothing`),
      ]),
    );
    expect(answers).toEqual([
      [{ big: n, text: "a\uFFFDb", list: [n, null] }],
      [],
      Array.from({ length: n }, () => ({})),
      [{ at: new Date(n).toISOString(), body: { a: 1 }, nothing: null }],
    ]);
  }
});

test("a commit that fails is reported, alone or in a transaction", async () => {
  const twins = sql`INSERT INTO notes VALUES (1, 7), (2, 7) RETURNING id`;
  await expect(db.query(twins)).rejects.toMatchObject({ code: "23505" });
  await expect(db.transaction((tx) => tx.query(twins))).rejects.toMatchObject({ code: "23505" });
  expect(await stored()).toEqual([]);
});

test("a value that cannot be read fails its query, and no other", async () => {
  await expect(db.query(sql`SELECT 'infinity'::timestamptz AS at`)).rejects.toThrow(RangeError);
  expect(await stored()).toEqual([]);
});

test("wherever a transaction fails, it stores and publishes nothing, and its connection still works", async () => {
  const step = fc.record({
    does: fc.constantFrom("insert", "insert", "insert", "insert", "divide", "misspell", "throw"),
    // Few enough that a statement is met again, before and after its first answer.
    variant: fc.nat(2),
    next: fc.constantFrom("go on", "let it leave", "wait"),
  });
  let published = 0;
  let example = 0;
  using _listener = bus.on("resync", null, () => published++);
  const property = fc.asyncProperty(fc.array(step, { maxLength: 6 }), async (steps) => {
    const tag = `example ${example++}`;
    // Then without its failures, on the connection that has just been given back.
    for (const plan of [steps, steps.filter(({ does }) => does === "insert")]) {
      await db.query(sql`DELETE FROM notes`);
      published = 0;
      const outcome = db.transaction(async (tx) => {
        tx.publish({ topic: "resync" });
        for (const [id, { does, variant, next }] of plan.entries()) {
          if (does === "throw") throw new Error("thrown");
          const table = raw(does === "misspell" ? "nots" : "notes");
          const divisor = does === "divide" ? 0 : 1;
          const statement = sql`INSERT INTO ${table} VALUES (${id}::int / ${divisor}) -- ${raw(`${tag} ${variant}`)}`;
          if (next === "wait") await tx.query(statement);
          else tx.write(statement);
          if (next === "let it leave") await new Promise((resolve) => process.nextTick(resolve));
        }
      });
      const fault = plan.find(({ does }) => does !== "insert")?.does;
      const cause = { divide: /division by zero/, misspell: /"nots" does not exist/, throw: /thrown/, insert: /^$/ };
      expect(await outcome.then(() => "", String)).toMatch(cause[fault ?? "insert"]);
      expect(await stored()).toEqual(fault ? [] : plan.map((_, id) => id));
      expect(published).toBe(fault ? 0 : 1);
    }
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 300 });
});

test("lists share an answer only if their values are the same, and never one from before a commit", async () => {
  const list = (above: number) =>
    db.list<{ id: number; query: number }>(
      sql`SELECT id, random() AS query FROM notes WHERE id > ${above} ORDER BY id`,
    );
  await db.query(sql`INSERT INTO notes VALUES (1), (2)`);
  const [first, same, other] = await Promise.all([list(0), list(0), list(1)]);
  expect(same).toEqual(first);
  expect(other.map(({ id }) => id)).toEqual([2]);

  const others = [];
  for (let id = 3; id < 30; id++) {
    others.push(list(0));
    await db.query(sql`INSERT INTO notes VALUES (${id})`);
    expect((await list(0)).at(-1)?.id).toBe(id);
  }
  await Promise.all(others);
});

describe("a list's riders", () => {
  const insert = (ids: number[]) => sql`INSERT INTO notes SELECT unnest(${ids}::int[])`;
  const riderFor = (row: number) => ({ row, insert, message: { topic: "resync" } as const, committed: false });

  test("are committed with it and announced once", async () => {
    let announced = 0;
    using _listener = bus.on("resync", null, () => announced++);
    const riders = [1, 2, 3].map(riderFor);
    const lists = await Promise.all(riders.map((rider) => db.list(sql`SELECT 1 AS one`, { rider })));
    expect(lists).toEqual(riders.map(() => [{ one: 1 }]));
    expect([riders.map(({ committed }) => committed), await stored(), announced]).toEqual([
      [true, true, true],
      [1, 2, 3],
      1,
    ]);
  });

  test("fail with it, and it with them", async () => {
    const [first, second, twin] = [1, 2, 2].map(riderFor);
    await expect(db.list(sql`SELECT 1 / ${0}`, { rider: first })).rejects.toThrow("division by zero");
    const both = Promise.all([second, twin].map((rider) => db.list(sql`SELECT 1`, { rider })));
    await expect(both).rejects.toThrow("duplicate key");
    expect([first!.committed, second!.committed, await stored()]).toEqual([false, false, []]);
  });

  test("are left to their owners while another list is under way", async () => {
    const riders = [1, 2].map(riderFor);
    await Promise.all(riders.map((rider) => db.list(sql`SELECT ${rider.row}::int`, { rider })));
    expect([riders.map(({ committed }) => committed), await stored()]).toEqual([[true, false], [1]]);
  });
});

test("with patience, a transaction is committed and announced once, wherever its connection breaks", async () => {
  let socket: Socket;
  const remember = (client: pg.PoolClient) => void (socket = client.connection.stream as Socket);
  db.pool.on("acquire", remember);
  let published = 0;
  using _listener = bus.on("resync", null, () => published++);
  const patience = { waits: () => true, asks: () => true };
  const breaks = fc.array(fc.constantFrom("in the middle", "before the commit", "after the commit"), { maxLength: 2 });
  let id = 0;
  const property = fc.asyncProperty(breaks, fc.boolean(), async (plan, reads) => {
    await db.query(sql`DELETE FROM notes`);
    published = 0;
    const left = [...plan];
    const result = await withPatience(patience, () =>
      db.transaction(async (tx) => {
        const [where, own, mine] = [left.shift(), socket, ++id];
        tx.write(sql`INSERT INTO notes VALUES (${mine})`);
        tx.publish({ topic: "resync" });
        if (where === "in the middle") own.destroy();
        if (reads) await tx.query(sql`SELECT`);
        if (where === "before the commit") tx.beforeCommit(() => own.destroy());
        // The commit is sent, and its answer is never read.
        if (where === "after the commit") tx.beforeCommit(() => setTimeout(() => own.destroy(), 20) && own.pause());
        return mine;
      }),
    );
    expect([await stored(), published]).toEqual([[result], 1]);
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 20 });
  db.pool.off("acquire", remember);
  await db.forgetCommits();
  expect(await db.query(sql`SELECT FROM commit_marks`)).toEqual([]);
});
