// Reports give the same answers from the hours' totals as from the tasks themselves.
import { type SeriesInput, type TaskTreesInput } from "@muster/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import * as core from "../../src/index.ts";
import type { Ctx } from "../../src/kernel/context.ts";
import { totalHours } from "../../src/tasks/hour-totals.ts";
import { startCore } from "./harness.ts";

const HOUR = 3_600_000;
const COUNT = 900;
const START = (Math.floor(Date.now() / HOUR) - 6) * HOUR;

const { app, admin, newKey, newTeam, newPerson } = await startCore({
  config: { agents: { list: [{ id: "main" }, { id: "ops" }] } },
});
const { pool } = app.db;
const team = await newTeam("Team");
const [ann, bob] = [await newPerson("Ann", [team, "member"]), await newPerson("Bob", [team, "operator"])];
const outsider = await newPerson("Cy");
const callers: Ctx[] = [
  admin,
  ann,
  bob,
  await newKey({ role: "viewer" }),
  await newKey({ agents: ["ops"] }),
  await newKey({ sessions: ["agent:main:s1*"] }),
];

// Half of the sessions are alike, so that a row has more trees than it names. Every fifth task is the child of an earlier one.
await pool.query(
  `INSERT INTO sessions (key, agent_id, kind, starter, incognito)
   SELECT 'agent:' || agent || ':s' || n, agent, 'other', CASE WHEN n % 2 = 1 THEN ($1::text[])[n % 3 + 1] END, n % 11 = 0
   FROM generate_series(0, 39) n, LATERAL (SELECT CASE WHEN n % 7 = 0 THEN 'ops' ELSE 'main' END AS agent) a`,
  [[ann, bob, outsider].map(({ id }) => `person:${id}`)],
);
await pool.query(`
  SELECT setseed(0.5);
  INSERT INTO tasks (id, kind, status, delivery_status, agent_id, session_key, requester_session_key, root_task_id, rights,
    title, in_replay, cost, created_at, finished_at)
  SELECT 't' || n, CASE WHEN n % 13 = 0 THEN 'tool' ELSE 'chat' END, CASE WHEN n % 9 = 0 THEN 'failed' ELSE 'succeeded' END,
    'not_applicable', s.agent_id, s.key, s.key, CASE WHEN n % 5 = 4 THEN 't' || 5 * floor(random() * n / 5) END, '{}', '',
    n % 17 = 0, floor(random() * 1e9), at, at + random() * interval '9 s'
  FROM generate_series(0, ${COUNT - 1}) n JOIN sessions s ON s.key LIKE '%:s' || n * 7 % 40,
    LATERAL (SELECT to_timestamp(${START / 1000} + n * ${(6 * 3600) / COUNT}) AS at) a ORDER BY n`);
await core.shareSession(admin, { sessionKey: "agent:main:s5", with: `person:${ann.id}`, level: "read" });

const at = (minutes: number): string => new Date(START + minutes * 60_000).toISOString();
const asked = (await fc.sample(
  fc.record({
    since: fc.constantFrom(-90, 0, 25, 60).map(at),
    until: fc.constantFrom(undefined, at(200), at(240)),
    agentId: fc.constantFrom(undefined, undefined, "ops"),
    stepSeconds: fc.constantFrom(1800, 3600, 9000, 86_400),
    points: fc.integer({ min: 1, max: 8 }),
    limit: fc.constantFrom(1, 5, 100),
  }),
  { seed: 1, numRuns: 8 },
)) satisfies (SeriesInput & TaskTreesInput)[];

const charts = () => Promise.all(callers.flatMap((ctx) => asked.map((input) => core.getSeries(ctx, input))));
const rankings = () =>
  Promise.all(
    callers.flatMap((ctx) =>
      asked.map(async (input) => (await core.listTaskTrees(ctx, input)).items.map(({ root, cost }) => [root.id, cost])),
    ),
  );

/** From the tasks that each caller's own list has. */
async function expected() {
  const [series, trees]: [unknown[], unknown[]] = [[], []];
  const { rows } = await pool.query<{ id: string; root: string | null }>(
    "SELECT id, root_task_id AS root FROM tasks WHERE NOT in_replay",
  );
  const rootOf = new Map(rows.map(({ id, root }) => [id, root]));
  for (const ctx of callers) {
    const seen = (await core.listTasks(ctx, { limit: COUNT + 1 })).items;
    const ids = new Set(seen.map(({ id }) => id));
    const within = (since: string, until = "9", agentId?: string) =>
      seen.filter(
        (task) =>
          rootOf.has(task.id) &&
          task.createdAt >= since &&
          task.createdAt < until &&
          task.agentId === (agentId ?? task.agentId),
      );
    const costOf = (tasks: { cost: number }[]) => tasks.reduce((sum, { cost }) => sum + cost, 0);
    for (const { since: start, until: end, agentId, stepSeconds, points, limit } of asked) {
      const time = (step: number) => new Date(Date.parse(start) + step * stepSeconds * 1000).toISOString();
      const items = Array.from({ length: points }, (_, step) => {
        const [since, until] = [time(step), time(step + 1)];
        const tasks = within(since, until, agentId);
        const times = tasks
          .filter(({ status }) => status === "succeeded")
          .map((task) => Date.parse(task.finishedAt!) - Date.parse(task.createdAt))
          .toSorted((a, b) => a - b);
        const [medianMs, p95Ms] = [0.5, 0.95].map((share) => times[Math.ceil(times.length * share) - 1] ?? null);
        const failures = tasks.filter(({ status }) => status === "failed").length;
        return { since, until, tasks: tasks.length, failures, cost: costOf(tasks), medianMs, p95Ms };
      });
      series.push({ items });
      const work = within(start, end, agentId).filter(({ kind }) => kind !== "tool");
      const byRoot = Map.groupBy(work, ({ id }) => (ids.has(rootOf.get(id)!) ? rootOf.get(id) : id));
      const costs = Array.from(byRoot, ([id, tasks]) => [id, costOf(tasks)] as const);
      trees.push(costs.toSorted((a, b) => b[1] - a[1]).slice(0, limit));
    }
  }
  return { series, trees };
}

async function expectExact(): Promise<void> {
  expect({ series: await charts(), trees: await rankings() }).toEqual(await expected());
}

const count = async (table: string): Promise<number> => (await pool.query(`SELECT FROM ${table}`)).rows.length;

test("before and after the hours are totalled", async () => {
  await expectExact();
  await Promise.all([totalHours(app), totalHours(app)]);
  const { rows } = await pool.query(
    "SELECT count(DISTINCT hour)::int AS hours, max(cardinality(trees)) FROM task_hours",
  );
  expect(rows[0].hours).toBeGreaterThanOrEqual(5);
  expect(rows[0].max).toBe(32);
  await expectExact();
});

test("a late change counts at once, and again when its hour is totalled anew", async () => {
  await pool.query("UPDATE tasks SET cost = 9e9, status = 'failed' WHERE id = 't204'");
  await core.deleteSession(admin, { sessionKey: "agent:main:s2" });
  await expectExact();
  await totalHours(app);
  await pool.query("UPDATE sessions SET incognito = true WHERE key = 'agent:main:s4'");
  await expectExact();
  await totalHours(app);
  expect(await count("changed_hours WHERE hour <= (SELECT max(hour) FROM task_hours)")).toBe(0);
  await expectExact();
});

test("new work leaves no note", async () => {
  const before = await count("changed_hours");
  const { taskId } = await core.sendMessage(admin, { sessionKey: "agent:main:main", message: "hello" });
  await core.cancelTask(admin, { id: taskId });
  expect(await count("changed_hours")).toBe(before);
});
