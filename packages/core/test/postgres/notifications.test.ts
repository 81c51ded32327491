import { listNotificationsInput, type NotificationEvent, openConversationInput } from "@muster/protocol";
import { Webhook } from "standardwebhooks";
import { afterAll, afterEach, expect, test } from "vitest";
import { obedient, order } from "../../../../e2e/support/access.ts";
import { serve } from "../../../../e2e/support/chat/server.ts";
import { HOOK_SECRET, startReceiver } from "../../../../e2e/support/chat/webhook.ts";
import { configFor } from "../../../../e2e/support/config.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import { until } from "../../../../e2e/support/waiting.ts";
import * as core from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { q, secondsFromNow } from "../../src/kernel/sql.ts";
import { notify } from "../../src/notifications/record.ts";
import { sendNotifications } from "../../src/worker/notifier.ts";
import { startCore } from "./harness.ts";

const TOKEN = `ghp_${"a1B2c3D4e5F6".repeat(3)}`;
let modelIsDown = false;
const model = await startModel((request) => {
  if (modelIsDown) return { status: 503, text: "overloaded" };
  return request.lastUser.includes("fail") ? { status: 400, text: "refused" } : obedient(request);
});
const posts: { path: string; type: string; data: any }[] = [];
const hooks = await serve(({ path, headers, body }) => {
  if (path === "/gone") return { status: 410 };
  posts.push({ path, ...(new Webhook(HOOK_SECRET).verify(body, headers as never) as any) });
  return {};
});
const chat = await startReceiver();
afterAll(() => (hooks.close(), chat.close(), model.stop()));
const { app, admin, newKey, newTeam } = await startCore({ worker: true });
await core.setConfig(admin, {
  baseRevision: "0",
  document: configFor(model, {
    agents: { list: [{ id: "main" }, { id: "other" }, { id: "guarded", tools: { exec: { ask: "always" } } }] },
    channels: { webhook: { secret: HOOK_SECRET, url: chat.url } },
    callbacks: { allowedHosts: [new URL(hooks.url).host] },
    limits: { notificationSeconds: 600 },
  }),
});
afterEach(() => core.patchConfig(admin, { patch: { notifications: null } }));

const toHook = (id: string, on: NotificationEvent[], more = {}) =>
  core.saveNotificationRule(admin, { id, on, url: `${hooks.url}/${id}`, secret: HOOK_SECRET, ...more });

async function toChat(id: string, on: NotificationEvent[], more = {}) {
  const address = openConversationInput.parse({ agentId: "main", channel: "webhook", kind: "direct", peerId: id });
  const { conversationRef } = await core.openConversation(admin, address);
  await core.saveNotificationRule(admin, { id, on, conversation: conversationRef, ...more });
}

const postsTo = (id: string) => posts.filter(({ path }) => path === `/${id}`);
const got = (id: string, count = 1) => until(() => postsTo(id).length >= count && postsTo(id));
const deliveries = async (ruleId: string) =>
  (await core.listNotifications(admin, listNotificationsInput.parse({ ruleId }))).items;
const stored = (ruleId: string) =>
  app.db.query(q.selectFrom("notifications").select(["type", "body"]).where("ruleId", "=", ruleId).orderBy("position"));

async function send(agentId: string, message: string, { incognito = false, ctx = admin } = {}) {
  const { sessionKey } = await core.createSession(ctx, { agentId, incognito });
  return (await core.sendMessage(ctx, { sessionKey, message })).taskId;
}

const ended = (id: string) => until(async () => (await core.getTask(admin, { id })).finishedAt);

test("a failure is signed and redacted, and reaches a conversation in its asker's words only by choice", async () => {
  await toHook("hook", ["task.failed"]);
  await toChat("plain", ["task.failed"]);
  await toChat("quoting", ["task.failed"], { includeText: true });
  const taskId = await send("main", `fail at my salary \`\`\` ${TOKEN}`);
  const [post] = await got("hook");
  expect(post).toMatchObject({ type: "task.failed", data: { taskId, agentId: "main", askerName: "admin" } });
  expect(post!.data).toMatchObject({
    title: "fail at my salary ``` [redacted]",
    error: expect.stringContaining("refused"),
  });
  expect(await chat.texts("plain")).toEqual([
    `A failure ended a task of agent main for admin (failed).\nTask: ${taskId}`,
  ]);
  const [quoted] = await chat.texts("quoting");
  expect(quoted!.replaceAll("\u200b", "")).toContain("fail at my salary ``` [redacted]");
  expect(quoted!.match(/```/g)).toHaveLength(4);
  await expect.poll(() => deliveries("plain")).toMatchObject([{ status: "delivered", taskId }]);
});

test("each approval is told of, and nothing of an incognito session is quoted or stored", async () => {
  await toHook("approvals", ["approval.requested"]);
  await send("guarded", order("bash", { command: "echo open" }));
  await got("approvals");
  await send("guarded", order("bash", { command: "echo planted" }), { incognito: true });
  const [open, hidden] = await got("approvals", 2);
  expect(open!.data).toMatchObject({ command: "echo open", approvalId: expect.any(String) });
  expect(hidden!.data).toMatchObject({ incognito: true, tool: "bash" });
  expect(JSON.stringify([hidden, await stored("approvals")])).not.toContain("planted");
});

test("a rule for some agents or a team gets only their work", async () => {
  await toHook("agent", ["task.failed"], { agents: ["other"] });
  await toHook("team", ["task.failed"], { team: (await newTeam("Others", ["other"])).id });
  await ended(await send("main", "fail"));
  await ended(await send("other", "fail"));
  for (const id of ["agent", "team"])
    expect(await stored(id)).toMatchObject([{ body: { data: { agentId: "other" } } }]);
});

test("1,000 failures are one message and one summary, however many gateways send, and none of a rolled-back cause", async () => {
  await toHook("storm", ["task.failed"]);
  const cause = { type: "task.failed", agents: ["main"], teams: [] as string[], headline: "It failed.", data: {} };
  const fail = (times: number, commits = true) =>
    app.db.transaction(SYSTEM, async (tx) => {
      for (let each = 0; each < times; each++) notify(app, tx, cause as never);
      if (!commits) throw new Error("Rolled back");
    });
  await expect(fail(7, false)).rejects.toThrow("Rolled back");
  await Promise.all(Array.from({ length: 10 }, () => Promise.all([fail(100), sendNotifications(app)])));
  await got("storm");
  const earlier = q.updateTable("notifications").where("ruleId", "=", "storm");
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(earlier.set({ createdAt: secondsFromNow(-601) }));
    tx.write(earlier.set({ sentAt: secondsFromNow(-601) }).where("sentAt", "is not", null));
  });
  await Promise.all([sendNotifications(app), sendNotifications(app)]);
  expect(await got("storm", 2)).toMatchObject([
    { type: "task.failed" },
    { type: "notification.summary", data: { of: "task.failed", count: 999 } },
  ]);
  await fail(1);
  await sendNotifications(app);
  expect((await deliveries("storm")).map(({ count }) => count)).toEqual([999, 1]);
});

test("a delivery that fails is told of, and a notification that fails is listed and makes no more", async () => {
  await toHook("gone", ["delivery.failed"]);
  await toChat("deaf", ["delivery.failed"]);
  chat.answers.set("deaf", [{ status: 403 }]);
  const { taskId } = await core.startTask(admin, { message: "hi", callbackUrl: `${hooks.url}/gone` });
  for (const [id, status] of Object.entries({ gone: 410, deaf: 403 })) {
    await until(async () => (await deliveries(id))[0]?.status === "failed");
    expect(await deliveries(id)).toMatchObject([{ taskId, error: `The receiver answered ${status}.` }]);
  }
  for (const id of ["gone", "deaf"]) expect(await stored(id)).toHaveLength(1);
});

test("a budget is told of once when it is nearly spent, and once when it is spent", async () => {
  await toHook("budget", ["budget.nearly_spent", "budget.spent"]);
  const ctx = await newKey({ name: "script" });
  await core.setBudget(admin, { subject: `key:${ctx.actor.grant.id}`, monthlyTokens: 290 });
  const counts = [];
  for (let turn = 0; turn < 4; turn++) {
    await ended(await send("main", "hi", { ctx }));
    counts.push((await stored("budget")).length);
  }
  expect(counts).toEqual([0, 1, 2, 2]);
  expect((await got("budget", 2)).find(({ type }) => type === "budget.nearly_spent")).toMatchObject({
    data: { holder: "the key script", used: 240, limit: 290, period: "month" },
  });
});

test("a gateway that died is told of", async () => {
  await toHook("gateway", ["gateway.down"]);
  const dead = { id: "dead", homeId: "elsewhere", host: "node-2", heartbeatAt: secondsFromNow(-60) };
  await app.db.transaction(SYSTEM, async (tx) => tx.write(q.insertInto("gateways").values(dead)));
  await until(() => postsTo("gateway").length > 0, 25_000);
  expect(postsTo("gateway")).toMatchObject([{ type: "gateway.down", data: { host: "node-2" } }]);
});

test("a provider is told of once for each outage", async () => {
  await toHook("provider", ["provider.down"]);
  const isArmed = async () =>
    (await app.db.query(q.selectFrom("notifications").select("id").where("once", "^@", "model "))).length === 0;
  for (const outages of [1, 2]) {
    modelIsDown = true;
    const tasks = await Promise.all([1, 2, 3].map(() => send("main", "hi")));
    await until(() => postsTo("provider").length >= outages, 25_000);
    modelIsDown = false;
    await Promise.all(tasks.map(ended));
    await until(isArmed);
    expect(await stored("provider")).toHaveLength(outages);
  }
  expect(postsTo("provider")[0]).toMatchObject({ data: { provider: "local", model: "local/small" } });
});

test("a rule with no name can be edited, keeps its secret unseen, and can be tested and removed", async () => {
  const url = `${hooks.url}/edited?token=${TOKEN}`;
  await core.patchConfig(admin, { patch: { notifications: [{ on: ["task.failed"], url, secret: HOOK_SECRET }] } });
  const { items } = await core.listNotificationRules(admin);
  expect(JSON.stringify([items, core.getConfig(admin)])).not.toMatch(/ghp_|whsec_/);
  await core.saveNotificationRule(admin, {
    id: "edited",
    replaces: items[0]!.id,
    on: ["gateway.down"],
    url: items[0]!.url!,
  });
  await core.testNotificationRule(admin, { id: "edited" });
  expect(await got(`edited?token=${TOKEN}`)).toMatchObject([{ type: "notification.test" }]);
  await expect(toHook("edited", ["task.failed"])).rejects.toMatchObject({ type: "conflict" });
  expect((await core.removeNotificationRule(admin, { id: "edited" })).items).toEqual([]);
});

test.each([
  [{ on: ["task.failed"] }, "give url and secret, or conversation"],
  [{ on: ["task.failed"], url: "http://127.0.0.1:1" }, "secret: is needed"],
  [{ on: ["task.failed"], url: "ftp://127.0.0.1", secret: HOOK_SECRET }, "http://"],
  [{ on: ["task.failed"], conversation: "agent:main:main" }, "conv_"],
  [{ on: ["task.faild"], conversation: "conv_1" }, "task.failed"],
  [{ on: ["task.failed"], conversation: "conv_1", agent: "main" }, "agents"],
])("the rule %j is refused", async (rule, cause) => {
  await expect(core.patchConfig(admin, { patch: { notifications: [rule] } })).rejects.toThrow(cause);
});
