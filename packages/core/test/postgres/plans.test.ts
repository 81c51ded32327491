// The statements that are written for one index each. A harmless-looking change to one can make it read a whole table.
import { listSessionsInput, listTasksInput, seriesInput, taskTreesInput, type VisibilityScope } from "@muster/protocol";
import { describe, expect, test, vi } from "vitest";
import { UNLIMITED } from "../../src/access/rights.ts";
import * as core from "../../src/index.ts";
import { requireSession } from "../../src/sessions/find.ts";
import { listSessionsFor } from "../../src/sessions/list.ts";
import { indexRestedNames } from "../../src/sessions/names.ts";
import { totalHours } from "../../src/tasks/hour-totals.ts";
import { startCore } from "./harness.ts";

const COUNT = 6000;
const START = Date.now() - COUNT * 60_000;

const { app, admin, newKey } = await startCore({ config: { agents: { list: [{ id: "main" }, { id: "rare" }] } } });
const { pool } = app.db;

/** Session `n` has one message and one task, and is a minute newer than the one before it. */
const rows = Array.from({ length: COUNT }, (_, n) => {
  const agent = n % 200 === 5 ? "rare" : "main";
  // A tenth are children of session 0, and a few are children of its child 10.
  const above = n % 1000 === 11 ? [0, 10] : n > 0 && n % 10 === 0 ? [0] : [];
  return {
    n,
    agent,
    key: `agent:${agent}:s${n}`,
    ancestors: above.map((each) => `agent:main:s${each}`),
    parent: above.at(-1),
    root: above[0],
    text: n % 500 === 7 ? "w1 w2" : "w1",
    status: n % 300 === 8 ? "failed" : n % 1500 === 9 ? "queued" : "succeeded",
    model: n % 400 === 3 ? "local/rare" : "local/usual",
    keyId: n % 400 === 4 ? "rare" : "usual",
    at: new Date(START + n * 60_000).toISOString(),
  };
});
type Row = (typeof rows)[number];

await pool.query(
  `CREATE TABLE seed AS SELECT *, ancestors[cardinality(ancestors)] AS parent_key FROM json_to_recordset($1) AS r (n int,
    agent text, key text, ancestors text[], parent int, root int, text text, status text, model text, "keyId" text, at timestamptz)`,
  [JSON.stringify(rows)],
);
await pool.query(`
  DELETE FROM sessions;
  INSERT INTO sessions (key, agent_id, kind, parent_key, ancestors, label, last_seq, last_active_at)
    SELECT key, agent, 'other', parent_key, ancestors, 'label ' || n, 1, at FROM seed ORDER BY n;
  INSERT INTO session_events (session_key, seq, type, role, body, at)
    SELECT key, 1, 'message', 'user', json_build_object('type', 'message', 'taskId', NULL, 'message',
      json_build_object('role', 'user', 'content', json_build_array(json_build_object('type', 'text', 'text', text)))), at FROM seed;
  INSERT INTO search_entries (session_key, seq, terms)
    SELECT key, 1, to_tsvector('simple', text)
      || array_to_tsvector(ARRAY['@' || agent, '=' || key] || ARRAY(SELECT '>' || unnest(ancestors))) FROM seed ORDER BY n;
  INSERT INTO tasks (id, kind, status, delivery_status, agent_id, session_key, requester_session_key, parent_task_id,
      root_task_id, key_id, model, rights, title, title_terms, cost, input_tokens, created_at, finished_at)
    SELECT 't' || n, 'chat', status, 'not_applicable', agent, key, coalesce(parent_key, key), 't' || parent, 't' || root,
      "keyId", model, '{}', text, to_tsvector('simple', text), n, 2, at, CASE WHEN status <> 'queued' THEN at + interval '2 s' END
    FROM seed ORDER BY n`);
await totalHours(app);
await indexRestedNames(app);
await pool.query("VACUUM ANALYZE");

const rareKey = await newKey({ agents: ["rare"] });

/** What `call` returns, and the plans of the statements that it sent. */
async function explained<T>(call: () => Promise<T>, options = ""): Promise<[T, string]> {
  const spy = vi.spyOn(pool, "query");
  const result = await call();
  const sent = spy.mock.calls.map(([statement]) => statement as unknown as { text: string; values: unknown[] });
  spy.mockRestore();
  const plans = await Promise.all(
    sent.map(({ text, values }) => pool.query(`EXPLAIN (${options} COSTS OFF) ${text}`, values)),
  );
  const plan = plans.flatMap((each) => each.rows.map((line) => line["QUERY PLAN"])).join("\n");
  return [result, plan];
}

const using = (index: string) => new RegExp(`(using|Index Scan on) ${index}\\b`);
const newest = (which: (row: Row) => unknown, limit = 5) => rows.filter(which).toReversed().slice(0, limit);
const keysOf = (items: { sessionKey: string }[]) => items.map(({ sessionKey }) => sessionKey);
const keys = (some: Row[]) => some.map(({ key }) => key);
const inTreeOf = (n: number) => (row: Row) => row.n === n || row.ancestors.includes(rows[n].key);

describe("sessions", () => {
  test.for([
    { name: "all", index: "sessions_recent", which: () => true },
    {
      name: "a deep page",
      input: { cursor: `0 ${Date.parse(rows[900].at)} ${rows[900].key}` },
      index: "sessions_recent",
      which: (row: Row) => row.n < 900,
    },
    {
      name: "the roots",
      input: { parentSessionKey: null },
      index: "sessions_recent",
      which: (row: Row) => row.parent === undefined,
    },
    {
      name: "a key's one agent",
      ctx: rareKey,
      index: "sessions_recent_by_agent",
      which: (row: Row) => row.agent === "rare",
    },
    { name: "a label", input: { label: "label 77" }, index: "sessions_by_label", which: (row: Row) => row.n === 77 },
    {
      name: "children",
      input: { parentSessionKey: rows[10].key },
      index: "sessions_by_parent",
      which: (row: Row) => row.parent === 10,
    },
  ])("$name", async ({ ctx = admin, input, index, which }) => {
    const [page, plan] = await explained(() => core.listSessions(ctx, listSessionsInput.parse({ limit: 5, ...input })));
    expect(keysOf(page.items)).toEqual(keys(newest(which)));
    expect(plan).toMatch(using(index));
  });

  test("a rare part of a title is found by index, in sessions at rest and in those that have stirred since", async () => {
    await pool.query("UPDATE sessions SET label = 'was LABEL 123', rested_at = NULL WHERE key = $1", [rows[50].key]);
    await core.patchSession(admin, { sessionKey: rows[51].key, label: "now label 123" });
    const input = listSessionsInput.parse({ search: "Label 123" });
    const [page, plan] = await explained(() => core.listSessions(admin, input));
    const has = (row: Row) => String(row.n).startsWith("123") || row.n === 50 || row.n === 51;
    expect(keysOf(page.items)).toEqual(keys(newest(has, 50)));
    for (const index of ["sessions_by_name", "sessions_stirring"]) expect(plan).toMatch(using(index));
    expect(plan).not.toContain("Seq Scan on sessions");
  });

  test("a common part of a key is found among the newest", async () => {
    const input = listSessionsInput.parse({ search: ":main:", limit: 5 });
    const [page, plan] = await explained(() => core.listSessions(admin, input));
    expect(keysOf(page.items)).toEqual(keys(newest((row) => row.agent === "main")));
    expect(plan).not.toMatch(/Seq Scan on sessions|sessions_by_name/);
  });

  test.for([
    { name: "the tree of a session with no parent", n: 0, index: "sessions_recent_by_root" },
    { name: "the tree of a sub-agent", n: 10, index: "sessions_by_ancestor" },
  ])("$name", async ({ n, index }) => {
    const own = await requireSession(admin, rows[n].key, "content");
    const rights = { ...UNLIMITED, widestScope: "tree" as VisibilityScope };
    const actor = {
      kind: "session",
      sessionKey: own.key,
      agentId: "main",
      rights,
      narrowing: () => [],
      task: null,
    } as const;
    const input = { ...listSessionsInput.parse({ limit: 5 }), offset: 0 };
    const [page, plan] = await explained(() => listSessionsFor({ app, actor }, own, input));
    expect(keysOf(page.items)).toEqual(keys(newest(inTreeOf(n))));
    expect(plan).toMatch(using(index));
    expect(plan).not.toContain("Seq Scan");
  });
});

test.for([
  { name: "a common word", query: "w1", which: () => true },
  { name: "a rare word", query: "w2", limit: 12, which: (row: Row) => row.text.includes("w2") },
  {
    name: "a common word, for a key's one agent",
    ctx: rareKey,
    query: "w1",
    limit: 25,
    which: (row: Row) => row.agent === "rare",
  },
])("search for $name", async ({ ctx = admin, query, limit = 5, which }) => {
  const [{ results }, plan] = await explained(() => core.searchSessions(ctx, { query, limit }));
  expect(keysOf(results)).toEqual(keys(newest(which, limit)));
  expect(plan).toMatch(using("search_entries_pkey"));
  expect(plan).toMatch(using("search_entries_by_term"));
  expect(plan).not.toContain("Seq Scan");
});

describe("the ledger", () => {
  test.for([
    {
      name: "a status",
      input: { status: "queued" },
      index: "tasks_(by_status|queued|queue_depth)",
      which: (row: Row) => row.status === "queued",
    },
    {
      name: "failures",
      input: { only: "failures" },
      index: "tasks_by_status",
      which: (row: Row) => row.status === "failed",
    },
    {
      name: "what needs attention",
      input: { only: "attention" },
      index: "tasks_unretried",
      which: (row: Row) => row.status === "failed" && row.n > COUNT - 24 * 60,
    },
    { name: "a key's one agent", ctx: rareKey, index: "tasks_by_agent", which: (row: Row) => row.agent === "rare" },
    { name: "a key", input: { keyId: "rare" }, index: "tasks_by_key", which: (row: Row) => row.keyId === "rare" },
    {
      name: "a model",
      input: { model: "local/rare" },
      index: "tasks_by_model",
      which: (row: Row) => row.model === "local/rare",
    },
    { name: "a word", input: { search: "w2" }, index: "tasks_by_term", which: (row: Row) => row.text.includes("w2") },
    {
      name: "a session",
      input: { sessionKey: rows[77].key },
      index: "tasks_by_session",
      which: (row: Row) => row.n === 77,
    },
    { name: "a tree", input: { treeId: "t77" }, index: "tasks_by_root", which: (row: Row) => row.n === 77 },
    {
      name: "children",
      input: { parentTaskId: "t10" },
      index: "tasks_by_parent",
      which: (row: Row) => row.parent === 10,
    },
    { name: "a deep page", input: { cursor: "901" }, index: "tasks_position_key", which: (row: Row) => row.n < 900 },
    {
      name: "a period",
      input: { since: rows[897].at, until: rows[900].at },
      index: "tasks_milestones",
      which: (row: Row) => row.n >= 897 && row.n < 900,
    },
  ])("$name", async ({ ctx = admin, input, index, which }) => {
    const [page, plan] = await explained(() => core.listTasks(ctx, listTasksInput.parse({ limit: 5, ...input })));
    expect(keysOf(page.items)).toEqual(keys(newest(which)));
    expect(plan).toMatch(using(index));
    expect(plan).not.toContain("Seq Scan on tasks");
  });

  test("its counts", async () => {
    const [counts, plan] = await explained(() => core.countLedger(admin));
    expect(counts).toEqual({
      running: 0,
      badReplies: 0,
      queued: 4,
      failures: 4,
      undelivered: 0,
      skipped: 0,
      approvals: 0,
      outages: [],
    });
    for (const index of ["tasks_unretried", "tasks_by_delivery", "tasks_awaiting_model"])
      expect(plan).toMatch(using(index));
    expect(plan).not.toContain("Seq Scan on tasks");
  });

  test("a chart reads only its period", async () => {
    const input = seriesInput.parse({ since: rows[905].at, stepSeconds: 300, points: 1 });
    const [{ items }, plan] = await explained(() => core.getSeries(admin, input));
    expect(items).toMatchObject([{ tasks: 5, failures: 1, cost: 905 + 906 + 907 + 908 + 909, medianMs: 2000 }]);
    expect(plan).not.toContain("Seq Scan on tasks");
  });

  test("the most expensive trees read only their period", async () => {
    const input = taskTreesInput.parse({ since: rows[900].at, until: rows[920].at, limit: 2 });
    const [{ items }, plan] = await explained(() => core.listTaskTrees(admin, input));
    expect(items).toMatchObject([
      { root: { id: "t0" }, tasks: 2, cost: 900 + 910, usage: { inputTokens: 4 } },
      { root: { id: "t919" }, tasks: 1, cost: 919 },
    ]);
    expect(plan).not.toContain("Seq Scan on tasks");
  });

  test("a long period is read from the hours' totals, and few of its tasks", async () => {
    const since = rows[0].at;
    const [[{ items: points }, { items: trees }], plan] = await explained(
      () =>
        Promise.all([
          core.getSeries(admin, { since, stepSeconds: 604_800, points: 1 }),
          core.listTaskTrees(admin, { since, limit: 2 }),
        ]),
      "ANALYZE, TIMING OFF,",
    );
    expect(points).toMatchObject([{ tasks: COUNT, cost: (COUNT * (COUNT - 1)) / 2 }]);
    expect(trees).toMatchObject([{ root: { id: "t0" } }, { root: { id: `t${COUNT - 1}` } }]);
    expect(plan).toContain("on task_hours");
    const read = Array.from(
      plan.matchAll(/ on tasks\b.*rows=([\d.]+) loops=(\d+)/g),
      ([, each, loops]) => +each * +loops,
    );
    expect(Math.max(...read), plan).toBeLessThan(COUNT / 4);
  });

  test("a waterfall totals the work beneath its task", async () => {
    const [waterfall, plan] = await explained(() => core.getWaterfall(admin, { id: "t10" }));
    const tree = newest(inTreeOf(10), COUNT);
    const cost = tree.reduce((sum, { n }) => sum + n, 0);
    expect(waterfall).toMatchObject({ tasks: 7, cost, endedAt: new Date(Date.parse(tree[0].at) + 2000).toISOString() });
    expect(keysOf(waterfall.dearest)).toEqual(keys(tree.slice(0, 5)));
    expect(plan).toMatch(using("tasks_by_parent"));
  });

  test("a session's status finds the tasks that it asked for", async () => {
    const [status, plan] = await explained(() => core.getSessionStatus(admin, { sessionKey: rows[10].key }));
    expect(keysOf(status.tasks)).toEqual([...keys(newest((row) => row.parent === 10)), rows[10].key]);
    expect(status.session).toMatchObject({ depth: 1, hasChildren: true, state: "idle" });
    expect(plan).toMatch(using("tasks_by_requester"));
  });
});
