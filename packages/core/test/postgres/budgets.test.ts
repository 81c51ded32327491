import { createAutomationInput, usageInput } from "@muster/protocol";
import * as fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { obedient, order } from "../../../../e2e/support/access.ts";
import { configFor } from "../../../../e2e/support/config.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import { until } from "../../../../e2e/support/waiting.ts";
import * as core from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { q } from "../../src/kernel/sql.ts";
import { readSpending, settleSpending, startOf } from "../../src/tasks/period-spend.ts";
import { lockTask } from "../../src/tasks/records.ts";
import { exhaustedBudget } from "../../src/tasks/spend.ts";
import { startCore } from "./harness.ts";

/** Of one reply. */
const [TOKENS, COST] = [120, 0.0004];
const model = await startModel(obedient);
afterAll(() => model.stop());
const list = [
  ...["main", "sales", "shared", "helper", "lead"].map((id) => ({ id })),
  { id: "monthly", budget: { monthlyTokens: TOKENS } },
];
const { app, admin, newKey, newPerson, newTeam, asPerson } = await startCore({
  config: configFor(model, { agents: { defaults: { subagents: { allowAgents: ["helper"] } }, list } }),
  worker: true,
});
// Monthly limits are used where either would do, so that midnight changes nothing.
const nextMonth = startOf("month", Date.now(), 1).slice(0, 10);

const ended = (id: string) =>
  until(async () => {
    const task = await core.getTask(admin, { id });
    return task.finishedAt !== null && task;
  });

async function ask(ctx: core.Ctx, agentId: string, message = "hi") {
  const { sessionKey } = await core.createSession(ctx, { agentId, incognito: false });
  return ended((await core.sendMessage(ctx, { sessionKey, message })).taskId);
}

async function usage(ctx: core.Ctx, by: string) {
  const { items } = await core.getUsage(ctx, usageInput.parse({ by }));
  return Object.fromEntries(items.map(({ name, label, calls }) => [label ?? name, calls]));
}

test("a person's budget holds them and their own keys, names itself and its reset, and holds nobody else", async () => {
  const team = await newTeam("Support");
  const [ann, bob] = [await newPerson("Ann", [team, "member"]), await newPerson("Bob", [team, "member"])];
  const annsKey = await newKey({ name: "Ann's script", personId: ann.id });
  await core.setBudget(admin, { subject: `person:${ann.id}`, monthlyUsd: 2 * COST });
  expect([(await ask(ann, "main")).status, (await ask(annsKey, "main")).status]).toEqual(["succeeded", "succeeded"]);
  const calls = model.requests.length;
  const error = `This month's budget of $0.0008 for Ann is used up: $0.0008 spent. It resets on ${nextMonth} at 00:00 UTC (budget.person.monthlyUsd).`;
  for (const ctx of [ann, annsKey]) expect(await ask(ctx, "main")).toMatchObject({ status: "failed", error });
  expect(model.requests).toHaveLength(calls);
  expect((await ask(bob, "main")).status).toBe("succeeded");

  expect(await usage(admin, "person")).toEqual({ Ann: 2, Bob: 1 });
  expect(await usage(admin, "key")).toEqual({ Ann: 1, "Ann's script": 1, Bob: 1 });
  expect(await usage(bob, "person")).toEqual({ Bob: 1 });
  expect(await usage(ann, "agent")).toEqual({ main: 2 });
  expect((await core.listBudgets(ann)).items).toMatchObject([{ holder: "Ann", period: "month" }]);
  expect((await core.listBudgets(bob)).items).toEqual([]);

  await core.setBudget(admin, { subject: "person:*", monthlyUsd: COST });
  await core.setBudget(admin, { subject: `person:${ann.id}`, monthlyUsd: 1 });
  expect((await ask(bob, "main")).error).toContain("for Bob");
  expect((await ask(ann, "main")).status).toBe("succeeded");
  await core.setBudget(admin, { subject: "person:*" });
  expect((await ask(bob, "main")).status).toBe("succeeded");
});

test("a key's budget holds its automations", async () => {
  const key = await newKey({ name: "nightly" });
  await core.setBudget(admin, { subject: `key:${key.actor.grant.id}`, monthlyTokens: TOKENS });
  const schedule = { kind: "interval", everySeconds: 86_400 };
  const input = createAutomationInput.parse({ name: "Report", agentId: "helper", message: "Report", schedule });
  const made = await core.createAutomation(key, input);
  expect((await ended((await core.runAutomation(key, made)).taskId)).status).toBe("succeeded");
  expect((await ended((await core.runAutomation(key, made)).taskId)).error).toContain("for the key nightly is used up");
});

test("on an agent that teams share, a person's work is their own team's, and stays so when they move", async () => {
  const [sales, legal] = [await newTeam("Sales", ["sales", "shared"]), await newTeam("Legal", ["shared"])];
  const [sam, lee] = [await newPerson("Sam", [sales, "member"]), await newPerson("Lee", [legal, "member"])];
  await core.setBudget(admin, { subject: `team:${sales.id}`, monthlyTokens: 2 * TOKENS });
  await ask(sam, "shared");
  await ask(await newKey(), "sales");
  expect((await ask(sam, "shared")).error).toContain("for the team Sales is used up");
  expect((await ask(lee, "shared")).status).toBe("succeeded");
  await core.setMember(admin, { teamId: sales.id, personId: sam.id, role: null });
  await core.setMember(admin, { teamId: legal.id, personId: sam.id, role: "member" });
  expect((await ask(await asPerson(sam.id), "shared")).status).toBe("succeeded");
  expect(await usage(admin, "team")).toMatchObject({ Sales: 2, Legal: 2 });
  expect((await core.listBudgets(lee)).items).toEqual([]);
});

test("a team's budget holds a child on an agent that is not the team's", async () => {
  const team = await newTeam("Leads", ["lead"]);
  await core.setBudget(admin, { subject: `team:${team.id}`, monthlyTokens: TOKENS });
  const root = await ask(admin, "lead", order("sessions_spawn", { agentId: "helper", message: "work" }));
  const [child] = await app.db.query(
    q.selectFrom("tasks").select("id").where("parentTaskId", "=", root.id).where("agentId", "=", "helper"),
  );
  expect(await ended(child!.id)).toMatchObject({ error: expect.stringContaining("the team Leads"), cost: 0 });
});

test("an agent has a monthly budget", async () => {
  expect((await ask(admin, "monthly")).status).toBe("succeeded");
  expect((await ask(admin, "monthly")).error).toContain(
    `${nextMonth} at 00:00 UTC (agents.monthly.budget.monthlyTokens).`,
  );
});

test("work with no budget reads nothing", async () => {
  const { id } = await ask(admin, "helper");
  const task = await app.db.transaction(SYSTEM, (tx) => lockTask(tx, id));
  using reads = vi.spyOn(app.db, "query");
  expect(await exhaustedBudget(app, task)).toBeNull();
  expect(reads).not.toHaveBeenCalled();
});

test("a budget is refused for nobody, and over a change that was not read", async () => {
  await expect(core.setBudget(admin, { subject: "team:none", dailyUsd: 1 })).rejects.toMatchObject({
    type: "not_found",
  });
  const { subject, revision } = (await core.listBudgetHolders(admin)).items.find(({ name }) => name === "Lee")!;
  await core.setBudget(admin, { subject, dailyUsd: 5, baseRevision: revision });
  await expect(core.setBudget(admin, { subject, baseRevision: revision })).rejects.toMatchObject({ type: "conflict" });
});

test("kept sums give the true totals, across midnight and the end of a month", async () => {
  const HOUR = 3_600_000;
  const start = Date.UTC(2020, 0, 30);
  const hours = Array.from({ length: 96 }, (_, index) => start + index * HOUR);
  const row = { agentId: "past", model: "m", keyId: "", slot: 0, calls: 1, failedCalls: 0, cost: 0, inputTokens: 1 };
  const zero = { outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
  const rows = hours.map((hour) => ({ ...row, ...zero, hour: new Date(hour) }));
  await app.db.transaction(SYSTEM, async (tx) => tx.write(q.insertInto("usageHours").values(rows)));
  const minute = fc.integer({ min: 0, max: 48 * 60 }).chain((at) => fc.constantFrom(at, at - (at % 1440) + 5));
  const property = fc.asyncProperty(minute, fc.nat(36 * 60), async (first, later) => {
    const fresh = { ...app };
    const at = start + (first + later) * 60_000;
    await settleSpending(fresh, start + first * 60_000);
    if (later % 2) await settleSpending(fresh, at);
    const spent = await readSpending(fresh, app.db, ["agent:past"], at);
    for (const period of ["day", "month"] as const)
      expect(spent("agent:past", period).tokens).toBe(
        hours.filter((hour) => hour >= Date.parse(startOf(period, at))).length,
      );
  });
  await fc.assert(property, { seed: 21, numRuns: 60 });
});
