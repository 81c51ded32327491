/* oxlint-disable no-restricted-imports -- No request can make a statement fail at a chosen place, and this needs Postgres. */
import type { Socket } from "node:net";
import * as fc from "fast-check";
import type { RawBuilder } from "kysely";
import type pg from "pg";
import { afterAll, beforeEach, expect, test } from "vitest";
import { Bus } from "../../packages/core/src/kernel/bus.ts";
import { type Actor, SYSTEM } from "../../packages/core/src/kernel/context.ts";
import { Database } from "../../packages/core/src/kernel/database.ts";
import { withRetryRule } from "../../packages/core/src/kernel/retry.ts";
import { q, sql } from "../../packages/core/src/kernel/sql.ts";
import { LEASE_LOST } from "../../packages/core/src/kernel/transaction.ts";
import { createDatabase } from "../support/database.ts";

const bus = new Bus();
const db = new Database({ connectionString: await createDatabase() }, bus);
const typed = <Row>(statement: RawBuilder<unknown>) => ({ compile: () => (statement as RawBuilder<Row>).compile(q) });
const run = <Row>(statement: RawBuilder<unknown>) => db.transaction(SYSTEM, (tx) => tx.query(typed<Row>(statement)));
await run(sql`CREATE TABLE settings (name text PRIMARY KEY, value text)`);
await run(sql`CREATE TABLE tasks (id text, lease int)`);
await run(sql`CREATE TABLE notes (id int PRIMARY KEY, twin int UNIQUE DEFERRABLE INITIALLY DEFERRED)`);
await run(sql`CREATE TABLE commit_marks (writer text, number bigint, at timestamptz, PRIMARY KEY (writer, number))`);
const stored = async () => (await run<{ id: number }>(sql`SELECT id FROM notes ORDER BY id`)).map(({ id }) => id);

beforeEach(async () => {
  await run(sql`DELETE FROM notes`);
});
afterAll(() => db.pool.end());

test("statements that travel together each get their own rows, before and after they are prepared", async () => {
  for (const n of [1, 2, 3]) {
    const answers = await db.transaction(SYSTEM, (tx) =>
      Promise.all([
        tx.query(typed(sql`SELECT ${n}::bigint AS big, ${"a\0b"}::text AS text, ${[n, null]}::int[] AS list`)),
        tx.query(typed(sql`INSERT INTO notes VALUES (${n})`)),
        tx.query(typed(sql`SELECT FROM notes`)),
        tx.query(typed(sql`SELECT ${new Date(n)}::timestamptz AS at, ${'{"a":1}'}::json AS body, NULL AS nothing`)),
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

test("a commit that fails is reported", async () => {
  const twins = sql`INSERT INTO notes VALUES (1, 7), (2, 7) RETURNING id`;
  await expect(db.transaction(SYSTEM, (tx) => tx.query(typed(twins)))).rejects.toMatchObject({ code: "23505" });
  expect(await stored()).toEqual([]);
});

test("a value that cannot be read fails its query, and no other", async () => {
  await expect(run(sql`SELECT 'infinity'::timestamptz AS at`)).rejects.toThrow(RangeError);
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
      await run(sql`DELETE FROM notes`);
      published = 0;
      const outcome = db.transaction(SYSTEM, async (tx) => {
        tx.publish({ topic: "resync" });
        for (const [id, { does, variant, next }] of plan.entries()) {
          if (does === "throw") throw new Error("thrown");
          const table = sql.raw(does === "misspell" ? "nots" : "notes");
          const divisor = does === "divide" ? 0 : 1;
          const statement = sql`INSERT INTO ${table} VALUES (${id}::int / ${divisor}) -- ${sql.raw(`${tag} ${variant}`)}`;
          if (next === "wait") await tx.query(typed(statement));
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

test("Prisma works inside the transaction: its writes commit and roll back with the rest", async () => {
  const write = (name: string, fails: boolean) =>
    db.transaction(SYSTEM, async (tx) => {
      tx.write(q.insertInto("settings").values({ name: `${name} first`, value: "built" }));
      const orm = await tx.orm();
      // This one makes Prisma want a transaction of its own.
      await orm.setting.upsert({ where: { name: `${name} first` }, create: { name, value: "" }, update: {} });
      await orm.setting.create({ data: { name: `${name} second`, value: "made" } });
      if (fails) throw new Error("thrown");
    });
  await Promise.allSettled([write("a", false), write("b", true), write("c", false)]);
  const names = await db.query(q.selectFrom("settings").select("name").orderBy("name"));
  expect(names.map(({ name }) => name)).toEqual(["a first", "a second", "c first", "c second"]);
});

test("a task whose lease has changed writes nothing, although its transaction does not ask", async () => {
  const asTask = (lease: number) => ({ kind: "session", task: { id: "t", lease } }) as Actor;
  await run(sql`INSERT INTO tasks VALUES ('t', 2)`);
  const note = (lease: number) =>
    db.transaction(asTask(lease), async (tx) => tx.write(sql`INSERT INTO notes VALUES (${lease})`));
  await expect(note(1)).rejects.toBe(LEASE_LOST);
  await note(2);
  expect(await stored()).toEqual([2]);
});

test("under a retry rule, a transaction is committed and announced once, wherever its connection breaks", async () => {
  let socket: Socket;
  const remember = (client: pg.PoolClient) => void (socket = client.connection.stream as Socket);
  db.pool.on("acquire", remember);
  let published = 0;
  using _listener = bus.on("resync", null, () => published++);
  const rule = { triesAgain: () => true, checksCommit: () => true };
  const breaks = fc.array(fc.constantFrom("in the middle", "before the commit", "after the commit"), { maxLength: 2 });
  let id = 0;
  const property = fc.asyncProperty(breaks, fc.boolean(), async (plan, reads) => {
    await run(sql`DELETE FROM notes`);
    published = 0;
    const left = [...plan];
    const result = await withRetryRule(rule, () =>
      db.transaction(SYSTEM, async (tx) => {
        const [where, own, mine] = [left.shift(), socket, ++id];
        tx.write(sql`INSERT INTO notes VALUES (${mine})`);
        tx.publish({ topic: "resync" });
        if (where === "in the middle") own.destroy();
        if (reads) await tx.query(typed(sql`SELECT`));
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
  expect(await run(sql`SELECT FROM commit_marks`)).toEqual([]);
});
