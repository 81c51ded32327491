import type { Task, TaskFilter } from "@muster/protocol";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";

const SECRET = `ghp_${"a1B2c3".repeat(6)}`;
let outage = true;
const model = await startModel((request) => {
  if (request.lastUser.includes("<session-result-")) return "noted";
  if (request.lastUser.startsWith("hang")) return { text: "working", hang: true };
  if (request.lastUser.startsWith("flaky") && outage) return { status: 400, text: "no" };
  if (request.lastUser.startsWith("locked") && request.lastToolResult) return { status: 403, text: "bad key" };
  return obedient(request);
});
const gateway = await startGateway({
  config: configFor(model, {
    agents: {
      list: [
        { id: "main", subagents: { allowAgents: ["other"] } },
        { id: "guarded", tools: { exec: { ask: "always" } } },
        ...["other", "bulk", "past"].map((id) => ({ id })),
      ],
    },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { client } = gateway;
const { ledger, tasks, sessions, approvals } = client.api;

const ids = async (filter: TaskFilter, api = client.api) =>
  (await api.tasks.list.query({ ...filter, limit: 200 })).items.map((task) => task.id);
const send = async (sessionKey: string, message: string) =>
  (await sessions.send.mutate({ sessionKey, message })).taskId;

test("search, key and model filters find ended and open tasks alike, in order, among those the caller sees", async () => {
  const other = await issue(gateway, { agents: ["other"] });
  const done = await turn(client, "agent:main:find", "Deploying the Café 東京都");
  const theirs = await turn(other.client, "agent:other:find", "deploy it's a & b");
  const running = await send("agent:main:find", "hang deploy");
  const queued = await send("agent:main:find", "deployed later");
  await until(async () => (await tasks.get.query({ id: running })).status === "running");

  expect(await ids({ search: "DEPLOY" })).toEqual([queued, running, theirs.id, done.id]);
  const first = await tasks.list.query({ search: "deploy", limit: 3 });
  expect(await tasks.list.query({ search: "deploy", cursor: first.nextCursor })).toMatchObject({
    items: [{ id: done.id }],
  });
  expect(await ids({ search: "cafe 東京" })).toEqual([done.id]);
  expect(await ids({ search: "it's & | !" })).toEqual([theirs.id]);
  expect(await ids({ search: "!!" })).toEqual([]);
  expect(await ids({ search: done.id })).toEqual([done.id]);
  expect(await ids({ keyId: other.id })).toEqual([theirs.id]);
  expect(await ids({ model: "local/small" })).toEqual([running, theirs.id, done.id]);
  expect(await ids({ search: "deploy" }, other.client.api)).toEqual([theirs.id]);
  expect(await ledger.counts.query()).toMatchObject({ running: 1, queued: 1 });
  expect(await other.client.api.ledger.counts.query()).toMatchObject({ running: 0, queued: 0 });

  const { steps } = await ledger.waterfall.query({ id: running });
  expect(steps.at(-1)).toMatchObject({ kind: "model", endedAt: null });
  await ledger.cancel.mutate({ filter: { sessionKey: "agent:main:find" } });
});

test("a period lists exactly its tasks, though times and positions disagree, and the series counts the same", async () => {
  const { sessionKey } = await sessions.create.mutate({ agentId: "past" });
  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  // One every 10 s, give or take 25 s, at positions before all the others.
  await database.query(
    `INSERT INTO tasks (id, position, kind, status, delivery_status, agent_id, session_key, requester_session_key, rights,
       title, cost, created_at, finished_at) OVERRIDING SYSTEM VALUE
     SELECT n, n - 1000, 'chat', CASE WHEN n % 9 = 0 THEN 'lost' ELSE 'succeeded' END, 'not_applicable', 'past', $1, $1,
       '{}', '', 0.5, at, at + interval '2 s'
     FROM generate_series(801, 999) n, LATERAL (SELECT '2020-01-01Z'::timestamptz + (n * 10 + n * 37 % 50) * interval '1 s' AS at) a`,
    [sessionKey],
  );
  await database.end();
  const all = (await tasks.list.query({ agentId: "past", limit: 200 })).items;
  const period = { since: "2020-01-01T03:10:00+01:00", stepSeconds: 70, points: 35 };
  const { items } = await ledger.series.query(period);
  expect(items.reduce((sum, point) => sum + point.tasks, 0)).toBe(199);
  for (const { since, until: end, ...point } of items) {
    const within = all.filter((task) => task.createdAt >= since && task.createdAt < end);
    expect(await ids({ since, until: end })).toEqual(within.map((task) => task.id));
    const failures = await ids({ since, until: end, only: "failures" });
    const ms = within.length > failures.length ? 2000 : null;
    expect(point).toEqual({
      tasks: within.length,
      failures: failures.length,
      cost: within.length / 2,
      medianMs: ms,
      p95Ms: ms,
    });
  }
  expect(await ids({ only: "attention" })).toEqual([]);
  const outsider = await issue(gateway, { agents: ["other"] });
  expect((await outsider.client.api.ledger.series.query(period)).items.some((point) => point.tasks > 0)).toBe(false);
});

test("a waterfall has each call, wait and child with its cost, and only what the caller may see", async () => {
  const message =
    order("write", { path: "a", content: `${"x".repeat(160)} ${SECRET}` }) +
    order("sessions_spawn", { agentId: "other", message: "sub" });
  const { id } = await turn(client, "agent:main:tree", message);
  const whole = await until(async () => {
    const found = await ledger.waterfall.query({ id });
    return found.tasks === 3 && found.endedAt && found;
  });
  expect(whole.steps.map(({ kind, name, cost }) => [kind, name, cost?.toFixed(4)])).toEqual([
    ["wait", "Waiting in the queue", undefined],
    ["model", "local/small", "0.0004"],
    ["tool", "write", undefined],
    ["tool", "sessions_spawn", undefined],
    ["model", "local/small", "0.0004"],
  ]);
  expect(whole.cost).toBeCloseTo(0.0016);
  expect(whole.children.map(({ task }) => task.title)).toEqual(["sub", "Result of: sub"]);
  expect(whole.dearest[0]?.id).toBe(id);
  expect(await ids({ treeId: id })).toHaveLength(3);
  expect(whole.steps[2]?.detail).toContain("ghp_a1B2");

  const viewer = await issue(gateway, { role: "viewer", agents: ["main"] });
  const seen = await viewer.client.api.ledger.waterfall.query({ id });
  expect(seen).toMatchObject({ tasks: 2, children: [{ task: { title: "Result of: sub" } }] });
  expect(JSON.stringify(seen)).not.toContain("ghp_a1B2");
  const hidden = viewer.client.api.ledger.waterfall.query({ id: whole.children[0]!.task.id });
  expect(await refusalOf(hidden)).toMatchObject({ type: "not_found" });

  await sessions.reset.mutate({ sessionKey: "agent:main:tree" });
  expect((await ledger.waterfall.query({ id })).steps.map((step) => step.detail)).toEqual(["", "", "", "", ""]);
});

test("an admin gets the cost of another's incognito task, and none of its steps", async () => {
  const owner = await issue(gateway);
  const { sessionKey } = await owner.client.api.sessions.create.mutate({ agentId: "main", incognito: true });
  const { id } = await turn(owner.client, sessionKey, "whisper");
  expect(await ledger.waterfall.query({ id })).toMatchObject({ steps: [], cost: expect.closeTo(0.0004, 6) });
  expect((await owner.client.api.ledger.waterfall.query({ id })).steps).toHaveLength(2);
  expect(await ids({ search: "whisper" })).toEqual([]);
});

test("a wait for approval is a step, and a failure is explained with what had already run", async () => {
  const id = await send("agent:guarded:main", `locked${order("bash", { command: "echo hi" })}`);
  const approval = await until(async () => (await approvals.list.query({ status: "pending" })).items[0]);
  expect(await ledger.counts.query()).toMatchObject({ approvals: 1 });
  expect((await ledger.waterfall.query({ id })).steps.at(-1)).toMatchObject({
    name: "Waiting for approval",
    endedAt: null,
  });
  await approvals.decide.mutate({ id: approval.id, decision: "allow-once" });
  await finished(client, id);
  const { steps, explanation } = await ledger.waterfall.query({ id });
  expect(steps.map((step) => step.kind)).toEqual(["wait", "model", "wait", "tool", "model"]);
  expect(steps.every((step) => step.endedAt)).toBe(true);
  expect(explanation?.cause).toBe("The provider of local/small did not accept the credential (HTTP 403).");
  expect(explanation?.advice).toContain("One tool call had already run");
});

test("a bulk retry runs each failure once and in order, even when two are made at once", async () => {
  const failed: Task[] = [];
  for (const n of [1, 2, 3]) failed.push(await turn(client, "agent:bulk:retry", `flaky ${n}`));
  const filter = { agentId: "bulk", only: "attention" } as const;
  const before = (await ledger.counts.query()).failures;
  const outsider = await issue(gateway, { agents: ["other"] });
  expect(await outsider.client.api.ledger.retry.mutate({ filter })).toMatchObject({ matched: 0 });
  expect(await ledger.retry.mutate({ filter, dryRun: true })).toMatchObject({ matched: 3, done: 0 });

  outage = false;
  const [a, b] = await Promise.all([ledger.retry.mutate({ filter }), ledger.retry.mutate({ filter })]);
  expect(a.done + b.done).toBe(3);
  const { items } = await tasks.list.query({ sessionKey: "agent:bulk:retry" });
  expect(items.map((task) => task.title.at(-1)).join("")).toBe("321321");
  expect(items.slice(3).map((task) => task.retriedAs)).toEqual(items.slice(0, 3).map((task) => task.id));
  expect((await ledger.counts.query()).failures).toBe(before - 3);
  expect(await trail(gateway, { action: "task.retry", target: failed[0]!.id })).toHaveLength(1);
});

test("a bulk cancel is bounded, audited, refuses a misspelt filter, and spares what came after its dry run", async () => {
  const filter = { sessionKey: "agent:bulk:cancel" };
  for (const n of [1, 2, 3]) await send(filter.sessionKey, `hang ${n}`);
  const misspelt = ledger.cancel.mutate({ filter: { agent: "bulk" } as TaskFilter });
  expect((await refusalOf(misspelt)).message).toContain("agent");
  const { cursor } = await ledger.cancel.mutate({ filter, dryRun: true });
  const late = await send(filter.sessionKey, "late");
  const first = await ledger.cancel.mutate({ filter, cursor, limit: 2 });
  expect(first).toMatchObject({ done: 2 });
  expect(await ledger.cancel.mutate({ filter, cursor: first.nextCursor })).toMatchObject({ done: 1, nextCursor: null });
  expect(await finished(client, late)).toMatchObject({ status: "succeeded" });
  expect((await trail(gateway, { action: "task.bulk_cancel" })).at(-1)?.arguments).toEqual({ filter, matched: 1 });
});

test("an export holds the filter's rows as the caller may see them, with no formula", async () => {
  const task = await turn(client, "agent:other:export", `=SUM(1,2)${order("bash", { command: `echo ${SECRET}` })}`);
  const { key } = await issue(gateway, { role: "viewer" });
  const path = "/v1/tasks/export?sessionKey=agent:other:export";
  expect(await (await gateway.fetch(path)).json()).toEqual(task);
  expect(task.result).toContain(SECRET);
  expect(await (await gateway.fetch(path, { key })).text()).not.toContain(SECRET);
  const csv = await (await gateway.fetch(`${path}&format=csv`)).text();
  expect(csv).toMatch(/^id,createdAt,.*\r\n.*,"'=SUM\(1,2\)/);
  expect(csv).toContain(",200,40,0,0,");
  expect((await gateway.fetch(`${path}&stauts=failed`)).status).toBe(400);
  expect(await trail(gateway, { action: "task.export" })).toHaveLength(3);
});
