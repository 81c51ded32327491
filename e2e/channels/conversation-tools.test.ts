import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order } from "../support/access.ts";
import { failedMessage } from "../support/chat/index.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, startGateway, startModel, turn } from "../support/index.ts";

const model = await startModel(obedient);
const receiver = await startReceiver();
const gateway = await startGateway({
  config: configFor(model, {
    agents: { list: [{ id: "main" }, { id: "other" }] },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } } },
  }),
});
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});

const say = (conversation: string, text: string) => hook(gateway, { conversation, sender: conversation, text });
const call = (tool: string, parameters: object, agentId = "main") => invoke(gateway, { tool, parameters, agentId });

async function open(peerId: string, agentId = "main") {
  const place = { agentId, channel: "webhook", account: "ops", kind: "direct", peerId } as const;
  return (await api.conversations.open.mutate(place)).conversationRef;
}

async function ask(name: string, timeoutSeconds = 60) {
  const message = order("conversations_turn", { conversationRef: await open(name), message: "Ready?", timeoutSeconds });
  const { taskId } = await api.sessions.send.mutate({ sessionKey: `agent:main:asks-${name}`, message });
  await receiver.texts(name);
  return taskId;
}

const resultOf = async (taskId: string) => JSON.parse((await finished(gateway.client, taskId)).result!);

test("an agent lists its own conversations, and sends to exactly one", async () => {
  await say("ann", "hi");
  await open("ann-of-other", "other");
  const { conversations } = (await call("conversations_list", { query: "ANN" })).result!.details as {
    conversations: { conversationRef: string }[];
  };
  expect(conversations).toMatchObject([{ channel: "webhook", kind: "direct", label: "ann" }]);
  const { conversationRef } = conversations[0]!;
  expect(conversationRef).not.toContain("ann");
  await receiver.texts("ann");
  await turn(gateway.client, "agent:main:work", order("conversations_send", { conversationRef, message: "News" }));
  expect(await receiver.texts("ann", 2)).toEqual(["ok", "News"]);
});

test("a channel that the gateway does not have is refused, with the names of those that it has", async () => {
  const { items } = await api.channels.names.query();
  expect(items).toEqual(expect.arrayContaining(["webhook", "slack"]));
  const message = `must be one of ${items.map((name) => `"${name}"`).join(", ")}`;
  const place = { agentId: "main", channel: "fax", kind: "direct", peerId: "1" } as const;
  await expect(api.conversations.list.query({ channel: "fax" })).rejects.toThrow(message);
  await expect(api.conversations.open.mutate(place)).rejects.toThrow(message);
  expect((await call("conversations_list", { channel: "fax" })).error?.message).toContain("webhook");
});

test("conversations are paged by their last activity, and filtered by channel", async () => {
  for (const name of ["paged-1", "paged-2", "paged-3"]) await open(name);
  const list = (input: object) => api.conversations.list.query({ query: "paged-", channel: "webhook", ...input });
  const first = await list({ limit: 2 });
  const second = await list({ limit: 2, cursor: first.nextCursor });
  expect([...first.items, ...second.items].map(({ peerId }) => peerId)).toEqual(["paged-3", "paged-2", "paged-1"]);
  expect((await list({ channel: "slack" })).items).toEqual([]);
});

test("another agent's reference is as missing as a made-up one, and a session key is no address", async () => {
  const theirs = await open("bea", "other");
  for (const tool of ["conversations_send", "conversations_turn"]) {
    const send = (conversationRef: string) => call(tool, { conversationRef, message: "hi" });
    expect(await send(theirs)).toMatchObject({ status: 404 });
    expect(await send("conv_none")).toMatchObject({ status: 404 });
    expect((await send("agent:main:webhook:ops:ann")).error?.message).toContain("a session key is not an address");
  }
  expect((await api.outbox.list.query({ conversationRef: theirs })).items).toEqual([]);
});

test("a key sees the conversations and messages of its own agents only", async () => {
  const { client } = await issue(gateway, { agents: ["other"] });
  const { items } = await client.api.conversations.list.query();
  expect(new Set(items.map(({ agentId }) => agentId))).toEqual(new Set(["other"]));
  expect((await client.api.outbox.list.query()).items).toEqual([]);
  expect((await api.outbox.list.query()).items).not.toEqual([]);
});

test("a key that is held to some sessions reaches other conversations only if it names the tools", async () => {
  const conversationRef = await open("dot");
  const send = async (limits: object) => {
    const { key } = await issue(gateway, limits);
    return (
      await invoke(gateway, { tool: "conversations_send", parameters: { conversationRef, message: "hi" } }, { key })
    ).status;
  };
  expect(await send({ sessions: ["agent:main:ci"] })).toBe(404);
  expect(await send({ role: "invoker", tools: ["*"] })).toBe(404);
  expect(await send({ role: "invoker", tools: ["conversations_send"] })).toBe(200);
});

test("a tool's message that fails can be redelivered, and its task stays a success", async () => {
  receiver.answers.set("cy", [{ status: 410 }]);
  const { taskId } = await call("conversations_send", { conversationRef: await open("cy"), message: "Gone?" });
  const { id } = await failedMessage(gateway, "Gone?");
  expect((await api.tasks.get.query({ id: taskId! })).status).toBe("succeeded");
  await api.outbox.redeliver.mutate({ id });
  expect(await receiver.texts("cy")).toEqual(["Gone?"]);
});

test("a turn takes the reply from its own conversation, which then starts no run", async () => {
  const taskId = await ask("dee");
  const second = await call("conversations_turn", { conversationRef: await open("dee"), message: "Me too?" });
  expect(second.status).toBe(409);
  expect((await say("someone-else", "No")).taskId).not.toBe(taskId);
  expect((await say("dee", "Yes")).taskId).toBe(taskId);
  expect(await resultOf(taskId)).toMatchObject({ status: "replied", reply: "Yes", sender: { id: "dee" } });
  await say("dee", "And another thing");
  expect(await receiver.texts("dee", 2)).toEqual(["Ready?", "ok"]);
});

test("a run can ask the chat that started it", async () => {
  const conversationRef = await open("eve");
  await say("eve", order("conversations_turn", { conversationRef, message: "Which one?" }));
  await receiver.texts("eve");
  await say("eve", "The blue one");
  expect((await receiver.texts("eve", 2))[1]).toContain("The blue one");
});

test("a direct call waits for its reply", async () => {
  const answer = call("conversations_turn", { conversationRef: await open("fay"), message: "Ready?" });
  await receiver.texts("fay");
  await say("fay", "Yes");
  expect((await answer).result?.details).toMatchObject({ status: "replied", reply: "Yes" });
});

test("after a timeout or a cancel, a late reply is an ordinary message", async () => {
  const [slow, dropped] = await Promise.all([ask("gus", 1), ask("hal")]);
  await api.tasks.cancel.mutate({ id: dropped });
  expect(await resultOf(slow)).toMatchObject({ status: "timeout", reply: null });
  for (const name of ["gus", "hal"]) {
    await say(name, "Sorry, late");
    expect(await receiver.texts(name, 2)).toEqual(["Ready?", "ok"]);
  }
});

test("a waiting turn outlives its gateway", async () => {
  const taskId = await ask("ivy");
  await gateway.restart();
  await say("ivy", "Still here");
  expect(await resultOf(taskId)).toMatchObject({ reply: "Still here" });
});
