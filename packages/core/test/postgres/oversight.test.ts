// What the ledger's pages say and do. No worker runs here, so each test ends its tasks itself.
import { randomUUID } from "node:crypto";
import {
  bulkInput,
  createAutomationInput,
  listAuditInput,
  listSessionsInput,
  listTasksInput,
  taskTreesInput,
} from "@muster/protocol";
import { describe, expect, test } from "vitest";
import * as core from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { sql } from "../../src/kernel/sql.ts";
import { finishTask } from "../../src/runs/finish.ts";
import { lockSession } from "../../src/sessions/journal.ts";
import { lockTask } from "../../src/tasks/records.ts";
import { indexOlderOutcomes } from "../../src/worker/index-outcomes.ts";
import { buryGateways } from "../../src/worker/suspects.ts";
import { startCore } from "./harness.ts";

const agents = { list: ["main", "helper", "busy"].map((id) => ({ id })) };
const { app, admin, newKey } = await startCore({ config: { agents, limits: { queuedRuns: 30 } } });
const { pool } = app.db;

const newSession = (agent = "main") => `agent:${agent}:${randomUUID()}`;
const send = async (sessionKey: string, message = "hello") =>
  (await core.sendMessage(admin, { sessionKey, message })).taskId;
const list = async (filter) => (await core.listTasks(admin, listTasksInput.parse(filter))).items;
const titles = async (filter) => (await list(filter)).map((task) => task.title).toReversed();
const retry = (input) => core.retryTasks(admin, bulkInput.parse(input));

async function end(id: string, ending = { status: "failed", error: "down" } as object) {
  const { sessionKey } = await core.getTask(admin, { id });
  await app.db.transaction(SYSTEM, async (tx) => {
    await lockSession(tx, sessionKey);
    await finishTask(app, tx, await lockTask(tx, id), ending);
  });
  return id;
}

async function failures(sessionKey: string, messages: string[]) {
  const ids: string[] = [];
  for (const message of messages) ids.push(await end(await send(sessionKey, message)));
  return ids;
}

test("of several retries at once, one runs, and the others are told which", async () => {
  const id = await end(await send(newSession()));
  const calls = await Promise.allSettled([1, 2, 3, 4].map(() => core.retryTask(admin, { id })));
  const { retriedAs } = await core.getTask(admin, { id });
  expect(calls.flatMap((call) => (call.status === "fulfilled" ? call.value.id : []))).toEqual([retriedAs]);
  for (const call of calls.filter(({ status }) => status === "rejected"))
    expect(call.reason.toJSON()).toMatchObject({ type: "conflict", taskId: retriedAs });
  await expect(core.retryTask(admin, { id: await end(retriedAs) })).resolves.toMatchObject({ status: "queued" });
});

describe("a bulk retry", () => {
  test.for(["cursor", "ids"])("by a dry run's %s spares an older task that failed meanwhile", async (way) => {
    const slow = await send(newSession(), `${way} slow`);
    await failures(newSession(), [`${way} one`, `${way} two`]);
    const filter = { search: way };
    const counted = await retry({ filter, dryRun: true });
    await end(slow);
    expect(await retry({ filter, [way]: counted[way] })).toMatchObject({ matched: 2, done: 2, refused: [] });
    expect(await titles({ search: way, status: "queued" })).toEqual([`${way} one`, `${way} two`]);
  });

  test("keeps the order across its pages, and does not take up its own retries", async () => {
    const filter = { sessionKey: newSession() };
    await failures(filter.sessionKey, [..."01234"]);
    let cursor = null;
    do {
      cursor = (await retry({ filter, limit: 2, cursor })).nextCursor;
      for (const { id } of await list({ ...filter, status: "queued" })) await end(id);
    } while (cursor);
    expect((await titles(filter)).join("")).toBe("0123401234");
  });

  test("names an id that it cannot take, and a hidden one as a missing one", async () => {
    const [done, left] = await failures(newSession(), ["a", "b"]);
    await core.retryTask(admin, { id: done });
    const outsider = await newKey({ agents: ["helper"] });
    const { refused } = await core.retryTasks(outsider, bulkInput.parse({ ids: [left, "missing"] }));
    expect(refused).toEqual([left, "missing"].map((id) => ({ id, reason: refused[0].reason })));
    expect(await retry({ ids: [done, left] })).toMatchObject({ done: 1, refused: [{ id: done }] });
    expect(await retry({ ids: [] })).toMatchObject({ matched: 0 });
    expect(bulkInput.safeParse({}).success).toBe(false);
  });

  test("halts at a full queue, so that nothing overtakes", async () => {
    const ids = await failures(newSession("busy"), Array.from({ length: 33 }, String));
    const result = await retry({ filter: { agentId: "busy" }, limit: 32 });
    expect(result).toMatchObject({ done: 30, halted: true, nextCursor: null });
    expect(result.refused.map(({ id }) => id)).toEqual(ids.slice(30, 32));
  });
});

test("a failure is dismissed by an operator of its agent, once, on the record, and can be restored", async () => {
  const filter = { sessionKey: newSession(), only: "attention" };
  const [id, other] = await failures(filter.sessionKey, ["a", "b"]);
  const count = async () => (await core.countLedger(admin)).failures;
  const before = await count();
  await expect(core.dismissFailure(await newKey({ role: "viewer" }), { id })).rejects.toThrow(/role/);
  await expect(core.dismissFailure(await newKey({ agents: ["helper"] }), { id })).rejects.toThrow(/no task/);
  await expect(core.dismissFailure(admin, { id: await send(newSession()) })).rejects.toThrow(/is queued/);

  await core.dismissFailure(await newKey({ name: "on call" }), { id });
  expect(await core.dismissFailure(admin, { id })).toMatchObject({ status: "failed", failureDismissedBy: "on call" });
  expect([await count(), await titles(filter)]).toEqual([before - 1, ["b"]]);
  expect(await core.dismissFailures(admin, bulkInput.parse({ filter }))).toMatchObject({ ids: [other], done: 1 });
  expect(await core.restoreFailure(admin, { id })).not.toHaveProperty("failureDismissedBy");
  expect(await titles(filter)).toEqual(["a"]);
  expect((await core.listAudit(admin, listAuditInput.parse({ taskId: id }))).items).toMatchObject([
    { action: "task.restore_failure", actor: "admin" },
    { action: "task.dismiss_failure", actor: "on call" },
  ]);
});

test("the search finds results, errors and a word's start, but no secret and nothing incognito", async () => {
  const token = `ghp_${"a1B2c3D4e5".repeat(4).slice(0, 36)}`;
  await end(await send(newSession(), "Check it"), { status: "succeeded", result: `Certificate renewed with ${token}` });
  await end(await send(newSession(), "Fetch it"), { status: "failed", error: "connect ECONNREFUSED" });
  const { sessionKey } = await core.createSession(admin, { incognito: true });
  await end(await send(sessionKey), { status: "succeeded", result: "certificate" });
  const searches = ["certificate", "check renewed", "econnref", "certif", token, token.slice(4, 12)];
  const found = () => Promise.all(searches.map((search) => titles({ search })));
  const expected = [["Check it"], ["Check it"], ["Fetch it"], ["Check it"], [], []];
  expect(await found()).toEqual(expected);

  // As an upgrade finds them.
  await pool.query(`UPDATE tasks SET title_terms = to_tsvector('simple', title);
    INSERT INTO settings SELECT 'outcomes_unindexed_below', max(position) + 1 FROM tasks`);
  expect((await found()).flat()).toEqual([]);
  while ((await Promise.all([indexOlderOutcomes(app), indexOlderOutcomes(app)])).includes(true));
  expect(await found()).toEqual(expected);
});

test("a firing costs what its tree did, and an agent's share of that tree is listed, whoever began it", async () => {
  const schedule = { kind: "interval", everySeconds: 3600 };
  const { id } = await core.createAutomation(
    admin,
    createAutomationInput.parse({ name: "Nightly", message: "go", schedule }),
  );
  const { taskId: root } = await core.runAutomation(admin, { id });
  const child = await send(newSession("helper"), "child");
  await pool.query("UPDATE tasks SET cost = 0.25 WHERE id = $1", [root]);
  await pool.query("UPDATE tasks SET cost = 3, parent_task_id = $1, root_task_id = $1 WHERE id = $2", [root, child]);

  const history = async (ctx) => (await core.listFirings(ctx, { id, limit: 5 })).items;
  expect(await history(admin)).toMatchObject([{ task: { cost: 0.25 }, tree: { tasks: 2, cost: 3.25 } }]);
  expect(await history(await newKey({ agents: ["main"] }))).toMatchObject([{ tree: { tasks: 1, cost: 0.25 } }]);

  const top = async (ctx, agentId?: string) =>
    (await core.listTaskTrees(ctx, taskTreesInput.parse({ agentId, limit: 1 }))).items[0];
  expect(await top(admin)).toMatchObject({ root: { id: root }, cost: 3.25 });
  expect(await top(admin, "helper")).toMatchObject({ root: { id: root }, cost: 3, tasks: 1 });
  expect(await top(admin, "main")).toMatchObject({ root: { id: root }, cost: 0.25 });
  expect(await top(await newKey({ agents: ["helper"] }))).toMatchObject({ root: { id: child }, cost: 3 });
});

test("an automation whose key is revoked is reported before its next time, to those who see it", async () => {
  const owner = await newKey({ name: "leaver" });
  const schedule = { kind: "interval", everySeconds: 3600 };
  const { id } = await core.createAutomation(
    owner,
    createAutomationInput.parse({ name: "Report", message: "go", schedule }),
  );
  expect(await core.listStoppedAutomations(admin)).toEqual({ items: [] });
  await core.revokeKey(admin, { id: owner.actor.grant.id });
  expect((await core.listStoppedAutomations(admin)).items).toEqual([
    { id, name: "Report", stoppedReason: expect.stringContaining('"leaver"') },
  ]);
  expect(await core.listStoppedAutomations(await newKey({ agents: ["helper"] }))).toEqual({ items: [] });
});

test("the outbox reports what failed and what is stuck, and not what is simply on its way", async () => {
  await pool.query(`
    INSERT INTO conversations (id, agent_id, channel, account, kind, peer_id, thread_id)
      VALUES ('c', 'main', 'webhook', 'ops', 'direct', 'p', '');
    INSERT INTO outbox (id, conversation_id, task_id, is_reply, text, status, error, pending_since)
      SELECT id, 'c', 't', false, '"hi"', status, error, now() - age::interval FROM (VALUES
        ('1', 'failed', 'HTTP 400', '0'), ('2', 'pending', 'HTTP 503', '0'), ('3', 'pending', NULL, '5 min'),
        ('4', 'pending', NULL, '0'), ('5', 'dismissed', 'HTTP 400', '5 min')) AS v (id, status, error, age)`);
  expect((await core.listOutboxProblems(admin)).items).toMatchObject([
    { status: "failed", messages: 1, error: "HTTP 400" },
    { status: "pending", messages: 2, error: "HTTP 503" },
  ]);
  expect(await core.listOutboxProblems(await newKey({ agents: ["helper"] }))).toEqual({ items: [] });
});

test("a gateway that stops is silent and then dead, and keeps its last heartbeat and the work that it had", async () => {
  const id = await send(newSession());
  await pool.query(
    "INSERT INTO gateways (id, home_id, host, heartbeat_at) VALUES ('g', 'h', 'node-2', now() + '1 hour')",
  );
  await pool.query("UPDATE tasks SET status = 'running', gateway_id = 'g' WHERE id = $1", [id]);
  const shown = async () => (await core.getFleet(admin)).gateways.find((each) => each.id === "g");
  expect(await shown()).toMatchObject({ state: "ready", runs: 1, takeover: null });

  await pool.query("UPDATE gateways SET heartbeat_at = now() - interval '3.1 s' WHERE id = 'g'");
  const silent = await shown();
  expect(silent).toMatchObject({ state: "silent", runs: 1, takeover: null });

  await app.db.transaction(SYSTEM, (tx) => buryGateways(app, tx, sql`g.id = 'g'`));
  const takeover = { at: expect.any(String), runs: 1, tasks: [{ id }] };
  expect(await shown()).toMatchObject({ state: "dead", runs: 0, heartbeatAt: silent.heartbeatAt, takeover });
});

test("a list marks each session above a waiting one, for those who see the one that waits", async () => {
  const line = [newSession(), newSession(), newSession("helper")];
  const ids: string[] = [];
  for (const [depth, key] of line.entries()) {
    ids.push(await send(key));
    const place = [key, line[depth - 1], line.slice(0, depth)];
    await pool.query("UPDATE sessions SET parent_key = $2, ancestors = $3 WHERE key = $1", place);
  }
  const marked = async (ctx) =>
    (await core.listSessions(ctx, listSessionsInput.parse({}))).items.flatMap((each) =>
      each.waitsBeneath ? each.sessionKey : [],
    );
  expect(await marked(admin)).toEqual([]);
  await pool.query(`UPDATE tasks SET status = 'running', parked = '{"on": "model"}' WHERE id = $1`, [ids[2]]);
  expect(await marked(admin)).toEqual([line[1], line[0]]);
  expect(await marked(await newKey({ agents: ["main"] }))).toEqual([]);
});
