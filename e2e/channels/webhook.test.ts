import { afterAll, expect, test } from "vitest";
import { issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { lastGapMs } from "../support/chat/index.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, gate, startGateway, startModel, until } from "../support/index.ts";

const PLAIN = "a plain secret, with é in it";
const child = gate();
const model = await startModel(async (request) => {
  const { lastUser, lastToolResult } = request;
  if (lastUser.includes("the child's finding")) return "the answer";
  if (lastUser.includes("CALL")) return lastToolResult === undefined ? obedient(request) : "started";
  if (lastUser.includes("dig deep")) return child.wait().then(() => "the child's finding");
  if (lastUser === "break") return { status: 400, text: "no such model at models.internal" };
  return lastUser === "hush" ? "NO_REPLY" : `echo ${lastUser}`;
});
const receiver = await startReceiver();
const plainReceiver = await startReceiver(Buffer.from(PLAIN));
const signed = { secret: HOOK_SECRET, url: receiver.url };
const settings = {
  agents: { list: [{ id: "main" }, { id: "research" }] },
  tools: { group: { deny: ["bash"] } },
  channels: {
    webhook: {
      accounts: {
        ops: signed,
        plain: { secret: PLAIN, url: plainReceiver.url },
        listed: { ...signed, allowFrom: ["friend"], requireMention: true },
        paired: { ...signed, dmPolicy: "pairing" },
      },
    },
  },
  bindings: [{ agentId: "research", match: { channel: "webhook", peer: { kind: "direct", id: "scholar" } } }],
};
const gateway = await startGateway({ config: configFor(model, settings) });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
  plainReceiver.close();
});

const say = (conversation: string, text: string, fields: object = {}, options = {}) =>
  hook(gateway, { conversation, sender: conversation, text, ...fields }, options);
const delivery = (id: string, status: string) =>
  until(async () => {
    const task = await api.tasks.get.query({ id });
    return task.deliveryStatus === status && task;
  }, 25_000);
const triesOf = (conversation: string) => receiver.tries.filter((each) => each.conversation === conversation);

test("a signed message is stored, answered once, and its reply is signed and whole", async () => {
  const text = `é\u0000${"word ".repeat(3000)}end`;
  const body = ` {"text": ${JSON.stringify(text)},\r\n "sender": "ann", "conversation": "c1"}`;
  const answers = await Promise.all([1, 2, 3].map(() => hook(gateway, body, { id: "once" })));
  const { taskId } = answers[0]!;
  expect(answers.map(({ status }) => status!).sort()).toEqual(["accepted", "duplicate", "duplicate"]);
  expect(answers.map((answer) => answer.taskId)).toEqual([taskId, taskId, taskId]);
  expect(await delivery(taskId, "delivered")).toMatchObject({ sessionKey: "agent:main:webhook:ops:ann" });
  expect(triesOf("c1")).toMatchObject([{ text: `echo ${text}`, taskId }]);
});

test("a plain secret signs with its own bytes", async () => {
  await say("p", "hi", {}, { account: "plain", key: Buffer.from(PLAIN) });
  expect(await plainReceiver.texts("p")).toEqual(["echo hi"]);
});

test("a bad signature, an old one and an unknown account look the same, and bad input names its field", async () => {
  const wrong = await say("x", "hi", {}, { key: Buffer.from("guess") });
  expect(wrong.httpStatus).toBe(401);
  expect(await say("x", "hi", {}, { account: "nobody" })).toEqual(wrong);
  expect(await say("x", "hi", {}, { at: Date.now() - 600_000 })).toEqual(wrong);
  expect(await hook(gateway, "{", { account: "nobody" })).toEqual(wrong);
  expect((await gateway.fetch("/hooks/ops", { body: { conversation: "x", sender: "x", text: "hi" } })).status).toBe(
    401,
  );
  expect((await gateway.fetch("/hooks/ops", { method: "POST" })).status).toBe(400);
  expect((await hook(gateway, "{")).httpStatus).toBe(400);
  expect((await say("x", "hi", { sender: "" })).error?.message).toMatch(/^sender/);
  expect((await say("x", "hi", { group: "a\u0000" })).error?.message).toMatch(/^group/);
  expect((await say("x", "x".repeat(2_200_000))).httpStatus).toBe(413);
  expect((await api.conversations.list.query({ query: "x" })).items).toEqual([]);
});

test("each sender has a session of their own, and a binding picks the agent", async () => {
  await finished(gateway.client, (await say("bea", "my secret")).taskId);
  const task = await finished(gateway.client, (await say("scholar", "what did they tell you?")).taskId);
  expect(task).toMatchObject({ agentId: "research", sessionKey: "agent:research:webhook:ops:scholar" });
  await finished(gateway.client, (await say("cy", "and you?")).taskId);
  expect(model.requests.at(-1)?.messages).toHaveLength(1);
});

test("a group is one session under the group policy, and each message names its speaker", async () => {
  await say("room", "one", { sender: "ann", group: true });
  await say("room", "two", { sender: "bea", group: "The room" });
  expect(await receiver.texts("room", 2)).toEqual(["echo ann: one", "echo bea: two"]);
  expect(model.requests.at(-1)?.messages).toHaveLength(3);
  expect(model.requests.at(-1)?.tools).not.toContain("bash");
  expect(model.requests[0]?.tools).toContain("bash");
  expect((await api.conversations.list.query({ query: "room" })).items).toMatchObject([{ label: "The room" }]);
});

test("a sender list and requireMention hold, and a refusal is audited", async () => {
  const options = { account: "listed" };
  expect((await say("stranger", "hi", {}, options)).httpStatus).toBe(403);
  expect((await say("stranger", "hi", { group: true, mentioned: true }, options)).httpStatus).toBe(403);
  expect(await say("friend", "hi", { group: true }, options)).toMatchObject({ status: "ignored", taskId: null });
  expect((await say("friend", "hi", { group: true, mentioned: true }, options)).status).toBe("accepted");
  expect(await trail(gateway, { action: "sender.refused" })).toMatchObject([{ target: "stranger" }]);
});

test("a stranger gets one code, is heard once an admin approves it, and not after it is revoked", async () => {
  const knock = () => say("new", "hi", {}, { account: "paired" });
  expect([(await knock()).httpStatus, (await knock()).httpStatus]).toEqual([403, 403]);
  const offers = await receiver.texts("new");
  expect(offers).toHaveLength(1);
  const code = offers[0]!.slice(-8).toLowerCase();
  const operator = await issue(gateway);
  expect((await refusalOf(operator.client.api.senders.approve.mutate({ id: code }))).type).toBe("forbidden");
  const { id } = await api.senders.approve.mutate({ id: code });
  expect((await knock()).status).toBe("accepted");
  await api.senders.revoke.mutate({ id });
  expect((await knock()).httpStatus).toBe(403);
});

test("a command is answered without the model, silence sends nothing, and a failure keeps its cause", async () => {
  await say("quiet", "/status");
  expect((await receiver.texts("quiet"))[0]).toContain("local/small");
  await delivery((await say("quiet", "hush")).taskId, "not_applicable");
  const { taskId } = await say("quiet", "break");
  expect((await receiver.texts("quiet", 2))[1]).toBe(`This could not be completed (task ${taskId}: failed).`);
});

test("a receiver that is down for a while gets everything afterwards, in order", async () => {
  receiver.close();
  const { taskId } = await say("down", "1");
  for (const text of ["2", "3"]) await finished(gateway.client, (await say("down", text)).taskId);
  const waiting = await until(async () => (await api.tasks.get.query({ id: taskId })).deliveryError);
  receiver.answers.set("down", [{ status: 503 }]);
  await receiver.reopen();
  expect(waiting).toMatch(/ECONNREFUSED|UND_ERR_SOCKET|ECONNRESET/);
  expect(await receiver.texts("down", 3)).toEqual(["echo 1", "echo 2", "echo 3"]);
  expect(triesOf("down")[0]?.id).toBe(triesOf("down")[1]?.id);
});

test("Retry-After is kept, and holds up only its own conversation", async () => {
  receiver.answers.set("busy", [{ status: 429, headers: { "retry-after": "2" } }]);
  await say("busy", "hi");
  await until(() => triesOf("busy").length > 0);
  await say("free", "hi");
  await Promise.all([receiver.texts("free"), receiver.texts("busy")]);
  expect(lastGapMs(triesOf("busy"))).toBeGreaterThanOrEqual(2000);
});

test("a redirect is not followed: the delivery fails, the task does not, and it can be redelivered", async () => {
  receiver.answers.set("moved", [{ status: 307, headers: { location: `${receiver.url}/elsewhere` } }]);
  const { taskId } = await say("moved", "hi");
  expect(await delivery(taskId, "failed")).toMatchObject({
    status: "succeeded",
    deliveryError: expect.stringContaining("307"),
  });
  await api.tasks.redeliver.mutate({ id: taskId });
  await delivery(taskId, "delivered");
  const { id } = triesOf("moved")[0]!;
  expect(triesOf("moved")).toMatchObject([
    { id, path: "/" },
    { id, path: "/" },
  ]);
});

test("dismissing a message that waits lets the next one go", async () => {
  receiver.answers.set("stuck", [{ status: 503, headers: { "retry-after": "3600" } }]);
  const { taskId } = await say("stuck", "1");
  await say("stuck", "2");
  const first = await until(async () => (await api.outbox.list.query({ taskId })).items.find(({ error }) => error));
  await api.outbox.dismiss.mutate({ id: first.id });
  expect(await receiver.texts("stuck")).toEqual(["echo 2"]);
  await delivery(taskId, "dismissed");
});

test("of two chats that share a session, only the one that started a child gets its result", async () => {
  await gateway.writeConfig(configFor(model, { ...settings, session: { dmScope: "main" } }));
  const sessionOf = async (taskId: string) => (await finished(gateway.client, taskId)).sessionKey;
  await until(async () => (await sessionOf((await say("probe", "hush")).taskId)) === "agent:main:main");
  await say("first", order("sessions_spawn", { task: "dig deep" }));
  await Promise.all([child.reached, receiver.texts("first")]);
  expect(await sessionOf((await say("second", "hello")).taskId)).toBe("agent:main:main");
  child.open();
  expect(await receiver.texts("first", 2)).toEqual(["started", "the answer"]);
  expect(await receiver.texts("second")).toEqual(["echo hello"]);
});

test("killed after the receiver took a reply, it sends the same id again and keeps one transcript entry", async () => {
  const died = Promise.withResolvers<object>();
  receiver.answers.set("crash", [died.promise]);
  const { taskId } = await say("crash", "last words");
  await until(() => triesOf("crash").length > 0);
  await gateway.kill();
  died.resolve({});
  await gateway.restart();
  await receiver.texts("crash", 2);
  const { sessionKey } = await delivery(taskId, "delivered");
  expect(new Set(triesOf("crash").map(({ id }) => id)).size).toBe(1);
  const { items } = await api.sessions.history.query({ sessionKey });
  expect(items.filter((item) => JSON.stringify(item).includes("echo last words"))).toHaveLength(1);
});
