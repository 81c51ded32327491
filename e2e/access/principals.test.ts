import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order, signIn, trail } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, startGateway, startModel, until } from "../support/index.ts";

const [model, receiver, gateway] = await Promise.all([startModel(obedient), startReceiver(), startGateway({})]);
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});
await api.config.patch.mutate({
  patch: configFor(model, {
    tools: { exec: { ask: "on-miss" } },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url, dmPolicy: "pairing" } } } },
  }),
});

const say = (sender: string, text: string) => hook(gateway, { conversation: sender, sender, text });
const senderNamed = async (id: string) => (await api.senders.list.query()).items.find((each) => each.senderId === id)!;

test("two keys with one name are told apart in every record, also once they are revoked", async () => {
  const twins = [];
  for (const n of [1, 2]) {
    const { id, client } = await issue(gateway, { name: "sam", role: "admin" });
    const [command, sessionKey, sender] = [`echo ${n}`, `agent:main:twin${n}`, `friend${n}`];
    const made = await client.api.keys.create.mutate({ name: "made", role: "viewer" });
    const { revision } = await client.api.config.patch.mutate({ patch: { limits: { queuedRuns: 100 + n } } });
    await say(sender, "Let me in");
    await client.api.senders.approve.mutate({ id: (await senderNamed(sender)).id });
    const { taskId } = await api.sessions.send.mutate({ sessionKey, message: order("bash", { command }) });
    const approval = await until(async () => (await api.approvals.list.query({ sessionKey })).items[0]);
    await client.api.approvals.decide.mutate({ id: approval.id, decision: "allow-always" });
    await finished(gateway.client, taskId);
    // Rotating and revoking change a key's issuer, and must leave its creator.
    await api.keys.rotate.mutate({ id: made.id });
    await api.keys.revoke.mutate({ id });
    twins.push({ keyId: id, madeId: made.id, revision, command, sessionKey, sender });
  }

  for (const { keyId, madeId, revision, command, sessionKey, sender } of twins) {
    const id = `key:${keyId}`;
    const key = (await api.keys.list.query()).items.find((each) => each.id === madeId);
    expect(key).toMatchObject({ createdBy: "sam", createdById: id });
    const saved = (await api.config.revisions.query({})).items.find((each) => each.revision === revision);
    expect(saved).toMatchObject({ author: "sam", authorId: id });
    expect(await senderNamed(sender)).toMatchObject({ approvedBy: "sam", approvedById: id });
    const approvals = await api.approvals.list.query({ sessionKey });
    expect(approvals.items).toMatchObject([{ decidedBy: "sam", decidedById: id, asker: "key:admin" }]);
    const standing = (await api.approvals.standing.query()).items.find((each) => each.subject.command === command);
    expect(standing).toMatchObject({ createdBy: "sam", createdById: id });
    const actions = ["key.create", "config.change", "sender.pair", "approval.decide"];
    expect(await trail(gateway, { keyId })).toMatchObject(
      actions.map((action) => ({ action, actor: "sam", actorId: id })),
    );
  }
});

test("a key is the same principal by its text, by a cookie and after a rotation", async () => {
  const { id, key } = await issue(gateway, { name: "kim" });
  await invoke(gateway, { tool: "sessions_list" }, { key });
  await signIn(gateway, key);
  await invoke(gateway, { tool: "sessions_list" }, { key: (await api.keys.rotate.mutate({ id })).key });
  const same = { actor: "kim", actorId: `key:${id}` };
  expect(await trail(gateway, { keyId: id })).toMatchObject(
    ["key", "person", "key"].map((actorKind) => ({ actorKind, ...same })),
  );
});

test("the trail names a chat sender who is refused, and the one whom a session acts for", async () => {
  const id = "sender:webhook:ops:lee";
  await say("lee", "Let me in");
  expect(await trail(gateway, { action: "sender.refused", target: "lee" })).toMatchObject([
    { actorKind: "anonymous", actor: "webhook:ops:lee", actorId: id },
  ]);
  await api.senders.approve.mutate({ id: (await senderNamed("lee")).id });
  const { taskId } = await say("lee", order("sessions_list", {}));
  const { sessionKey } = await finished(gateway.client, taskId);
  await api.senders.revoke.mutate({ id: (await senderNamed("lee")).id });
  expect(await trail(gateway, { action: "tool.call", taskId })).toMatchObject([
    { actorId: `session:${sessionKey}`, asker: id, keyId: null },
  ]);
});
