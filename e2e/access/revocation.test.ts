import { existsSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, startGateway, startModel, until } from "../support/index.ts";

const receiver = await startReceiver();
const model = await startModel((request) => (request.lastUser.endsWith("hang") ? { hang: true } : obedient(request)));
const account = { secret: HOOK_SECRET, url: receiver.url, dmPolicy: "pairing" };
const configWith = (settings: object) =>
  configFor(model, {
    tools: { exec: { ask: "on-miss" } },
    channels: { webhook: { accounts: { ops: { ...account, ...settings } } } },
  });
const gateway = await startGateway({ config: configWith({ allowFrom: ["listed"], groups: { room: {} } }) });
afterAll(() => Promise.all([gateway.stop(), model.stop()]).finally(() => receiver.close()));
const { client } = gateway;
const { api } = client;

async function inDatabase(statement: string) {
  const db = new pg.Client(gateway.databaseUrl);
  await db.connect();
  await db.query(statement).finally(() => db.end());
}
const pendingIn = (sessionKey: string) =>
  until(async () => (await api.approvals.list.query({ sessionKey, status: "pending" })).items[0]);
const running = (id: string) => until(async () => (await api.tasks.get.query({ id })).status === "running");

describe("a key's work", () => {
  test.each(["was revoked", "has expired"])("is cancelled once it %s, and cannot be approved", async (lapse) => {
    const { id, client: own } = await issue(gateway, { name: "ci" });
    const sessionKey = `agent:main:${id}`;
    const send = (message: string) => own.api.sessions.send.mutate({ sessionKey, message });
    const parked = await send(order("bash", { command: "touch never" }));
    const approval = await pendingIn(sessionKey);
    const queued = await send("Queued behind it");

    if (lapse === "was revoked") await api.keys.revoke.mutate({ id });
    else await inDatabase(`UPDATE api_keys SET expires_at = now() WHERE id = '${id}'`);
    await refusalOf(api.approvals.decide.mutate({ id: approval.id, decision: "allow-once" }));
    const reason = `The key "ci" ${lapse}.`;
    for (const { taskId } of [parked, queued])
      expect(await finished(client, taskId)).toMatchObject({ status: "cancelled", error: reason });
    expect(await trail(gateway, { taskId: parked.taskId, action: "task.cancel" })).toMatchObject([{ reason }]);
    expect(existsSync(join(gateway.workspace("main"), "never"))).toBe(false);

    const retried = await api.tasks.retry.mutate({ id: queued.taskId });
    expect((await finished(client, retried.id)).status).toBe("succeeded");
  });

  test("includes its direct calls and the processes that it left, and nobody else's", async () => {
    const { id, key } = await issue(gateway, { hostExec: true });
    const background = { tool: "bash", sessionKey: "main", parameters: { command: "sleep 100", background: true } };
    await invoke(gateway, background);
    await invoke(gateway, background, { key });
    const call = invoke(gateway, { tool: "bash", parameters: { command: "sleep 100" } }, { key }).catch(() => null);
    const task = await until(async () => (await api.tasks.list.query({ keyId: id, status: "running" })).items[0]);
    await api.keys.revoke.mutate({ id });
    expect((await finished(client, task.id)).status).toBe("cancelled");
    await call;
    const statuses = async () => {
      const { result } = await invoke(gateway, { tool: "process", action: "list" });
      return (result!.details as { processes: { status: string }[] }).processes.map(({ status }) => status).join();
    };
    await until(async () => (await statuses()) === "running,killed");
  });
});

describe("the keys that a key has seen", () => {
  async function family() {
    const parent = await issue(gateway, { name: "parent", role: "admin" });
    const child = await parent.client.api.keys.create.mutate({ name: "child", role: "admin" });
    const grandchild = await gateway
      .clientFor(child.key)
      .api.keys.create.mutate({ name: "grandchild", role: "viewer" });
    const rotated = await parent.client.api.keys.rotate.mutate({ id: (await issue(gateway, { name: "rotated" })).id });
    const valid = () =>
      Promise.all(
        [child, grandchild, rotated].map(async ({ key }) => (await gateway.fetch("/trpc/system.info", { key })).ok),
      );
    return { id: parent.id, child, valid };
  }

  test("are revoked with it", async () => {
    const { id, valid } = await family();
    expect((await api.keys.revoke.mutate({ id })).alsoRevoked.sort()).toEqual(["child", "grandchild", "rotated"]);
    expect(await valid()).toEqual([false, false, false]);
  });

  test("unless they are kept, which a repeat does not undo", async () => {
    const { id, valid } = await family();
    await api.keys.revoke.mutate({ id, keepIssued: true });
    await api.keys.revoke.mutate({ id });
    expect(await valid()).toEqual([true, true, true]);
  });

  test("apart from the one that revokes it", async () => {
    const { id, child, valid } = await family();
    await gateway.clientFor(child.key).api.keys.revoke.mutate({ id });
    expect(await valid()).toEqual([true, true, false]);
  });
});

describe("a sender", () => {
  const say = (sender: string, text: string, more = {}) =>
    hook(gateway, { conversation: `with ${sender}`, sender, text, ...more });
  async function pair(sender: string, owner = false) {
    await say(sender, "Let me in");
    const { id } = (await api.senders.list.query()).items.find(({ senderId }) => senderId === sender)!;
    await api.senders.approve.mutate({ id, owner });
    return id;
  }
  async function automationFor(peerId: string) {
    const { conversationRef } = (await api.conversations.list.query({})).items.find((each) => each.peerId === peerId)!;
    const schedule = { kind: "interval", everySeconds: 3600 } as const;
    return api.automations.create.mutate({ name: "Report", message: "Report", schedule, conversationRef });
  }

  test("who is revoked gets no waiting message, no result of work in flight and no automation's", async () => {
    const id = await pair("ann");
    await receiver.texts("with ann");
    const revoked = Promise.withResolvers<{ status: number }>();
    receiver.answers.set("with ann", [revoked.promise]);
    const waiting = await say("ann", "First");
    await until(() => receiver.tries.some(({ taskId }) => taskId === waiting.taskId));
    const automation = await automationFor("with ann");
    const firing = await api.automations.run.mutate({ id: automation.id });
    await finished(client, firing.taskId);
    const inFlight = await say("ann", "hang");
    await running(inFlight.taskId);

    await api.senders.revoke.mutate({ id });
    revoked.resolve({ status: 503 });
    const reason = "The webhook sender ann is no longer let in.";
    expect(await finished(client, inFlight.taskId)).toMatchObject({ status: "cancelled", error: reason });
    for (const { taskId } of [waiting, firing])
      await until(async () => (await api.tasks.get.query({ id: taskId })).deliveryError === reason);
    expect((await refusalOf(api.automations.run.mutate({ id: automation.id }))).message).toContain(reason);
    expect(await receiver.texts("with ann")).toHaveLength(1);

    await pair("ann");
    await api.tasks.redeliver.mutate({ id: firing.taskId });
    expect((await receiver.texts("with ann", 3)).at(-1)).toBe("ok");
  });

  test("who is made a guest keeps no work with an owner's rights", async () => {
    const id = await pair("bob", true);
    const { taskId } = await say("bob", "hang");
    await api.senders.approve.mutate({ id, owner: false });
    expect((await finished(client, taskId)).error).toBe("The webhook sender bob is no longer an owner.");
  });

  test("who was revoked before the upgrade is cut off, and older keys learn their issuer", async () => {
    const sender = "zoë+1@example.org";
    await pair(sender);
    await finished(client, (await say(sender, "Hello")).taskId);
    const automation = await automationFor(`with ${sender}`);
    const parent = await issue(gateway, { role: "admin" });
    await parent.client.api.keys.create.mutate({ name: "older", role: "viewer" });
    await gateway.kill("SIGTERM");
    await inDatabase(`
      DELETE FROM senders WHERE sender_id = '${sender}'; DROP TABLE agent_records; ALTER TABLE api_keys DROP issuer_id;
      ALTER TABLE conversations DROP sender_id, DROP group_keys; ALTER TABLE processes DROP task_id;
      DELETE FROM muster_migrations WHERE name = '0016_revocation'`);
    await gateway.restart();
    expect((await refusalOf(api.automations.run.mutate({ id: automation.id }))).message).toContain(sender);
    expect((await api.keys.revoke.mutate({ id: parent.id })).alsoRevoked).toEqual(["older"]);
  });

  test("or a group that leaves the config's lists is cut off too", async () => {
    const direct = await say("listed", "hang");
    const inGroup = await say("listed", "hang", { conversation: "room", group: true, mentioned: true });
    const automation = await automationFor("room");
    await gateway.applyConfig(configWith({ groups: { other: {} } }));
    for (const { taskId } of [direct, inGroup]) expect((await finished(client, taskId)).status).toBe("cancelled");
    expect((await refusalOf(api.automations.run.mutate({ id: automation.id }))).message).toContain("no longer allowed");
  });
});

test("a key or a sender that is revoked at one gateway loses its work at another", async () => {
  const config = configWith({});
  await using first = await startGateway({ config });
  const { id, key, client: own } = await issue(first, { name: "ci", hostExec: true });
  const message = { conversation: "with zoe", sender: "zoe", text: "hang" };
  await hook(first, message);
  const sender = (await first.client.api.senders.list.query()).items[0]!;
  await first.client.api.senders.approve.mutate({ id: sender.id });
  const asked = model.requests.length;
  const work = [
    await hook(first, message),
    await own.api.sessions.send.mutate({ sessionKey: "agent:main:ci", message: "hang" }),
  ];
  await until(() => model.requests.length === asked + 2);
  const background = { tool: "bash", sessionKey: "main", parameters: { command: "sleep 100", background: true } };
  await invoke(first, background, { key });

  await using second = await startGateway({ config, databaseUrl: first.databaseUrl });
  await second.client.api.keys.revoke.mutate({ id });
  await second.client.api.senders.revoke.mutate({ id: sender.id });
  for (const { taskId } of work) expect((await finished(second.client, taskId)).status).toBe("cancelled");
  await until(async () => (await first.fetch("/trpc/system.info", { key })).status === 401);
  expect((await hook(first, message)).taskId).toBeFalsy();
  await until(async () => JSON.stringify(await invoke(second, { tool: "process", action: "list" })).includes("killed"));
});
