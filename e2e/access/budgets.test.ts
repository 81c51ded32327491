import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { issue, refusalOf } from "../support/access.ts";
import {
  configFor,
  finished,
  type Gateway,
  type Model,
  startGateway,
  startModel,
  turn,
  until,
} from "../support/index.ts";

/** Of one reply, which takes 120 tokens. */
const COST = 0.0004;
let model: Model;
let gateway: Gateway;
let api: Gateway["client"]["api"];

beforeAll(async () => {
  model = await startModel(({ lastUser, lastToolResult }) => {
    if (/^loop$/m.test(lastUser)) return { calls: [{ name: "glob", args: { pattern: "*" } }] };
    if (lastUser === "invent") return { calls: [{ name: "teleport", args: { to: model.requests.length } }] };
    if (!lastUser.startsWith("delegate") || lastToolResult) return "ok";
    return { calls: [{ name: "sessions_spawn", args: { agentId: "helper", message: lastUser.split(" ")[1] } }] };
  });
  gateway = await startGateway();
  api = gateway.client.api;
  const list = [
    ...["main", "helper", "counted", "lead"].map((id) => ({ id })),
    { id: "daily", budget: { dailyUsd: 2 * COST } },
    { id: "capped", budget: { taskTokens: 600 } },
  ];
  const agents = { defaults: { subagents: { allowAgents: ["helper"] } }, list };
  await api.config.set.mutate({ baseRevision: "0", document: configFor(model, { agents }) });
});

afterAll(() => Promise.all([gateway?.stop(), model?.stop()]));

async function childOf(parentTaskId: string) {
  const { items } = await api.tasks.list.query({ parentTaskId, kind: "subagent" });
  return finished(gateway.client, items[0]!.id);
}

test("usage is totalled by agent, model and key, within what the caller may see", async () => {
  const key = await issue(gateway, { agents: ["counted"] });
  await turn(key.client, "agent:counted:a", "hi");
  await turn(key.client, "agent:counted:a", "/status");
  await turn(key.client, "agent:counted:b", "hi");
  await turn(gateway.client, "agent:main:a", "hi");
  const usage = { inputTokens: 200, outputTokens: 40, cacheReadTokens: 0, cacheWriteTokens: 0 };
  const totals = { at: null, calls: 2, failedCalls: 0, usage, cost: expect.closeTo(2 * COST, 9) };
  for (const [by, name, label] of [
    ["agent", "counted", null],
    ["model", "local/small", null],
    ["key", key.id, "test"],
  ] as const)
    expect((await key.client.api.usage.summary.query({ by })).items).toEqual([{ name, label, ...totals }]);
  expect((await api.usage.summary.query()).items.map(({ name }) => name)).toEqual(["counted", "main"]);
  expect((await api.usage.summary.query({ interval: "day" })).items[0]?.at).toMatch(/T00:00:00\.000Z$/);
  expect((await api.usage.summary.query({ until: "2020-01-01T00:00:00Z" })).items).toEqual([]);

  const invoker = await issue(gateway, { role: "invoker", tools: ["read"] });
  expect((await refusalOf(invoker.client.api.usage.summary.query())).type).toBe("forbidden");
});

test("a task tree's cost holds its child and the run that the child's result starts", async () => {
  const root = await turn(gateway.client, "agent:lead:a", "delegate hi");
  await expect
    .poll(async () => (await api.usage.trees.query({ limit: 1 })).items)
    .toMatchObject([
      { root: { id: root.id }, tasks: 3, usage: { inputTokens: 400 }, cost: expect.closeTo(4 * COST, 9) },
    ]);
  expect((await api.usage.trees.query({ agentId: "helper" })).items).toMatchObject([
    { root: { id: root.id }, tasks: 1, cost: expect.closeTo(COST, 9) },
  ]);
});

test("a daily limit stops a run and refuses the next with no model call, until it is raised", async () => {
  // A day's spending ends at midnight, UTC.
  const leftToday = 86_400_000 - (Date.now() % 86_400_000);
  if (leftToday < 30_000) await sleep(leftToday + 100);
  const rule = "agents.daily.budget.dailyUsd";
  const stopped = await turn(gateway.client, "agent:daily:a", "loop");
  expect(stopped).toMatchObject({
    status: "failed",
    error: expect.stringContaining(rule),
    cost: expect.closeTo(2 * COST, 9),
  });
  expect(await turn(gateway.client, "agent:daily:b", "hi")).toMatchObject({
    error: expect.stringContaining(rule),
    cost: 0,
  });
  expect((await turn(gateway.client, "agent:daily:b", "/status")).status).toBe("succeeded");
  expect((await turn(gateway.client, "agent:main:b", "hi")).result).toBe("ok");
  expect((await api.usage.budgets.query()).items).toMatchObject([
    { agentId: "daily", rule, unit: "usd", limit: 2 * COST, usedToday: expect.closeTo(2 * COST, 9) },
  ]);
  await api.agents.update.mutate({ id: "daily", settings: { budget: { dailyUsd: 1 } } });
  expect((await turn(gateway.client, "agent:daily:a", "hi")).result).toBe("ok");
});

test("a task's limit stops it, and the next task starts from nothing", async () => {
  expect(await turn(gateway.client, "agent:capped:a", "loop")).toMatchObject({
    error: "The task's budget of 600 tokens is used up: 600 spent (agents.capped.budget.taskTokens).",
    usage: { inputTokens: 500 },
  });
  expect((await turn(gateway.client, "agent:capped:a", "hi")).result).toBe("ok");
});

test("a task's limit also holds a child that runs under an agent with none", async () => {
  const root = await turn(gateway.client, "agent:capped:b", "delegate loop");
  const child = await childOf(root.id);
  expect(child).toMatchObject({ agentId: "helper", error: expect.stringContaining("agents.capped.budget.taskTokens") });
  await until(async () => (await api.tasks.get.query({ id: child.id })).deliveryStatus === "delivered");
});

test("M6: calling an unknown tool for ever is stopped early, with the reason and the cost", async () => {
  expect(await turn(gateway.client, "agent:main:m6", "invent")).toMatchObject({
    status: "failed",
    error: expect.stringContaining("teleport 5 times in a row"),
    cost: expect.closeTo(5 * COST, 9),
  });
});

test("the fleet's limit holds every agent", async () => {
  await api.config.patch.mutate({ patch: { budget: { dailyTokens: 0 } } });
  const refused = await turn(gateway.client, "agent:main:c", "hi");
  await api.config.patch.mutate({ patch: { budget: null } });
  expect(refused).toMatchObject({ error: expect.stringContaining("(budget.dailyTokens)"), cost: 0 });
});
